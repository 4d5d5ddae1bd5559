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
	static const char *const kinds[] = {
		[MARK_GITDIR] = "gitdir", [MARK_MASKED] = "masked", [MARK_ABSENT] = "absent"
	};
	return arena_printf(caller->arena, "%s/" MARKS "/%s-%016" PRIx64, caller->state, kinds[mark.kind],
			    span_hash(span_of(mark.subject)));
}

bool mark_exists(const struct caller *caller, struct mark mark)
{
	return access(path_of(caller, mark), F_OK) == 0;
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
	return true;
}

void mark_release(const struct caller *caller, struct mark mark, int held)
{
	if (flock(held, LOCK_EX | LOCK_NB) == 0)
		unlink(path_of(caller, mark));
}
