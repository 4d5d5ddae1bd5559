/* Shows the repository, and covers all in it that makes the host's git run something. */
#include "base/file.h"
#include "plan/draft.h"
#include "plan/mask.h"

#include <dirent.h>
#include <sys/stat.h>

enum {
	VISITS_MAX = 4096,
	INCLUDE_DEPTH_MAX = 10,
};

static const struct origin guard_origin = { "the host's git acts on it", 0 };

enum visit_kind {
	VISIT_WORK_TREE,
	VISIT_GITDIR,
	VISIT_MODULES, /* a folder at or below modules/, which may itself be a git directory */
};

struct visit {
	enum visit_kind kind;
	const char *path;
	const char *top; /* of a git directory's work tree, if known */
};

struct walk {
	struct plan *plan;
	struct arena *arena;
	struct router *router;
	LIST(struct visit) visits;
	struct table seen[VISIT_MODULES + 1];
	struct table includes;
};

static struct route find(const struct walk *walk, const char *folder, const char *name)
{
	return route_find(walk->router, folder, name);
}

static void pin_links(const struct walk *walk, const struct route *route)
{
	rule_pin_links(walk->plan, RANK_GUARD, route, guard_origin);
}

static void enqueue(struct walk *walk, enum visit_kind kind, struct route route, const char *top)
{
	pin_links(walk, &route);
	if (route_absent(route.error) || table_get(&walk->seen[kind], span_of(route.path)))
		return;
	table_put(walk->arena, &walk->seen[kind], span_of(route.path), walk);
	*LIST_PUSH(walk->arena, &walk->visits) = (struct visit){ kind, route.path, top };
}

static void enqueue_submodule(struct walk *walk, const char *top, const char *path)
{
	const struct route tree = find(walk, top, path);
	if (path_within(tree.path, top))
		enqueue(walk, VISIT_WORK_TREE, tree, NULL);
}

static void freeze(const struct walk *walk, struct route route)
{
	if (!route_absent(route.error))
		rule_cover_route(walk->plan, RANK_GUARD, MOUNT_READ, &route, guard_origin);
}

/* Nothing can keep a missing file from being made, so the guard sets it aside afterwards. */
static void note_redirect(const struct walk *walk, const char *gitdir, const char *name, bool foreign)
{
	if (repo_is_writable(walk->plan, gitdir))
		*LIST_PUSH(walk->arena, &walk->plan->draft->redirects) =
			(struct redirect){ .path = path_join(walk->arena, gitdir, name), .foreign = foreign };
}

static const char *expand_home(const struct walk *walk, const char *path)
{
	return strncmp(path, "~/", 2) == 0 ? path_join(walk->arena, walk->plan->caller->home, path + 2) : path;
}

static void note_runnable(const struct walk *walk, const char *base, const char *path, const char *pattern)
{
	const char *const expanded = expand_home(walk, path);
	*LIST_PUSH(walk->arena, &walk->plan->draft->runnable) =
		(struct runnable){ expanded[0] == '/' ? expanded : path_join(walk->arena, base, expanded), pattern };
}

/* Notes the files that a config leads to, whatever the condition of an includeIf. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by INCLUDE_DEPTH_MAX, as in git
static void follow_settings(struct walk *walk, const char *path, const struct git_settings *settings, const char *top,
			    uint32_t depth)
{
	const char *const folder = path_parent(walk->arena, path);
	for (size_t i = 0; i < settings->count; i++) {
		const struct git_setting *const setting = &settings->items[i];
		/* A submodule's name is its path as a rule, and unlike .gitmodules the config cannot be changed from
		 * inside. */
		if (git_setting_is(setting, "submodule", "url") && top)
			enqueue_submodule(walk, top, setting->subsection);
		if (git_setting_is(setting, "core", "hookspath") && top && setting->value[0])
			note_runnable(walk, top, setting->value, "*");
		if (git_setting_is(setting, "core", "fsmonitor") && top && strchr(setting->value, '/'))
			note_runnable(walk, top, setting->value, NULL);
		if (!git_setting_is(setting, "include", "path") && !git_setting_is(setting, "includeif", "path"))
			continue;
		const char *const included = find(walk, folder, expand_home(walk, setting->value)).path;
		struct git_settings more = { 0 };
		if (depth == INCLUDE_DEPTH_MAX || walk->includes.count == VISITS_MAX ||
		    table_get(&walk->includes, span_of(included)))
			continue;
		table_put(walk->arena, &walk->includes, span_of(included), walk);
		note_runnable(walk, folder, setting->value, NULL);
		if (!repo_read_config(walk->plan, included, &more))
			continue;
		if (strstr(included, "/.git/"))
			workfiles_mask(walk->plan, included, mask_git_config);
		follow_settings(walk, included, &more, top, depth + 1);
	}
}

