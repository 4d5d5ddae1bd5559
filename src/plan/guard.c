#include "plan/guard.h"

#include "base/cache.h"
#include "base/file.h"
#include "plan/draft.h"
#include "plan/home.h"
#include "plan/watch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

/* A mark for as long as the run lasts. */
struct hold {
	struct mark mark;
	int fd; /* -1 for the absence of a file that needs no mark */
};

struct guard {
	struct plan *plan;
	struct arena *arena;
	int lock;
	int home;
	LIST(struct hold) holds;
	struct table stamps; /* of the runnable files, by path */
	struct watch *watch;
	bool ran;
};

static bool is_missing(const char *path)
{
	struct stat status;
	return lstat(path, &status) < 0 && route_absent(errno);
}

/* The command may have taken the permissions from a git directory and the folders above it, to stop us. */
static void restore_permissions(const struct plan *plan, const char *path)
{
	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		const char *const folder = arena_copy(plan->draft->arena, span_make(path, (size_t)(slash - path)));
		AUTO_FD int fd = repo_is_writable(plan, folder) ? file_open_nolinks(AT_FDCWD, folder, O_PATH) : -1;
		struct stat status;
		if (fd >= 0 && fstat(fd, &status) == 0 && (status.st_mode & S_IRWXU) != S_IRWXU)
			chmod(arena_printf(plan->draft->arena, "/proc/self/fd/%d", fd),
			      (status.st_mode & ALLPERMS) | S_IRWXU);
	}
}

/* Renames `path` if it exists, and adds a finding. The new name is random, so that the command cannot take it first. */
static bool set_aside(struct plan *plan, const char *path, struct error *err)
{
	struct arena *const arena = plan->draft->arena;
	uint32_t unique = 0;
	if (is_missing(path))
		return true;
	restore_permissions(plan, path);
	AUTO_FD int folder = file_open_nolinks(AT_FDCWD, path_parent(arena, path), O_PATH | O_DIRECTORY);
	const bool ready = folder >= 0 && getrandom(&unique, sizeof(unique), 0) > 0;
	const char *const aside = ready ? arena_printf(arena, "%s.set-aside-%08x", path_leaf(path), unique) : NULL;
	if (!aside || renameat(folder, path_leaf(path), folder, aside) < 0)
		return errno == ENOENT ||
		       fail_errno(err, "remove it before you use git there", "cannot set aside %s", path);
	*LIST_PUSH(arena, &plan->findings) = (struct audit_event){
		.kind = AUDIT_FILE,
		.subject = path,
		.reason = arena_printf(arena, "is new and would steer the host's git; renamed to %s", aside),
		.fix = "if it is yours, rename it back",
	};
	return true;
}

static struct hold *add_hold(struct guard *guard, struct mark mark)
{
	struct hold *const hold = LIST_PUSH(guard->arena, &guard->holds);
	*hold = (struct hold){ mark, -1 };
	return hold;
}

static bool begin_redirect(struct guard *guard, const struct redirect *redirect, struct error *err)
{
	struct router *const router = &guard->plan->draft->router;
	const struct mark mark = { MARK_ABSENT, redirect->path };
	const bool missing = is_missing(redirect->path);
	/* A mark that is still there tells of a run that was killed, or has not ended. */
	if (!missing && !redirect->foreign && !mark_exists(router, mark))
		return router_is_sound(router, err);
	if (!missing && !set_aside(guard->plan, redirect->path, err))
		return false;
	struct hold *const hold = add_hold(guard, mark);
	return redirect->foreign || mark_set(guard->plan->caller, mark, &hold->fd, err);
}

static const char *stamp_of(struct arena *arena, const char *path)
{
	AUTO_BUF struct buf stamp = { 0 };
	cache_stamp_file(&stamp, path);
	return arena_printf(arena, "%jx", (uintmax_t)span_hash(buf_span(&stamp)));
}

static bool begin_work(struct guard *guard, struct error *err)
{
	const struct draft *const draft = guard->plan->draft;
	for (size_t i = 0; i < draft->marks.count; i++) {
		AUTO_FD int held = -1;
		if (!mark_set(guard->plan->caller, draft->marks.items[i], &held, err))
			return false;
	}
	for (size_t i = 0; i < draft->spent_marks.count; i++)
		mark_remove(guard->plan->caller, draft->spent_marks.items[i]);
	for (size_t i = 0; i < draft->redirects.count; i++)
		if (!begin_redirect(guard, &draft->redirects.items[i], err))
			return false;
	for (size_t i = 0; i < draft->runnable_found.count; i++) {
		const char *const path = draft->runnable_found.items[i];
		table_put(guard->arena, &guard->stamps, span_of(path), (void *)stamp_of(guard->arena, path));
	}
	return true;
}

