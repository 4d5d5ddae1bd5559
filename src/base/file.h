/* Descriptors, whole files and paths. `dir` is a folder's descriptor or AT_FDCWD. */
#pragma once

#include "base/buf.h"
#include "base/mem.h"

#include <sys/resource.h>
#include <sys/types.h>

/* Keeps errno. */
void fd_close(int *fd);
int fd_take(int *fd);
#define AUTO_FD __attribute__((cleanup(fd_close)))

/* Raises the soft limit on open files to the hard one. `before` may be NULL. */
MUST_USE bool fd_raise_limit(struct rlimit *before, struct error *err);

/* Writes all of it, or sets errno. */
MUST_USE bool fd_write(int fd, struct span bytes);
/* Appends up to the end of input, or sets errno: EFBIG past `limit` bytes. */
MUST_USE bool fd_read(int fd, size_t limit, struct buf *out);

/* Whether a look-up's errno says that nothing usable is there, rather than that the look-up went wrong. */
bool errno_is_absence(int code);

/* openat with O_CLOEXEC that follows no link in any part of `path` (ELOOP). For places that a sandbox can write. */
int file_open_nolinks(int dir, const char *path, int flags);
/* Appends a regular file's content. Never blocks on a FIFO. err->code is ENOENT if there is no such file. */
MUST_USE bool file_read(int dir, const char *path, size_t limit, struct buf *out, struct error *err);
/* The same, through file_open_nolinks. */
MUST_USE bool file_read_nolinks(int dir, const char *path, size_t limit, struct buf *out, struct error *err);

/* Writes to one of the kernel's settings under /proc. Sets errno. */
MUST_USE bool file_write_setting(int dir, const char *path, const char *value);

enum durability {
	FILE_CACHED, /* can be made again after a crash */
	FILE_SYNCED, /* on disk before the call returns */
};
/* Replaces `name` in `dir` in one step, by rename. `name` may hold slashes only with FILE_CACHED. */
MUST_USE bool file_replace(int dir, const char *name, struct span content, mode_t mode, enum durability durability,
			   struct error *err);
/* Opens a folder, first making it and its parents with mode 0700 if need be. */
MUST_USE bool dir_open_private(const char *path, int *out, struct error *err);

/* Whether `path` is `folder` or lies below it. Both are absolute and clean. */
bool path_within(const char *path, const char *folder);
/* realpath in an arena. NULL sets errno. */
const char *path_resolve(struct arena *arena, const char *path);
/* The folder above an absolute, clean path; "/" for "/". */
const char *path_parent(struct arena *arena, const char *path) __attribute__((returns_nonnull));
const char *path_leaf(const char *path);