static struct git_settings guard_config(struct walk *walk, const struct visit *gitdir, const char *name)
{
	const struct repo *const repo = &walk->plan->draft->repo;
	const struct route route = find(walk, gitdir->path, name);
	/* Only a git directory that was found under modules/ has no known top. */
	mask_function *const mask = gitdir->top ? mask_git_config : mask_submodule_config;
	struct git_settings settings = { 0 };
	pin_links(walk, &route);
	if (route_absent(route.error))
		return settings;
	/* Optional, since the guard may yet set it aside. */
	rule_cover(walk->plan, RANK_GUARD,
		   (struct mount){ .kind = MOUNT_READ,
				   .path = route.path,
				   .optional = true,
				   .origin = guard_origin,
				   .mask = mask });
	workfiles_mask(walk->plan, route.path, mask);
	if (repo->gitdir && strcmp(route.path, path_join(walk->arena, repo->common, "config")) == 0)
		settings = repo->settings;
	else if (!repo_read_config(walk->plan, route.path, &settings))
		return settings;
	const char *const tree = git_settings_get(&settings, "core", "worktree");
	const char *const top = tree ? find(walk, gitdir->path, tree).path : gitdir->top;
	if (tree)
		enqueue(walk, VISIT_WORK_TREE, find(walk, gitdir->path, tree), NULL);
	follow_settings(walk, path_join(walk->arena, gitdir->path, name), &settings, top, 0);
	return settings;
}

static void guard_hooks(const struct walk *walk, const char *gitdir)
{
	const struct route route = find(walk, gitdir, "hooks");
	note_redirect(walk, gitdir, "hooks", false);
	/* Hooks that live in the work tree may be tracked. */
	if (route.links.count > 0) {
		note_runnable(walk, gitdir, "hooks", "*");
		return;
	}
	const struct children hooks = router_list(walk->router, route.path);
	if (route.error == 0)
		rule_cover(walk->plan, RANK_GUARD,
			   (struct mount){
				   .kind = MOUNT_READ, .path = route.path, .optional = true, .origin = guard_origin });
	for (size_t i = 0; i < hooks.count; i++)
		if (hooks.items[i].type == DT_LNK)
			note_runnable(walk, route.path, hooks.items[i].name, NULL);
}

/* What a main git directory and a linked worktree's entry have in common. */
static void guard_worktree_state(struct walk *walk, const struct visit *gitdir, bool own_config)
{
	note_redirect(walk, gitdir->path, "config.worktree", !own_config);
	if (own_config)
		guard_config(walk, gitdir, "config.worktree");
	enqueue(walk, VISIT_MODULES, find(walk, gitdir->path, "modules"), NULL);
}

static void guard_worktrees(struct walk *walk, const char *gitdir, bool own_config)
{
	const struct repo *const repo = &walk->plan->draft->repo;
	const struct route folder = find(walk, gitdir, "worktrees");
	const struct children entries =
		folder.error == 0 ? router_list(walk->router, folder.path) : (struct children){ 0 };
	pin_links(walk, &folder);
	for (size_t i = 0; i < entries.count; i++) {
		const struct route entry = find(walk, folder.path, entries.items[i].name);
		if (repo->gitdir && strcmp(entry.path, repo->gitdir) == 0) {
			freeze(walk, find(walk, entry.path, "commondir"));
			freeze(walk, find(walk, entry.path, "gitdir"));
			guard_worktree_state(walk, &(struct visit){ .path = entry.path, .top = repo->top }, own_config);
			continue;
		}
		freeze(walk, entry);
		/* The other worktree may lie within the work folder. */
		const char *const pointer =
			repo_read_line(walk->plan, walk->arena, path_join(walk->arena, entry.path, "gitdir"), SPAN(""));
		if (pointer && strcmp(path_leaf(pointer), ".git") == 0)
			freeze(walk, find(walk, entry.path, pointer));
		if (own_config)
			workfiles_mask(walk->plan, path_join(walk->arena, entry.path, "config.worktree"),
				       mask_git_config);
	}
}