static bool begin_writable(struct guard *guard, struct error *err)
{
	const struct caller *const caller = guard->plan->caller;
	for (size_t i = 0; i < caller->writable.count; i++) {
		struct hold *const hold = add_hold(guard, (struct mark){ MARK_OPEN, caller->writable.items[i] });
		if (!mark_set(caller, hold->mark, &hold->fd, err))
			return false;
	}
	return caller_record_writable(caller, err);
}

/* The state must exist before its cover can be mounted. */
static bool begin_home(struct guard *guard, struct error *err)
{
	const struct plan *const plan = guard->plan;
	const struct home home = { .name = plan->draft->home_name,
				   .role = plan->draft->policy->role,
				   .work = plan->work };
	return home.name ? home_open(plan->caller, &home, &guard->lock, &guard->home, err)
			 : caller_open_state(plan->caller, ".", &guard->lock, err);
}

bool guard_begin(struct plan *plan, struct guard **out, struct error *err)
{
	struct guard *const guard = arena_alloc(plan->draft->arena, sizeof(*guard));
	*guard = (struct guard){ .plan = plan, .arena = plan->draft->arena, .lock = -1, .home = -1 };
	if (!begin_home(guard, err) || !begin_work(guard, err) || !begin_writable(guard, err) ||
	    !watch_new(plan, &guard->watch, err)) {
		guard_end(guard, NULL);
		return false;
	}
	*out = guard;
	return true;
}

int guard_home(const struct guard *guard)
{
	return guard->home;
}

bool guard_watch(struct guard *guard, struct event_base *base, const struct guard_hooks *hooks, struct error *err)
{
	guard->ran = true;
	return watch_start(guard->watch, base, hooks, err);
}

static void note_fault(struct guard *guard, const struct error *err)
{
	*LIST_PUSH(guard->arena, &guard->plan->findings) = (struct audit_event){
		.kind = AUDIT_FAULT,
		.subject = guard->plan->work,
		.reason = arena_copy(guard->arena, span_of(err->message)),
		.fix = arena_copy(guard->arena, span_of(err->hint)),
	};
}

static void name_runnable(struct guard *guard)
{
	struct router afresh = { .caller = guard->plan->caller };
	struct scan scan = { .router = &afresh };
	const struct strings found = scan_runnable(&scan, guard->plan);
	for (size_t i = 0; i < found.count; i++) {
		const char *const path = found.items[i];
		const char *const before = table_get(&guard->stamps, span_of(path));
		const char *const now = stamp_of(guard->arena, path);
		if (before && strcmp(before, now) == 0)
			continue;
		table_put(guard->arena, &guard->stamps, span_of(path), (void *)now);
		*LIST_PUSH(guard->arena, &guard->plan->findings) = (struct audit_event){
			.kind = AUDIT_FILE,
			.subject = path,
			.reason = before ? "changed during the run, and the host may run it"
					 : "is new, and the host may run it",
			.fix = "read it before you use this folder outside",
		};
	}
	if (afresh.failed)
		note_fault(guard, &afresh.error);
}

void guard_end(struct guard *guard, struct audit *audit)
{
	if (!guard)
		return;
	struct plan *const plan = guard->plan;
	const size_t recorded = plan->findings.count;
	struct error err;
	if (guard->ran && plan->draft->policy->profile == PROFILE_NESTED)
		watch_report(guard->watch);
	watch_free(guard->watch);
	for (size_t i = 0; i < guard->holds.count; i++) {
		struct hold *const hold = &guard->holds.items[i];
		if (hold->mark.kind == MARK_ABSENT && !set_aside(plan, hold->mark.subject, &err))
			note_fault(guard, &err);
		else if (hold->fd >= 0)
			mark_release(plan->caller, hold->mark, hold->fd);
		fd_close(&hold->fd);
	}
	if (guard->ran)
		name_runnable(guard);
	/* What the log cannot take is too important to drop. */
	for (size_t i = recorded; i < plan->findings.count; i++)
		if (!audit || !audit_record(audit, &plan->findings.items[i]))
			say("%s: %s", plan->findings.items[i].subject, plan->findings.items[i].reason);
	fd_close(&guard->home);
	fd_close(&guard->lock);
}
