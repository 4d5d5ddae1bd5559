#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	READ_FLAGS = O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK,
};

void fd_close(int *fd)
{
	const int saved = errno;
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

int fd_take(int *fd)
{
	const int taken = *fd;
	*fd = -1;
	return taken;
}

bool fd_raise_limit(struct rlimit *before, struct error *err)
{
	struct rlimit files;
	return (getrlimit(RLIMIT_NOFILE, &files) == 0 &&
		prlimit(0, RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max }, before) == 0) ||
	       fail_errno(err, NULL, "cannot raise the limit on open files");
}

bool fd_write(int fd, struct span bytes)
{
	while (bytes.len > 0) {
		const ssize_t written = TEMP_FAILURE_RETRY(write(fd, bytes.ptr, bytes.len));
		if (written < 0)
			return false;
		bytes = span_skip(bytes, (size_t)written);
	}
	return true;
}

bool fd_read(int fd, size_t limit, struct buf *out)
{
	for (size_t total = 0; total <= limit;) {
		char *const room = buf_reserve(out, total > 0 ? 1 : 2048);
		const ssize_t got = TEMP_FAILURE_RETRY(read(fd, room, out->capacity - out->len - 1));
		if (got <= 0)
			return got == 0;
		buf_resize(out, out->len + (size_t)got);
		total += (size_t)got;
	}
	errno = EFBIG;
	return false;
}

bool errno_is_absence(int code)
{
	return code == ENOENT || code == ENOTDIR || code == EACCES || code == ELOOP || code == ENAMETOOLONG;
}

int file_open_nolinks(int dir, const char *path, int flags)
{
	const struct open_how how = {
		.flags = (uint32_t)(flags | O_CLOEXEC),
		.mode = flags & O_CREAT ? 0600 : 0,
		.resolve = RESOLVE_NO_SYMLINKS,
	};
	return (int)syscall(SYS_openat2, dir, path, &how, sizeof(how));
}

static bool read_opened(int opened, const char *path, size_t limit, struct buf *out, struct error *err)
{
	AUTO_FD int fd = opened;
	struct stat status;
	if (fd < 0 || fstat(fd, &status) < 0)
		return fail_errno(err, NULL, "cannot open %s", path);
	if (!S_ISREG(status.st_mode))
		return fail(err, "name a regular file", "%s is not a regular file", path);
	if (fd_read(fd, limit, out))
		return true;
	if (errno == EFBIG)
		return fail(err, "make it smaller", "%s is over the limit of %zu bytes", path, limit);
	return fail_errno(err, NULL, "cannot read %s", path);
}

bool file_read(int dir, const char *path, size_t limit, struct buf *out, struct error *err)
{
	return read_opened(openat(dir, path, READ_FLAGS), path, limit, out, err);
}

bool file_read_nolinks(int dir, const char *path, size_t limit, struct buf *out, struct error *err)
{
	return read_opened(file_open_nolinks(dir, path, READ_FLAGS), path, limit, out, err);
}

bool file_write_setting(int dir, const char *path, const char *value)
{
	AUTO_FD int fd = openat(dir, path, O_WRONLY | O_CLOEXEC);
	return fd >= 0 && fd_write(fd, span_of(value));
}

bool file_replace(int dir, const char *name, struct span content, mode_t mode, enum durability durability,
		  struct error *err)
{
	AUTO_BUF struct buf draft = { 0 };
	uint64_t unique = 0;
	if (getrandom(&unique, sizeof(unique), 0) < 0)
		return fail_errno(err, NULL, "cannot write %s", name);
	buf_printf(&draft, "%s.%016" PRIx64 ".new", name, unique);
	AUTO_FD int fd = openat(dir, buf_text(&draft), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	const bool sync = durability == FILE_SYNCED;
	if (fd >= 0 && fd_write(fd, content) && fchmod(fd, mode) == 0 && (!sync || fsync(fd) == 0) &&
	    renameat(dir, buf_text(&draft), dir, name) == 0 && (!sync || fsync(dir) == 0))
		return true;
	error_set(err, errno, NULL, "cannot write %s", name);
	if (fd >= 0)
		unlinkat(dir, buf_text(&draft), 0);
	return false;
}

bool dir_open_private(const char *path, int *out, struct error *err)
{
	*out = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (*out < 0 && errno == ENOENT) {
		AUTO_ARENA struct arena scratch = { 0 };
		const size_t len = strlen(path);
		for (size_t end = 1; end <= len; end++)
			if ((path[end] == '/' || end == len) &&
			    mkdir(arena_copy(&scratch, span_make(path, end)), 0700) < 0 && errno != EEXIST)
				return fail_errno(err, NULL, "cannot create %s", path);
		*out = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	}
	return *out >= 0 || fail_errno(err, NULL, "cannot open %s", path);
}

bool path_within(const char *path, const char *folder)
{
	const size_t len = strlen(folder);
	return len == 1 || (strncmp(path, folder, len) == 0 && (path[len] == '\0' || path[len] == '/'));
}

const char *path_resolve(struct arena *arena, const char *path)
{
	char resolved[PATH_MAX];
	return realpath(path, resolved) ? arena_copy(arena, span_of(resolved)) : NULL;
}

const char *path_parent(struct arena *arena, const char *path)
{
	const size_t len = (size_t)(path_leaf(path) - path);
	return len > 1 ? arena_copy(arena, span_make(path, len - 1)) : "/";
}

const char *path_leaf(const char *path)
{
	const char *const slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}