static void visit_gitdir(struct walk *walk, const struct visit *gitdir)
{
	rule_cover(walk->plan, RANK_GUARD,
		   (struct mount){ .kind = MOUNT_WRITE, .path = gitdir->path, .origin = guard_origin });
	const struct git_settings settings = guard_config(walk, gitdir, "config");
	const bool own_config = git_settings_get(&settings, "extensions", "worktreeconfig") != NULL;
	note_redirect(walk, gitdir->path, "config", false);
	note_redirect(walk, gitdir->path, "commondir", true);
	guard_hooks(walk, gitdir->path);
	if (!git_settings_get(&settings, "core", "hookspath"))
		*LIST_PUSH(walk->arena, &walk->plan->draft->lfs_gitdirs) = (struct lfs_gitdir){ .path = gitdir->path };
	guard_worktree_state(walk, gitdir, own_config);
	guard_worktrees(walk, gitdir->path, own_config);
}

/* A submodule's name may hold slashes. A planted `config` must not end the search, so it goes on below one. */
static void visit_modules(struct walk *walk, const char *path)
{
	static const char *const bulky[] = { "objects", "refs", "logs", "lfs", "rr-cache", "hooks", "worktrees", NULL };
	const struct strings skipped = { (const char **)bulky, COUNT(bulky) - 1 };
	const struct children children = router_list(walk->router, path);
	const bool is_gitdir = children_type(&children, "config") == DT_REG;
	if (is_gitdir)
		enqueue(walk, VISIT_GITDIR, find(walk, path, "."), NULL);
	for (size_t i = 0; i < children.count; i++) {
		const struct child *const child = &children.items[i];
		if (child->type == DT_DIR && !(is_gitdir && strings_have(&skipped, child->name)))
			enqueue(walk, VISIT_MODULES, find(walk, path, child->name), NULL);
	}
}

static void visit_work_tree(struct walk *walk, const char *top)
{
	const struct route route = find(walk, top, ".git");
	const struct route modules = find(walk, top, ".gitmodules");
	struct git_settings settings = { 0 };
	struct stat status;
	if (route_absent(route.error))
		return;
	if (!router_check(walk->router, stat(route.path, &status) == 0, route.path) || !S_ISDIR(status.st_mode))
		freeze(walk, route);
	else if (route.links.count == 0)
		enqueue(walk, VISIT_GITDIR, route, top);
	else
		pin_links(walk, &route);
	/* A submodule may keep its git directory in its own work tree, and is then found by its path alone. */
	if (modules.error || !repo_read_config(walk->plan, modules.path, &settings))
		return;
	for (size_t i = 0; i < settings.count; i++)
		if (git_setting_is(&settings.items[i], "submodule", "path"))
			enqueue_submodule(walk, top, settings.items[i].value);
}

static void show_repository(struct plan *plan, enum mount_kind kind)
{
	const struct repo *const repo = &plan->draft->repo;
	const struct origin origin = { "the repository", 0 };
	/* Were the rest of the tree missing, `git commit -a` would record it as deleted. */
	if (repo->top != plan->work && !repo_is_writable(plan, repo->top))
		rule_add(
			plan, RANK_BASE,
			(struct mount){ .kind = MOUNT_READ, .path = repo->top, .source = repo->top, .origin = origin });
	if (!path_within(repo->common, plan->work))
		rule_add(
			plan, RANK_BASE,
			(struct mount){ .kind = kind, .path = repo->common, .source = repo->common, .origin = origin });
}

void git_guard_add(struct plan *plan, enum mount_kind kind)
{
	const struct repo *const repo = &plan->draft->repo;
	struct walk walk = { .plan = plan, .arena = plan->draft->arena, .router = &plan->draft->router };
	if (repo->gitdir) {
		show_repository(plan, kind);
		enqueue(&walk, VISIT_GITDIR, find(&walk, repo->common, "."), repo->top);
	}
	enqueue(&walk, VISIT_WORK_TREE, find(&walk, repo->top ? repo->top : plan->work, "."), NULL);
	for (size_t i = 0; i < plan->caller->writable.count; i++)
		enqueue(&walk, VISIT_WORK_TREE, find(&walk, plan->caller->writable.items[i], "."), NULL);
	for (size_t i = 0; i < walk.visits.count && i < VISITS_MAX; i++) {
		const struct visit visit = walk.visits.items[i];
		if (visit.kind == VISIT_WORK_TREE)
			visit_work_tree(&walk, visit.path);
		else if (visit.kind == VISIT_GITDIR)
			visit_gitdir(&walk, &visit);
		else
			visit_modules(&walk, visit.path);
	}
	if (walk.visits.count > VISITS_MAX) {
		struct error err;
		error_set(&err, 0, "remove the ones that you do not use",
			  "the submodules of %s have over %d folders to guard", plan->work, VISITS_MAX);
		router_fail(walk.router, &err);
	}
}
