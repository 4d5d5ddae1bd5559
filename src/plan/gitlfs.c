/*
 * git-lfs uploads from a pre-push hook, which it cannot install inside. So git inside is pointed to another folder,
 * which has that hook and passes on to the repository's own. The host's git never looks there.
 */
#include "base/file.h"
#include "plan/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#define SETTINGS "hooks.config" /* no hook has a dot in its name */

static const char hook[] =
	"#!/bin/sh\n"
	"common=$(git rev-parse --git-common-dir) name=${0##*/}\n"
	"[ ! -x \"$common/hooks/$name\" ] || exec \"$common/hooks/$name\" \"$@\"\n"
	"[ \"$name\" = pre-push ] && [ -n \"$(ls \"$common/lfs/objects\" 2>/dev/null)\" ] || exit 0\n"
	"exec git lfs pre-push \"$@\"\n";

static bool shows_host(const struct mount *mount)
{
	return mount && (mount->kind == MOUNT_READ || mount->kind == MOUNT_WRITE) &&
	       strcmp(mount->source, mount->path) == 0;
}

/* Whether LFS has come into use, and goes without its hook. If so, lists the hooks that git inside can see. */
static bool lacks_hook(struct plan *plan, struct lfs_gitdir *gitdir, struct children *hooks)
{
	struct router *const router = &plan->draft->router;
	AUTO_ARENA struct arena scratch = { 0 };
	struct git_settings system = { 0 };
	if (gitdir->has_lfs)
		return false;
	const char *const store = path_join(&scratch, gitdir->path, "lfs");
	/* Through a link, a sandbox could ask what exists on the host. */
	gitdir->has_lfs = router_check(router, lstat(store, &(struct stat){ 0 }) == 0, store);
	if (!gitdir->has_lfs || !shows_host(plan_decide(plan, gitdir->path)))
		return false;
	const char *const folder = route_find(router, gitdir->path, "hooks").path;
	const struct mount *const shown = plan_decide(plan, path_join(plan->draft->arena, gitdir->path, "hooks"));
	/* The sandbox learns the names, and may have made `hooks` a link to any folder. */
	const bool visible = shows_host(shown) && shown == plan_decide(plan, folder);
	if (visible && shown->kind == MOUNT_WRITE && route_find(router, "/", folder).error == 0)
		return false;
	*hooks = visible ? router_list(router, folder) : (struct children){ 0 };
	return !children_type(hooks, "pre-push") &&
	       !(repo_read_config(plan, "/etc/gitconfig", &system) && git_settings_get(&system, "core", "hookspath"));
}

/* Fills `name` in `parent`, which holds no link. A sandbox may write there, and finds it at `inside`. */
static bool write_hooks(const char *parent, const char *name, const struct children *hooks, const char *inside,
			struct error *err)
{
	AUTO_BUF struct buf settings = { 0 };
	AUTO_FD int above = file_open_nolinks(AT_FDCWD, parent, O_PATH | O_DIRECTORY);
	AUTO_FD int folder = above >= 0 && (mkdirat(above, name, 0700) == 0 || errno == EEXIST)
				     ? file_open_nolinks(above, name, O_PATH | O_DIRECTORY)
				     : -1;
	if (folder < 0)
		return fail_errno(err, "remove what is in its way", "cannot make %s/%s", parent, name);
	for (size_t i = 0; i < hooks->count; i++)
		if (!strchr(hooks->items[i].name, '.') &&
		    !file_replace(folder, hooks->items[i].name, span_of(hook), 0700, FILE_CACHED, err))
			return false;
	git_setup_format(&settings, "core.hooksPath", span_of(inside));
	return file_replace(folder, "pre-push", span_of(hook), 0700, FILE_CACHED, err) &&
	       file_replace(folder, SETTINGS, buf_span(&settings), 0600, FILE_CACHED, err);
}

static const char *folder_name(struct arena *arena, const char *gitdir)
{
	return arena_printf(arena, ".ambit-hooks-%016" PRIx64, span_hash(span_of(gitdir)));
}

/* For this repository and its worktrees alone: one that is cloned inside has hooks of its own. */
static void give_hooks(struct plan *plan, const char *gitdir, const struct children *hooks, const char *parent,
		       const char *parent_inside)
{
	struct arena *const arena = plan->draft->arena;
	const char *const name = folder_name(arena, gitdir);
	const char *const inside = path_join(arena, parent_inside, name);
	const char *const settings = path_join(arena, inside, SETTINGS);
	AUTO_BUF struct buf pattern = { 0 };
	struct error err;
	if (!write_hooks(parent, name, hooks, inside, &err))
		router_fail(&plan->draft->router, &err);
	for (const char *at = gitdir; *at; at++)
		buf_printf(&pattern, strchr("*?[\\", *at) ? "\\%c" : "%c", *at == '\n' ? '?' : *at);
	plan_git_config(plan, arena_printf(arena, "includeIf.gitdir:%s.path", buf_text(&pattern)), settings);
	plan_git_config(plan, arena_printf(arena, "includeIf.gitdir:%s/worktrees/*.path", buf_text(&pattern)),
			settings);
}

static void mount_hooks(struct plan *plan, const char *gitdir, const struct children *hooks, struct origin origin)
{
	struct arena *const arena = plan->draft->arena;
	AUTO_FD int made = -1;
	struct error err;
	if (!caller_open_state(plan->caller, "cache", &made, &err)) {
		router_fail(&plan->draft->router, &err);
		return;
	}
	const char *const named = path_join(arena, plan->caller->state, "cache");
	const char *const real = path_resolve(arena, named);
	const char *const cache = real ? real : named;
	const char *const name = folder_name(arena, gitdir);
	give_hooks(plan, gitdir, hooks, cache, PLAN_RUN_FOLDER);
	rules_append(plan, (struct mount){ .kind = MOUNT_READ,
					   .path = path_join(arena, PLAN_RUN_FOLDER, name),
					   .source = path_join(arena, cache, name),
					   .origin = origin });
}

void git_lfs_add(struct plan *plan, struct origin origin)
{
	for (size_t i = 0; i < plan->draft->lfs_gitdirs.count; i++) {
		struct lfs_gitdir *const gitdir = &plan->draft->lfs_gitdirs.items[i];
		struct children hooks;
		if (lacks_hook(plan, gitdir, &hooks))
			mount_hooks(plan, gitdir->path, &hooks, origin);
	}
}

/* No folder can be added to a running sandbox, so the hooks go into one that it writes and the host can reach. */
static void share_hooks(struct plan *plan, const char *gitdir, const struct children *hooks)
{
	const struct mount *const home = plan_decide(plan, plan->caller->home);
	if (home && home->kind == MOUNT_HOME)
		give_hooks(plan, gitdir, hooks, home->source, home->path);
	else if (plan_decide(plan, gitdir)->kind == MOUNT_WRITE)
		give_hooks(plan, gitdir, hooks, gitdir, gitdir);
}

bool git_lfs_follow(struct plan *plan)
{
	bool changed = false;
	for (size_t i = 0; i < plan->draft->lfs_gitdirs.count; i++) {
		struct lfs_gitdir *const gitdir = &plan->draft->lfs_gitdirs.items[i];
		struct children hooks;
		if (!lacks_hook(plan, gitdir, &hooks))
			continue;
		share_hooks(plan, gitdir->path, &hooks);
		changed = true;
	}
	return changed;
}
