#include "plan/mark.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define MARKS "marks"

static const char *path_of(const struct caller *caller, struct mark mark)
{
	static const char *const kinds[] = { [MARK_GITDIR] = "gitdir",
					     [MARK_MASKED] = "masked",
					     [MARK_ABSENT] = "absent",
					     [MARK_REMOTE] = "remote",
					     [MARK_OPEN] = "open" };
	return arena_printf(caller->arena, "%s/" MARKS "/%s-%016" PRIx64, caller->state, kinds[mark.kind],
			    span_hash(span_of(mark.subject)));
}

bool mark_exists(struct router *router, struct mark mark)
{
	return router_check(router, access(path_of(router->caller, mark), F_OK) == 0, router->caller->state);
}

bool mark_set(const struct caller *caller, struct mark mark, int *held, struct error *err)
{
	AUTO_FD int folder = -1;
	struct stat status = { 0 };
	if (!caller_open_state(caller, MARKS, &folder, err))
		return false;
	/* A run that ends meanwhile may take away the file that we have opened. */
	while (status.st_nlink == 0) {
		fd_close(held);
		*held = file_open_nolinks(folder, path_leaf(path_of(caller, mark)), O_RDONLY | O_CREAT);
		if (*held < 0 || flock(*held, LOCK_SH) < 0 || fstat(*held, &status) < 0)
			return fail_errno(err, NULL, "cannot write in %s", caller->state);
	}
	const struct timespec far_future[] = { { .tv_nsec = UTIME_OMIT }, { .tv_sec = UINT32_MAX } };
	return mark.kind != MARK_OPEN || futimens(*held, far_future) == 0 ||
	       fail_errno(err, NULL, "cannot write in %s", caller->state);
}

bool mark_is_fresh(struct router *router, const char *path)
{
	const struct caller *const caller = router->caller;
	struct stat file;
	if (!router_check(router, lstat(path, &file) == 0, path))
		return false;
	for (; path[1]; path = path_parent(caller->arena, path)) {
		struct stat mark;
		if (router_check(router, stat(path_of(caller, (struct mark){ MARK_OPEN, path }), &mark) == 0,
				 caller->state) &&
		    (file.st_ctime != mark.st_mtime ? file.st_ctime < mark.st_mtime
						    : file.st_ctim.tv_nsec <= mark.st_mtim.tv_nsec))
			return false;
	}
	return true;
}

void mark_remove(const struct caller *caller, struct mark mark)
{
	unlink(path_of(caller, mark));
}

void mark_release(const struct caller *caller, struct mark mark, int held)
{
	if (flock(held, LOCK_EX | LOCK_NB) < 0)
		return;
	if (mark.kind == MARK_OPEN)
		futimens(held, NULL);
	else
		mark_remove(caller, mark);
}
