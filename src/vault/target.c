#include "vault/target.h"

#include "base/file.h"
#include "vault/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
	LINKS_MAX = 40,
	READ_FLAGS = O_RDONLY | O_NOCTTY | O_NONBLOCK,
};

/* The whole of the place that a sandbox could write, if `folder` is in one. `folder` holds no link. */
static const char *writable_root(const struct caller *caller, const char *folder)
{
	const char *root = NULL;
	for (; folder[1] && !caller_trusts(caller, folder); folder = path_parent(caller->arena, folder))
		root = folder;
	return root;
}

/* Reads each link once, so that swapping one meanwhile cannot part what is checked from what is opened. */
static bool resolve(const struct caller *caller, const char *path, const char **out, struct error *err)
{
	struct strings roots = { 0 };
	const char *at = path[0] == '/' ? "/" : path_resolve(caller->arena, ".");
	struct span rest = span_of(path);
	for (uint32_t links = 0; at && rest.len > 0 && links <= LINKS_MAX;) {
		const struct span part = span_cut(&rest, '/');
		const char *const next = arena_printf(caller->arena, "%s/%.*s", at[1] ? at : "", SPAN_ARG(part));
		char link[PATH_MAX];
		const ssize_t len = readlink(next, link, sizeof(link));
		if (len <= 0) {
			if (part.len > 0 && !span_is(part, "."))
				at = span_is(part, "..") ? path_parent(caller->arena, at) : next;
			continue;
		}
		const char *const root = writable_root(caller, at);
		if (root)
			strings_add(caller->arena, &roots, root);
		links++;
		at = link[0] == '/' ? "/" : at;
		rest = span_of(arena_printf(caller->arena, "%.*s/%.*s", (int)len, link, SPAN_ARG(rest)));
	}
	if (!at || rest.len > 0)
		return fail(err, "name the file by its real path", "cannot follow the path %s", path);
	for (size_t i = 0; i < roots.count; i++)
		if (!path_within(at, roots.items[i]))
			return fail(err, "if you made that link, name the real file",
				    "%s leads to %s by a link in %s, which a sandbox could have planted", path, at,
				    roots.items[i]);
	*out = at;
	return true;
}

bool target_open(struct target *target, const struct caller *caller, const char *path, struct error *err)
{
	struct stat status;
	if (!resolve(caller, path, &target->path, err))
		return false;
	const char *const leaf = path_leaf(target->path);
	target->draft = arena_printf(caller->arena, "%.*s.ambit-new", NAME_MAX - 10, leaf);
	target->folder = file_open_nolinks(AT_FDCWD, path_parent(caller->arena, target->path), O_RDONLY | O_DIRECTORY);
	target->file = target->folder < 0 ? -1 : file_open_nolinks(target->folder, leaf, READ_FLAGS);
	if (target->file < 0 || fstat(target->file, &status) < 0)
		return fail_errno(err, NULL, "cannot open %s", path);
	return file_read_nolinks(target->folder, leaf, SCAN_FILE_MAX, &target->text, err);
}

void target_close(struct target *target)
{
	buf_free(&target->text);
	fd_close(&target->file);
	fd_close(&target->folder);
}

bool target_sweep(const struct target *target, struct error *err)
{
	struct stat status;
	return fstatat(target->folder, target->draft, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	       unlinkat(target->folder, target->draft, 0) == 0 ||
	       fail_errno(err, "remove it", "cannot remove %s beside %s", target->draft, target->path);
}

bool target_check_links(const struct target *target, struct error *err)
{
	struct stat status;
	if (fstat(target->file, &status) < 0)
		return fail_errno(err, NULL, "cannot read %s", target->path);
	return status.st_nlink <= 1 ||
	       fail(err, "make its other names symbolic links; nothing was changed",
		    "%s has other hard links, which cannot be changed with it in one step", target->path);
}

/* An access list must come along: without it, the group would get the rights of the list's mask. */
static bool copy_attributes(int from, int to)
{
	char names[XATTR_LIST_MAX];
	char value[XATTR_SIZE_MAX];
	const ssize_t size = flistxattr(from, names, sizeof(names));
	if (size < 0)
		return errno == ENOTSUP;
	if (fremovexattr(to, "system.posix_acl_access") < 0 && errno != ENODATA && errno != ENOTSUP)
		return false;
	for (const char *name = names; name < names + size; name += strlen(name) + 1) {
		const ssize_t len = fgetxattr(from, name, value, sizeof(value));
		if (len < 0 || fsetxattr(to, name, value, (size_t)len, 0) < 0)
			return false;
	}
	return true;
}

static bool write_draft(const struct target *target, struct span text)
{
	struct stat old;
	AUTO_FD int fd = file_open_nolinks(target->folder, target->draft, O_WRONLY | O_CREAT | O_EXCL);
	return fd >= 0 && fstat(target->file, &old) == 0 && fd_write(fd, text) &&
	       fchown(fd, old.st_uid, old.st_gid) == 0 && copy_attributes(target->file, fd) &&
	       fchmod(fd, old.st_mode & 07777) == 0 && fsync(fd) == 0;
}

/* Whether `name` is still the file that was opened, with the content that was read. */
static bool is_unchanged(const struct target *target, const char *name)
{
	AUTO_BUF struct buf text = { 0 };
	struct error ignored;
	struct stat opened;
	struct stat named;
	return fstat(target->file, &opened) == 0 && fstatat(target->folder, name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
	       opened.st_ino == named.st_ino &&
	       file_read_nolinks(target->folder, name, SCAN_FILE_MAX, &text, &ignored) &&
	       span_equal(buf_span(&text), buf_span(&target->text));
}

static bool exchange(const struct target *target)
{
	return renameat2(target->folder, target->draft, target->folder, path_leaf(target->path), RENAME_EXCHANGE) == 0;
}

/* Clears the draft away after a failure; `code` is an errno, or 0 after an edit. */
static bool give_up(const struct target *target, int code, struct error *err)
{
	unlinkat(target->folder, target->draft, 0);
	if (code != 0)
		error_set(err, code, "it is as it was; run this again once that is mended", "cannot replace %s",
			  target->path);
	else
		error_set(err, 0, "it was left as edited; run this again", "%s was changed meanwhile", target->path);
	return false;
}

/* An exchange, unlike a rename, lets us see what was displaced, so that even an edit at the last moment is kept. */
bool target_replace(const struct target *target, struct span text, struct error *err)
{
	const char *const leaf = path_leaf(target->path);
	if (!write_draft(target, text))
		return give_up(target, errno, err);
	if (!is_unchanged(target, leaf))
		return give_up(target, 0, err);
	if (!exchange(target)) {
		/* NFS and some FUSE file systems have no exchange. */
		if (errno != EINVAL || renameat(target->folder, target->draft, target->folder, leaf) < 0)
			return give_up(target, errno, err);
	} else if (!is_unchanged(target, target->draft)) {
		if (exchange(target))
			return give_up(target, 0, err);
		return fail_errno(err, "move it back before you run this again",
				  "%s was changed meanwhile, and the edited file is now %s", target->path,
				  target->draft);
	}
	return target_sweep(target, err) &&
	       (fsync(target->folder) == 0 || fail_errno(err, NULL, "cannot sync %s", target->path));
}
