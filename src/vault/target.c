#include "vault/target.h"

#include "base/file.h"
#include "base/spawn.h"
#include "vault/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
	LINKS_MAX = 40,
	DAY_S = 24 * 60 * 60,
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

/* Opens and reads what has the file's name now. */
static bool load(struct target *target, struct error *err)
{
	const char *const leaf = path_leaf(target->path);
	fd_close(&target->file);
	buf_resize(&target->text, 0);
	target->file = target->folder < 0 ? -1 : file_open_nolinks(target->folder, leaf, READ_FLAGS);
	if (target->file < 0 || fstat(target->file, &target->status) < 0)
		return fail_errno(err, NULL, "cannot open %s", target->path);
	return file_read_nolinks(target->folder, leaf, SCAN_FILE_MAX, &target->text, err);
}

bool target_open(struct target *target, const struct caller *caller, const char *path, struct error *err)
{
	if (!resolve(caller, path, &target->path, err))
		return false;
	target->draft = arena_printf(caller->arena, "%.*s.ambit-new", NAME_MAX - 10, path_leaf(target->path));
	target->folder = file_open_nolinks(AT_FDCWD, path_parent(caller->arena, target->path), O_RDONLY | O_DIRECTORY);
	return load(target, err);
}

void target_close(struct target *target)
{
	buf_free(&target->text);
	fd_close(&target->file);
	fd_close(&target->folder);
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

/*
 * The time of the copy that stands in for a file with hard links, by which may_rejoin knows the pair. It lies in 1970,
 * so that no link which a sandbox plants can be made to match an ordinary file.
 */
static struct timespec stand_in_time(const struct stat *old)
{
	return (struct timespec){ DAY_S + old->st_mtim.tv_sec % DAY_S, old->st_mtim.tv_nsec };
}

static bool write_draft(const struct target *target, struct span text)
{
	struct stat old;
	AUTO_FD int fd = file_open_nolinks(target->folder, target->draft, O_WRONLY | O_CREAT | O_EXCL);
	return fd >= 0 && fstat(target->file, &old) == 0 && fd_write(fd, text) &&
	       fchown(fd, old.st_uid, old.st_gid) == 0 && copy_attributes(target->file, fd) &&
	       fchmod(fd, old.st_mode & 07777) == 0 &&
	       (old.st_nlink <= 1 || futimens(fd, (struct timespec[]){ old.st_atim, stand_in_time(&old) }) == 0) &&
	       fsync(fd) == 0;
}

/* Whether `name` is still the file that was opened, with the content that was read. */
static bool is_unchanged(const struct target *target, const char *name)
{
	AUTO_BUF struct buf text = { 0 };
	struct error ignored;
	struct stat named;
	return fstatat(target->folder, name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
	       target->status.st_ino == named.st_ino &&
	       file_read_nolinks(target->folder, name, SCAN_FILE_MAX, &text, &ignored) &&
	       span_equal(buf_span(&text), buf_span(&target->text));
}

static bool exchange(const struct target *target)
{
	return renameat2(target->folder, target->draft, target->folder, path_leaf(target->path), RENAME_EXCHANGE) == 0;
}

static bool fail_to_replace(const struct target *target, struct error *err)
{
	return fail_errno(err, "run this again once that is mended", "cannot replace %s", target->path);
}

/* An exchange, unlike a rename, lets us see what was displaced, so that even an edit at the last moment is kept. */
static bool swap(const struct target *target, bool *keep_draft, struct error *err)
{
	const char *const leaf = path_leaf(target->path);
	if (is_unchanged(target, leaf)) {
		/* NFS and some FUSE file systems have no exchange, and a rename would part the hard links. */
		if (!exchange(target))
			return (errno == EINVAL && target->status.st_nlink <= 1 &&
				renameat(target->folder, target->draft, target->folder, leaf) == 0) ||
			       fail_to_replace(target, err);
		if (is_unchanged(target, target->draft))
			return true;
		*keep_draft = !exchange(target);
		if (*keep_draft)
			return fail_errno(err, "move it back before you run this again",
					  "%s was changed meanwhile, and the edited file is now %s", target->path,
					  target->draft);
	}
	return fail(err, "it was left as edited; run this again", "%s was changed meanwhile", target->path);
}

/* Whether the draft is the old file, with neither edited since they changed places, or has the new text already. */
static bool may_rejoin(const struct target *target, int draft)
{
	AUTO_BUF struct buf text = { 0 };
	struct stat status;
	if (fstat(draft, &status) < 0 || status.st_uid != target->status.st_uid)
		return false;
	const struct timespec time = stand_in_time(&status);
	return (time.tv_sec == target->status.st_mtim.tv_sec && time.tv_nsec == target->status.st_mtim.tv_nsec) ||
	       (fd_read(draft, SCAN_FILE_MAX, &text) &&
		span_equal(span_trim(buf_span(&text)), span_trim(buf_span(&target->text))));
}

/* Blank lines fill what is to be cut off, so that the text is whole between the two steps. */
static bool overwrite(int fd, struct span text, off_t old_size)
{
	AUTO_BUF struct buf padded = { 0 };
	buf_add(&padded, text);
	while ((off_t)padded.len < old_size)
		buf_add_char(&padded, '\n');
	return lseek(fd, 0, SEEK_SET) == 0 && fd_write(fd, buf_span(&padded)) && ftruncate(fd, (off_t)text.len) == 0 &&
	       fsync(fd) == 0;
}

/* Hard links see only a write in place. That is done while the new file stands in, and then the old one returns. */
static bool rejoin(const struct target *target, off_t old_size, struct error *err)
{
	bool keep_draft = false;
	AUTO_FD int draft = file_open_nolinks(target->folder, target->draft, O_RDWR);
	if (draft >= 0 && !may_rejoin(target, draft))
		return fail(err, "make the two equal and run this again, or remove the first if it is not yours",
			    "%s has hard links, and differs from %s", target->draft, target->path);
	if (draft < 0 || fsync(target->folder) < 0 || !overwrite(draft, buf_span(&target->text), old_size))
		return fail_to_replace(target, err);
	return swap(target, &keep_draft, err);
}

bool target_settle(struct target *target, struct error *err)
{
	struct stat draft;
	if (fstatat(target->folder, target->draft, &draft, AT_SYMLINK_NOFOLLOW) < 0)
		return true;
	if (S_ISREG(draft.st_mode) && draft.st_nlink > 1 &&
	    (!load(target, err) || !rejoin(target, draft.st_size, err) || !load(target, err)))
		return false;
	return unlinkat(target->folder, target->draft, 0) == 0 ||
	       fail_errno(err, "remove it", "cannot remove %s beside %s", target->draft, target->path);
}

/* So that the write in place fails neither for want of rights nor on a full disk. */
static bool reserve(const struct target *target, size_t size)
{
	AUTO_FD int fd = file_open_nolinks(target->folder, path_leaf(target->path), O_WRONLY | O_NONBLOCK);
	return fd >= 0 && (fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)size) == 0 || errno == EOPNOTSUPP);
}

