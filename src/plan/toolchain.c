/* Shows the folders on PATH and the command's own installation, by data/files/toolchains.txt. */
#include "base/data.h"
#include "base/file.h"
#include "plan/draft.h"
#include "plan/mask.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	SHEBANG_MAX = 256,
};

struct search {
	struct plan *plan;
	struct origin origin;
	struct strings programs; /* whose installation is yet to be shown */
	struct table seen;
	bool found; /* something outside the system's folders */
};

static bool is_system(const char *path)
{
	return path_within(path, "/usr") || path_within(path, "/nix/store");
}

static bool first_visit(struct search *search, const char *path)
{
	if (table_get(&search->seen, span_of(path)))
		return false;
	table_put(search->plan->draft->arena, &search->seen, span_of(path), search);
	return true;
}

/* Folders such as /var, ~/.cargo and ~/.local/share hold far more than programs. */
static bool is_too_wide(const struct draft *draft, const char *path)
{
	const char *const parent = path_parent(draft->arena, path);
	const char *const leaf = path_leaf(path);
	if (path_within(draft->home, path) || path_within(path, "/proc") || path_within(path, "/dev"))
		return true;
	if (span_ends(span_of(leaf), SPAN("bin")) || strcmp(leaf, "lib") == 0)
		return false;
	return !parent[1] || strcmp(parent, "/run/user") == 0 || (strcmp(parent, draft->home) == 0 && leaf[0] == '.') ||
	       strcmp(parent, path_join(draft->arena, draft->home, ".local")) == 0;
}

static struct span next_word(struct span *line)
{
	const struct span word = span_cut(line, ' ');
	*line = span_trim(*line);
	return word;
}

/* The path that a word of the list stands for, or NULL if it names an unset variable. */
static const char *expand(struct plan *plan, const char *folder, struct span word)
{
	struct arena *const arena = plan->draft->arena;
	if (span_eat(&word, SPAN("~/")))
		folder = plan->caller->home;
	else if (span_eat(&word, SPAN("/")))
		folder = "/";
	else if (span_eat(&word, SPAN("$")))
		folder = caller_get(plan->caller, arena_copy(arena, span_cut(&word, '/')));
	return folder && folder[0] == '/' ? path_join(arena, folder, arena_copy(arena, word)) : NULL;
}

static void add_place(struct search *search, const char *folder, struct span word)
{
	struct plan *const plan = search->plan;
	const bool hidden = span_eat(&word, SPAN("-"));
	const bool program = span_eat(&word, SPAN("!"));
	const bool masked = span_eat(&word, SPAN("%"));
	const char *const path = expand(plan, folder, word);
	if (!path)
		return;
	const struct route route = route_find(&plan->draft->router, "/", path);
	if (route.error)
		return;
	if (masked)
		workfiles_mask(plan, route.path, mask_dotenv);
	if (hidden)
		rule_cover_route(plan, RANK_GUARD, MOUNT_HIDE, &route, search->origin);
	else if (program)
		strings_add(plan->draft->arena, &search->programs, path);
	/* A marker can be planted, so it never opens the whole of a folder that a sandbox could write. */
	else if (!span_is(word, "..") ||
		 (!is_too_wide(plan->draft, route.path) && caller_trusts(plan->caller, route.path)))
		plan_show(plan, path, search->origin);
}

static void set_variable(struct plan *plan, const char *folder, struct span word)
{
	const char *const name = arena_copy(plan->draft->arena, span_cut(&word, '='));
	plan_set(plan, name, expand(plan, folder, word));
}

/* Applies the list to one real folder of programs. Returns whether any rule held. */
static bool add_places(struct search *search, const char *folder)
{
	struct draft *const draft = search->plan->draft;
	struct span rest = data_get("files/toolchains.txt");
	bool known = false;
	for (struct span line; data_next_line(&rest, &line);) {
		if (fnmatch(arena_copy(draft->arena, next_word(&line)), folder, 0) != 0)
			continue;
		const char *const marker = expand(search->plan, folder, next_word(&line));
		if (!marker || route_find(&draft->router, "/", marker).error)
			continue;
		known = true;
		while (line.len > 0) {
			const struct span word = next_word(&line);
			if (memchr(word.ptr, '=', word.len))
				set_variable(search->plan, folder, word);
			else
				add_place(search, folder, word);
		}
	}
	return known;
}

