#include "sandbox/landlock.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Kernel headers older than the running kernel lack the later names, so these are spelt out. */
enum {
	RIGHTS_OF_ABI_2 = (1 << 14) - 1,
	RIGHT_TRUNCATE = 1 << 14,
	RIGHT_RESOLVE_UNIX = 1 << 16,
	SCOPE_SIGNAL = 1 << 1,
	RIGHTS_READ_FILE = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_EXECUTE,
	RIGHTS_WRITE_FILE = LANDLOCK_ACCESS_FS_WRITE_FILE | RIGHT_TRUNCATE,
};

int landlock_abi(void)
{
	const int abi = (int)syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
	return abi < 0 && (errno == ENOSYS || errno == EOPNOTSUPP) ? 0 : abi;
}

bool landlock_begin(struct landlock *landlock, struct error *err)
{
	const int abi = landlock_abi();
	if (abi < LANDLOCK_ABI_FILES)
		return abi >= 0 || fail_errno(err, NULL, "cannot ask for Landlock's version");
	landlock->handled = RIGHTS_OF_ABI_2 | (abi >= LANDLOCK_ABI_TRUNCATE ? RIGHT_TRUNCATE : 0) |
			    (abi >= LANDLOCK_ABI_SOCKETS ? RIGHT_RESOLVE_UNIX : 0);
	const struct {
		uint64_t files, network, scopes;
	} ruleset = { landlock->handled, 0, abi >= LANDLOCK_ABI_SIGNALS ? SCOPE_SIGNAL : 0 };
	landlock->ruleset = (int)syscall(SYS_landlock_create_ruleset, &ruleset, sizeof(ruleset), 0);
	return landlock->ruleset >= 0 || fail_errno(err, NULL, "cannot start Landlock");
}

static bool add_rule(const struct landlock *landlock, int fd, uint64_t rights)
{
	const struct landlock_path_beneath_attr rule = { rights & landlock->handled, fd };
	return rule.allowed_access == 0 ||
	       syscall(SYS_landlock_add_rule, landlock->ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;
}

bool landlock_grant(const struct landlock *landlock, int fd, enum landlock_grant grant)
{
	static const uint64_t rights[] = {
		[GRANT_READ] = RIGHTS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR,
		[GRANT_WRITE_FILE] = RIGHTS_READ_FILE | RIGHTS_WRITE_FILE,
		[GRANT_WRITE_FOLDER] = RIGHTS_OF_ABI_2 | RIGHT_TRUNCATE,
		[GRANT_SOCKET] = RIGHT_RESOLVE_UNIX,
	};
	return add_rule(landlock, fd, rights[grant]);
}

/* So that /dev/stdout can be opened again, but a file given as stdin not for writing. */
static bool grant_stream(const struct landlock *landlock, int fd)
{
	const int flags = fcntl(fd, F_GETFL);
	const uint64_t rights = ((flags & O_ACCMODE) != O_WRONLY ? LANDLOCK_ACCESS_FS_READ_FILE : 0) |
				((flags & O_ACCMODE) != O_RDONLY ? RIGHTS_WRITE_FILE : 0);
	/* EBADFD: a pipe or a socket, which has no path to guard. */
	return flags >= 0 && (add_rule(landlock, fd, rights) || errno == EBADFD);
}

bool landlock_enforce(struct landlock *landlock, struct error *err)
{
	if (landlock->ruleset < 0)
		return true;
	if (!grant_stream(landlock, STDIN_FILENO) || !grant_stream(landlock, STDOUT_FILENO) ||
	    !grant_stream(landlock, STDERR_FILENO) || syscall(SYS_landlock_restrict_self, landlock->ruleset, 0) < 0)
		return fail_errno(err, NULL, "cannot enforce Landlock");
	fd_close(&landlock->ruleset);
	return true;
}
