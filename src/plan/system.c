/* The system's folders, and the files in /etc that must differ inside. */
#include "base/data.h"
#include "base/file.h"
#include "plan/draft.h"

#include <fcntl.h>
#include <sys/utsname.h>
#include <unistd.h>

#define SSH_DROP_INS "/etc/ssh/ssh_config.d"

enum {
	SYSTEM_FILE_MAX = 16 * 1024 * 1024,
};

static const struct origin system_origin = { "the system", 0 };

void system_replace(struct plan *plan, const char *path, struct span text)
{
	rule_cover(plan, RANK_GUARD,
		   (struct mount){ .kind = MOUNT_TEXT,
				   .path = path,
				   .text = span_make(arena_copy(plan->draft->arena, text), text.len),
				   .optional = true,
				   .origin = system_origin });
}

bool system_read(struct plan *plan, const char *path, struct buf *text)
{
	struct router *const router = &plan->draft->router;
	const struct route route = route_find(router, "/", path);
	return !route_planted(router, &route) && router_read(router, route.path, SYSTEM_FILE_MAX, text);
}

static void add_network_files(struct plan *plan)
{
	struct utsname machine = { 0 };
	router_check(&plan->draft->router, uname(&machine) == 0, "the machine's name");
	system_replace(
		plan, "/etc/hosts",
		span_of(arena_printf(plan->draft->arena,
				     "127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n127.0.1.1 %s\n",
				     machine.nodename)));
	system_replace(plan, "/etc/resolv.conf", SPAN("nameserver 198.19.255.1\n"));
	system_replace(plan, "/etc/nsswitch.conf", SPAN("passwd: files\ngroup: files\nhosts: files dns\n"));
}

static struct span field_of(struct span line, size_t index)
{
	while (index-- > 0)
		span_cut(&line, ':');
	return span_cut(&line, ':');
}

/* The first line of a passwd or group file with this number; empty if there is none. */
static struct span account_of(struct span file, uint32_t id)
{
	while (file.len > 0) {
		const struct span line = span_cut(&file, '\n');
		uint64_t number = 0;
		if (span_to_number(field_of(line, 2), UINT32_MAX, &number) && number == id)
			return line;
	}
	return SPAN("");
}

static bool fits_field(const char *text)
{
	return text && !strpbrk(text, ":\n");
}

/* Accounts from LDAP and the like are not in the files, and ssh and Java take the home from there, not from $HOME. */
static void add_account(struct plan *plan)
{
	struct arena *const arena = plan->draft->arena;
	AUTO_BUF struct buf users = { 0 };
	AUTO_BUF struct buf groups = { 0 };
	const char *const home = fits_field(plan->caller->home) ? plan->caller->home : "/";
	const char *const login = plan->uid == geteuid() ? caller_get(plan->caller, "USER") : NULL;
	if (!system_read(plan, "/etc/passwd", &users) || !system_read(plan, "/etc/group", &groups))
		return;
	const struct span user = account_of(buf_span(&users), plan->uid);
	const struct span name = user.len > 0 ? field_of(user, 0) : span_of(fits_field(login) ? login : "user");
	const struct span shell = user.len > 0 ? field_of(user, 6) : SPAN("/bin/sh");
	/* The first entry for a name or number wins. */
	if (!span_is(field_of(user, 5), home))
		system_replace(plan, "/etc/passwd",
			       span_of(arena_printf(arena, "%.*s:x:%u:%u:%.*s:%s:%.*s\n%s", SPAN_ARG(name), plan->uid,
						    plan->gid, SPAN_ARG(field_of(user, 4)), home, SPAN_ARG(shell),
						    buf_text(&users))));
	if (account_of(buf_span(&groups), plan->gid).len == 0)
		system_replace(
			plan, "/etc/group",
			span_of(arena_printf(arena, "%.*s:x:%u:\n%s", SPAN_ARG(name), plan->gid, buf_text(&groups))));
}

/* Root's files belong to nobody inside, and ssh aborts on such a drop-in. A copy belongs to the user. */
static void copy_ssh_drop_ins(struct plan *plan)
{
	AUTO_FD int folder = file_open_nolinks(AT_FDCWD, SSH_DROP_INS, O_RDONLY | O_DIRECTORY);
	struct children children = { 0 };
	router_check(&plan->draft->router, folder >= 0 && folder_read(plan->draft->arena, folder, &children),
		     SSH_DROP_INS);
	for (size_t i = 0; i < children.count; i++) {
		AUTO_BUF struct buf text = { 0 };
		const char *const path = path_join(plan->draft->arena, SSH_DROP_INS, children.items[i].name);
		if (system_read(plan, path, &text))
			system_replace(plan, path, buf_span(&text));
	}
}

void system_add(struct plan *plan)
{
	static const char *const scratch[] = { "/tmp", "/var/tmp", "/run" };
	struct span rest = data_get("files/system.txt");
	for (struct span line; data_next_line(&rest, &line);)
		plan_show(plan, arena_copy(plan->draft->arena, line), system_origin);
	for (size_t i = 0; i < COUNT(scratch); i++)
		rule_add(plan, RANK_BASE,
			 (struct mount){ .kind = MOUNT_SCRATCH, .path = scratch[i], .origin = system_origin });
	if (geteuid() == 0)
		etc_hide_private(plan);
	else
		copy_ssh_drop_ins(plan);
	add_network_files(plan);
	add_account(plan);
}

void system_set_variables(struct plan *plan)
{
	struct arena *const arena = plan->draft->arena;
	struct span rest = data_get("files/variables.txt");
	for (struct span line; data_next_line(&rest, &line);) {
		const char *const name = arena_copy(arena, span_cut(&line, ' '));
		const char *const value = caller_get(plan->caller, name);
		if (!value || (plan->variables.items && variables_get(plan->variables.items, name)))
			continue;
		const struct mount *const mount = plan_decide(plan, value);
		const bool in_home = span_eat(&line, SPAN("~"));
		/* Programs make their folders under the home, but expect a temporary folder to exist. */
		if (mount && (mount->kind == MOUNT_WRITE ||
			      (in_home && (mount->kind == MOUNT_HOME || mount->kind == MOUNT_SCRATCH))))
			continue;
		plan_set(plan, name, arena_printf(arena, "%s%.*s", in_home ? plan->caller->home : "", SPAN_ARG(line)));
	}
}
