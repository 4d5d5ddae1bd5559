/*
 * git-lfs uploads from a pre-push hook, which it cannot install inside. So git inside is pointed to another folder,
 * which has that hook and passes on to the repository's own. The host's git never looks there.
 */
#include "base/file.h"
#include "plan/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define SETTINGS "hooks.config" /* no hook has a dot in its name */

enum {
	HOOKS_MAX = 256,
};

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

/* A sandbox may have chosen the names in `hooks`, and their number. */
static bool write_hooks(int run_folder, const char *gitdir, const char *path, const struct children *hooks,
			struct error *err)
{
	AUTO_BUF struct buf settings = { 0 };
	const char *const name = path_leaf(path);
	if (hooks->count > HOOKS_MAX)
		return fail(err, "remove those that are not hooks", "%s/hooks has over %d files", gitdir, HOOKS_MAX);
	AUTO_FD int folder =
		mkdirat(run_folder, name, 0755) == 0 ? file_open_nolinks(run_folder, name, O_PATH | O_DIRECTORY) : -1;
	if (folder < 0)
		return fail_errno(err, NULL, "cannot make %s", path);
	for (size_t i = 0; i < hooks->count; i++)
		if (!strchr(hooks->items[i].name, '.') && symlinkat("pre-push", folder, hooks->items[i].name) < 0)
			return fail_errno(err, NULL, "cannot fill %s", path);
	git_setup_format(&settings, "core.hooksPath", span_of(path));
	return file_replace(folder, "pre-push", span_of(hook), 0755, FILE_CACHED, err) &&
	       file_replace(folder, SETTINGS, buf_span(&settings), 0644, FILE_CACHED, err);
}

/* For this repository and its worktrees alone: one that is cloned inside has hooks of its own. */
static void include_hooks(struct plan *plan, const char *gitdir, const char *path)
{
	struct arena *const arena = plan->draft->arena;
	const char *const settings = path_join(arena, path, SETTINGS);
	AUTO_BUF struct buf pattern = { 0 };
	for (const char *at = gitdir; *at; at++)
		buf_printf(&pattern, strchr("*?[\\", *at) ? "\\%c" : "%c", *at == '\n' ? '?' : *at);
	plan_git_config(plan, arena_printf(arena, "includeIf.gitdir:%s.path", buf_text(&pattern)), settings);
	plan_git_config(plan, arena_printf(arena, "includeIf.gitdir:%s/worktrees/*.path", buf_text(&pattern)),
			settings);
}

bool git_lfs_follow(struct plan *plan, int run_folder)
{
	struct draft *const draft = plan->draft;
	bool changed = false;
	for (size_t i = 0; i < draft->lfs_gitdirs.count; i++) {
		struct lfs_gitdir *const gitdir = &draft->lfs_gitdirs.items[i];
		struct children hooks;
		struct error err;
		if (!lacks_hook(plan, gitdir, &hooks))
			continue;
		const char *const path = arena_printf(draft->arena, PLAN_RUN_FOLDER "/hooks-%zu", i);
		if (!write_hooks(run_folder, gitdir->path, path, &hooks, &err))
			router_fail(&draft->router, &err);
		include_hooks(plan, gitdir->path, path);
		changed = true;
	}
	return changed;
}
