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

/* Whether LFS is in use and goes without its hook. If so, lists the hooks that there are. */
static bool lacks_hook(struct plan *plan, struct children *hooks)
{
	struct draft *const draft = plan->draft;
	AUTO_ARENA struct arena scratch = { 0 };
	struct git_settings system = { 0 };
	if (!draft->repo.gitdir || draft->has_lfs)
		return false;
	const char *const store = path_join(&scratch, draft->repo.common, "lfs");
	/* Through a link, a sandbox could ask what exists on the host. */
	draft->has_lfs = router_check(&draft->router, lstat(store, &(struct stat){ 0 }) == 0, store);
	if (!draft->has_lfs || git_settings_get(&draft->repo.settings, "core", "hookspath") ||
	    (repo_read_config(plan, "/etc/gitconfig", &system) && git_settings_get(&system, "core", "hookspath")))
		return false;
	const struct route route = route_find(&draft->router, draft->repo.common, "hooks");
	const struct mount *const shown = plan_decide(plan, route.path);
	if (!shown || shown->kind == MOUNT_HIDE || (shown->kind == MOUNT_WRITE && route.error == 0))
		return false;
	*hooks = router_list(&draft->router, route.path);
	return !children_type(hooks, "pre-push");
}

/* Fills `name` in `parent`, which a sandbox may write. `inside` is where the sandbox finds it. */
static bool write_hooks(const char *parent, const char *name, const struct children *hooks, const char *inside,
			struct error *err)
{
	AUTO_BUF struct buf settings = { 0 };
	AUTO_FD int above = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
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

/* For this repository alone: one that is cloned inside has hooks of its own. */
static void include_hooks(struct plan *plan, const char *inside)
{
	AUTO_BUF struct buf key = { 0 };
	buf_add(&key, SPAN("includeIf.gitdir:"));
	for (const char *at = plan->draft->repo.gitdir; *at; at++)
		buf_printf(&key, strchr("*?[\\", *at) ? "\\%c" : "%c", *at == '\n' ? '?' : *at);
	buf_add(&key, SPAN(".path"));
	plan_git_config(plan, buf_text(&key), path_join(plan->draft->arena, inside, SETTINGS));
}

static const char *folder_name(const struct plan *plan)
{
	return arena_printf(plan->draft->arena, ".ambit-hooks-%016" PRIx64,
			    span_hash(span_of(plan->draft->repo.common)));
}

void git_lfs_add(struct plan *plan, struct origin origin)
{
	static const char inside[] = PLAN_RUN_FOLDER "/hooks";
	struct children hooks;
	struct error err;
	AUTO_FD int made = -1;
	if (!lacks_hook(plan, &hooks))
		return;
	const char *const cache = path_join(plan->draft->arena, plan->caller->state, "cache");
	if (!caller_open_state(plan->caller, "cache", &made, &err) ||
	    !write_hooks(cache, folder_name(plan), &hooks, inside, &err)) {
		router_fail(&plan->draft->router, &err);
		return;
	}
	const char *const source = path_join(plan->draft->arena, cache, folder_name(plan));
	const char *const real = path_resolve(plan->draft->arena, source);
	rules_append(
		plan,
		(struct mount){ .kind = MOUNT_READ, .path = inside, .source = real ? real : source, .origin = origin });
	include_hooks(plan, inside);
}

/* No folder can be added to a running sandbox, but it shares its private home with the host. */
bool git_lfs_follow(struct plan *plan)
{
	struct children hooks;
	struct error err;
	if (!lacks_hook(plan, &hooks))
		return false;
	const struct mount *const home = plan_decide(plan, plan->caller->home);
	if (!home || home->kind != MOUNT_HOME)
		return false;
	const char *const inside = path_join(plan->draft->arena, home->path, folder_name(plan));
	if (!write_hooks(home->source, folder_name(plan), &hooks, inside, &err)) {
		router_fail(&plan->draft->router, &err);
		return false;
	}
	include_hooks(plan, inside);
	return true;
}