static bool settle_afresh(const struct target *target, struct error *err)
{
	struct target next = { .path = target->path, .draft = target->draft, .folder = target->folder, .file = -1 };
	const bool settled = target_settle(&next, err);
	next.folder = -1;
	target_close(&next);
	return settled && (fsync(target->folder) == 0 || fail_errno(err, NULL, "cannot sync %s", target->path));
}

static bool replace(const struct target *target, struct span text, struct error *err)
{
	bool keep_draft = false;
	const bool ready = (target->status.st_nlink <= 1 || reserve(target, text.len)) && write_draft(target, text);
	if (!(ready ? swap(target, &keep_draft, err) : fail_to_replace(target, err))) {
		if (!keep_draft)
			unlinkat(target->folder, target->draft, 0);
		return false;
	}
	return settle_afresh(target, err);
}

struct standby {
	const struct target *target;
	struct pollfd parent;
};

/* Acts only if its parent is killed. It shares the store's lock, so the next migration waits for it. */
static int stand_by(void *context)
{
	struct standby *const standby = context;
	struct error err;
	return poll(&standby->parent, 1, -1) <= 0 || settle_afresh(standby->target, &err) ? 0 : error_report(&err);
}

/* No secret may stay under the draft's name. So signals wait, and for SIGKILL a process in another group stands by. */
bool target_replace(const struct target *target, struct span text, struct error *err)
{
	sigset_t before;
	if (!spawn_hold_signals(&before, err))
		return false;
	AUTO_FD int self = (int)syscall(SYS_pidfd_open, getpid(), 0);
	const pid_t other =
		self < 0 ? -1 : spawn_process(0, stand_by, &(struct standby){ target, { self, POLLIN, 0 } });
	const bool replaced =
		other > 0 && setpgid(other, other) == 0 ? replace(target, text, err) : fail_to_replace(target, err);
	if (other > 0 && kill(other, SIGKILL) == 0)
		spawn_wait(other);
	sigprocmask(SIG_SETMASK, &before, NULL);
	return replaced;
}