static void add_path_folder(struct search *search, const char *entry)
{
	struct plan *const plan = search->plan;
	const struct route route = route_find(&plan->draft->router, "/", entry);
	if (route.error || is_too_wide(plan->draft, route.path) || route_planted(&plan->draft->router, &route))
		return;
	plan_show(plan, entry, search->origin);
	if (!is_system(route.path) && first_visit(search, route.path)) {
		search->found = true;
		add_places(search, route.path);
	}
}

/* A script names its interpreter, which counts as part of it unless a sandbox can have written the script. */
static void add_interpreter(struct search *search, const char *script)
{
	char head[SHEBANG_MAX] = "";
	AUTO_FD int fd = file_open_nolinks(AT_FDCWD, script, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	if (!router_check(&search->plan->draft->router, fd >= 0 && read(fd, head, sizeof(head) - 1) >= 0, script) ||
	    strncmp(head, "#!", 2) != 0)
		return;
	const char *const start = head + 2 + strspn(head + 2, " \t");
	struct arena *const arena = search->plan->draft->arena;
	if (start[0] == '/' && caller_trusts(search->plan->caller, script))
		strings_add(arena, &search->programs, arena_copy(arena, span_make(start, strcspn(start, " \t\r\n"))));
}

static bool is_program(struct plan *plan, const char *path)
{
	struct stat status;
	return router_check(&plan->draft->router, stat(path, &status) == 0, path) && S_ISREG(status.st_mode) &&
	       (status.st_mode & 0111) != 0;
}

static void add_program(struct search *search, const char *program)
{
	struct plan *const plan = search->plan;
	struct draft *const draft = plan->draft;
	const struct route route = route_find(&draft->router, plan->cwd, program);
	if (route.error || (is_system(route.path) && route.links.count == 0) || !is_program(plan, route.path) ||
	    route_planted(&draft->router, &route))
		return;
	rule_offer_links(plan, &route, search->origin);
	if (is_system(route.path) || !first_visit(search, route.path))
		return;
	const char *const folder = path_parent(draft->arena, route.path);
	const char *const modules = strstr(route.path, "/node_modules/");
	plan_show(plan, route.path, search->origin);
	if (modules)
		plan_show(plan,
			  arena_copy(draft->arena,
				     span_make(route.path, (size_t)(modules - route.path) + strlen("/node_modules"))),
			  search->origin);
	else if (!is_too_wide(draft, folder) && add_places(search, folder))
		plan_show(plan, folder, search->origin);
	add_interpreter(search, route.path);
}

/* A login shell, as agents start them, would otherwise lose the toolchains: /etc/profile sets PATH afresh. */
static void keep_path_in_login_shells(struct plan *plan)
{
	AUTO_BUF struct buf profile = { 0 };
	buf_add(&profile, SPAN("ambit_path=$PATH\n"));
	if (!system_read(plan, "/etc/profile", &profile))
		return;
	buf_add(&profile, SPAN("\nPATH=$ambit_path:$PATH\nunset ambit_path\n"));
	system_replace(plan, "/etc/profile", buf_span(&profile));
}

void toolchains_add(struct plan *plan, const char *command)
{
	struct arena *const arena = plan->draft->arena;
	struct search search = { .plan = plan, .origin = { "PATH", 0 } };
	const char *const path = caller_get(plan->caller, "PATH");
	const char *program = command && strchr(command, '/') ? command : NULL;
	for (struct span rest = span_of(path ? path : DEFAULT_PATH); rest.len > 0;) {
		const char *const entry = arena_copy(arena, span_cut(&rest, ':'));
		if (entry[0] != '/')
			continue;
		add_path_folder(&search, entry);
		if (command && !program && is_program(plan, path_join(arena, entry, command)))
			program = path_join(arena, entry, command);
	}
	search.origin.source = "the command's installation";
	if (program)
		strings_add(arena, &search.programs, program);
	for (size_t i = 0; i < search.programs.count; i++)
		add_program(&search, search.programs.items[i]);
	if (search.found)
		keep_path_in_login_shells(plan);
}
