#include "sandbox/mounts.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* A folder that every /proc has, and that no rule can name. */
#define STAGE_PATH "/proc/fs"

/* A mounted folder. */
struct place {
	enum mount_kind kind;
	const char *staged; /* its name in the stage, if ambit made it */
};

static int new_instance(const char *type, const char *const option[2], uint32_t attributes)
{
	AUTO_FD int context = (int)syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);
	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, "source", type, 0) < 0 ||
	    (option && syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, option[0], option[1], 0) < 0) ||
	    syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -1;
	return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID | attributes);
}

static bool attach(int tree, int dir, const char *name)
{
	const uint32_t flags = MOVE_MOUNT_F_EMPTY_PATH | (name[0] ? 0 : MOVE_MOUNT_T_EMPTY_PATH);
	return tree >= 0 && syscall(SYS_move_mount, tree, "", dir, name, flags) == 0;
}

/* A detached copy of what is at `name`. Private, or what the host mounts later would appear in it, writable. */
static int copy_tree(int dir, const char *name, uint64_t attributes)
{
	const struct mount_attr change = { .attr_set = MOUNT_ATTR_NOSUID | attributes, .propagation = MS_PRIVATE };
	AUTO_FD int tree = (int)syscall(SYS_open_tree, dir, name,
					OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE | AT_EMPTY_PATH);
	if (tree < 0 || syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &change, sizeof(change)) < 0)
		return -1;
	return fd_take(&tree);
}

bool mounts_open_stage(struct mounts *mounts, struct error *err)
{
	/* Older kernels copy only from a mount that is attached. */
	mounts->stage = new_instance("tmpfs", NULL, MOUNT_ATTR_NODEV);
	return attach(mounts->stage, AT_FDCWD, STAGE_PATH) || fail_errno(err, NULL, "cannot mount a tmpfs");
}

static const char *stage_name(struct mounts *mounts)
{
	return arena_printf(mounts->arena, "%u", mounts->made++);
}

static void note_place(struct mounts *mounts, const char *path, enum mount_kind kind, const char *staged)
{
	struct place *const place = arena_alloc(mounts->arena, sizeof(*place));
	*place = (struct place){ kind, staged };
	table_put(mounts->arena, &mounts->places, span_of(path), place);
}

bool mounts_make_root(struct mounts *mounts, struct error *err)
{
	const char *const name = stage_name(mounts);
	mounts->root = mkdirat(mounts->stage, name, 0755) < 0 ? -1 : copy_tree(mounts->stage, name, MOUNT_ATTR_RDONLY);
	note_place(mounts, "/", MOUNT_SCRATCH, name);
	return (mkdirat(mounts->stage, "root", 0755) == 0 && attach(mounts->root, mounts->stage, "root") &&
		landlock_grant(mounts->landlock, mounts->root, GRANT_READ)) ||
	       fail_errno(err, NULL, "cannot make the sandbox's root");
}

/* 1 if what has the name is already what a rule needs (a folder, a file, or a link to `link`), 0 if not, -1 on error.
 */
static int is_fit(int dir, const char *name, mode_t type, const char *link)
{
	char target[4096];
	struct stat status;
	if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return -1;
	if ((status.st_mode & S_IFMT) != type || type != S_IFLNK)
		return (status.st_mode & S_IFMT) == type;
	const ssize_t len = readlinkat(dir, name, target, sizeof(target));
	return len < 0 ? -1 : span_is(span_make(target, (size_t)len), link);
}

static bool make_entry(const struct mounts *mounts, int dir, const char *name, mode_t type, const char *link)
{
	/* Bounded, since another sandbox in the same home may be putting things in the way. */
	for (uint32_t attempt = 0; attempt < 8; attempt++) {
		const int made = type == S_IFDIR   ? mkdirat(dir, name, 0755)
				 : type == S_IFLNK ? symlinkat(link, dir, name)
						   : mknodat(dir, name, S_IFREG | 0644, 0);
		if (made == 0 || errno != EEXIST)
			return made == 0;
		const int fit = is_fit(dir, name, type, link);
		if (fit != 0)
			return fit > 0;
		const char *const aside =
			arena_printf(mounts->arena, "%.200s.aside-%jd-%u", name, (intmax_t)time(NULL), attempt);
		if (renameat2(dir, name, dir, aside, RENAME_NOREPLACE) < 0 && errno != EEXIST && errno != ENOENT)
			return false;
	}
	errno = EEXIST;
	return false;
}

/* The mounted folder that `path` lies in, if ambit may make things there; NULL in a folder of the host's. */
static const struct place *find_own_place(const struct mounts *mounts, const char *path, const char **above)
{
	const struct place *place = NULL;
	for (*above = path; !place && (*above)[1];) {
		*above = path_parent(mounts->arena, *above);
		place = table_get(&mounts->places, span_make(*above, strlen(*above)));
	}
	return place && (place->staged || place->kind == MOUNT_HOME) ? place : NULL;
}

/* Makes the last part of the relative `path`, and before it whichever folders are missing. */
static bool make_path(const struct mounts *mounts, int base, const char *path, mode_t type,
		      const char *link) // NOLINT(misc-no-recursion)
{
	const char *const leaf = path_leaf(path);
	if (leaf == path)
		return make_entry(mounts, base, leaf, type, link);
	const char *const above = arena_copy(mounts->arena, span_make(path, (size_t)(leaf - path) - 1));
	AUTO_FD int dir = file_open_nolinks(base, above, O_PATH | O_DIRECTORY);
	if (dir < 0 && errno_is_absence(errno) && make_path(mounts, base, above, S_IFDIR, NULL))
		dir = file_open_nolinks(base, above, O_PATH | O_DIRECTORY);
	return dir >= 0 && make_entry(mounts, dir, leaf, type, link);
}

/* Makes the mount point (or the link), where that may be done. */
static bool make_point(const struct mounts *mounts, const char *path, mode_t type, const char *link)
{
	const char *above = NULL;
	const struct place *const place = find_own_place(mounts, path, &above);
	if (!place)
		return true;
	if (!place->staged)
		return make_path(mounts, mounts->root, path + 1, type, link);
	const char *const below = above[1] ? path + strlen(above) : path;
	return (place->kind != MOUNT_HIDE || fchmodat(mounts->stage, place->staged, 0111, 0) == 0) &&
	       make_path(mounts, mounts->stage, arena_printf(mounts->arena, "%s%s", place->staged, below), type, link);
}

/* The last part may be a link; it is then the link that gets covered. */
static int open_point(const struct mounts *mounts, const char *path)
{
	return file_open_nolinks(mounts->root, path + 1, O_PATH | O_NOFOLLOW);
}

static bool place_tree(const struct mounts *mounts, int tree, const char *path, bool folder)
{
	AUTO_FD int point =
		tree >= 0 && make_point(mounts, path, folder ? S_IFDIR : S_IFREG, NULL) ? open_point(mounts, path) : -1;
	return point >= 0 && attach(tree, point, "");
}

static bool show_host(struct mounts *mounts, const struct mount *rule)
{
	struct stat status;
	AUTO_FD int source = file_open_nolinks(AT_FDCWD, rule->source, O_PATH);
	if (source < 0 || fstat(source, &status) < 0)
		return false;
	const bool folder = S_ISDIR(status.st_mode);
	const enum landlock_grant grant = folder                     ? GRANT_WRITE_FOLDER
					  : S_ISSOCK(status.st_mode) ? GRANT_SOCKET
								     : GRANT_WRITE_FILE;
	AUTO_FD int tree = copy_tree(source, "",
				     (rule->kind == MOUNT_READ ? MOUNT_ATTR_RDONLY : 0) |
					     (path_within(rule->source, "/dev") ? 0 : MOUNT_ATTR_NODEV));
	if (!place_tree(mounts, tree, rule->path, folder))
		return false;
	note_place(mounts, rule->path, rule->kind, NULL);
	return rule->kind == MOUNT_READ || landlock_grant(mounts->landlock, tree, grant);
}

/* Returns its name in the stage, or NULL. */
static const char *show_folder(struct mounts *mounts, const char *path, enum mount_kind kind)
{
	const char *const name = stage_name(mounts);
	const char *const leaf = path_leaf(path);
	const bool shared = strcmp(leaf, "tmp") == 0 || strcmp(leaf, "shm") == 0;
	const bool writable = kind == MOUNT_SCRATCH;
	if (mkdirat(mounts->stage, name, kind == MOUNT_HIDE ? 0 : shared ? 01777 : 0755) < 0)
		return NULL;
	AUTO_FD int tree = copy_tree(mounts->stage, name, writable ? 0 : MOUNT_ATTR_RDONLY);
	if (!place_tree(mounts, tree, path, true) ||
	    (writable && !landlock_grant(mounts->landlock, tree, GRANT_WRITE_FOLDER)))
		return NULL;
	note_place(mounts, path, kind, name);
	return name;
}

int mounts_make_file(int folder, const char *name, mode_t mode, struct span text)
{
	AUTO_FD int file = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	return file >= 0 && fd_write(file, text) ? fd_take(&file) : -1;
}

static bool show_text(struct mounts *mounts, const struct mount *rule)
{
	AUTO_FD int file =
		mounts_make_file(mounts->stage, stage_name(mounts), rule->kind == MOUNT_HIDE ? 0 : 0644, rule->text);
	AUTO_FD int tree = file < 0 ? -1 : copy_tree(file, "", MOUNT_ATTR_RDONLY);
	return place_tree(mounts, tree, rule->path, false);
}

/* Unreadable rather than empty: git would record an empty one as a change, and a missing one as deleted. */
static bool hide(struct mounts *mounts, const struct mount *rule)
{
	struct stat status;
	AUTO_FD int point = open_point(mounts, rule->path);
	if (point < 0 || fstat(point, &status) < 0)
		return false;
	return S_ISDIR(status.st_mode) ? show_folder(mounts, rule->path, MOUNT_HIDE) != NULL : show_text(mounts, rule);
}

/* In a folder of the host's, the link is already there: mounting it on itself keeps it from being replaced. */
static bool show_link(const struct mounts *mounts, const struct mount *rule)
{
	const char *above = NULL;
	if (find_own_place(mounts, rule->path, &above))
		return make_point(mounts, rule->path, S_IFLNK, rule->source);
	AUTO_FD int point = open_point(mounts, rule->path);
	AUTO_FD int tree = point < 0 ? -1 : copy_tree(point, "", MOUNT_ATTR_RDONLY);
	return attach(tree, point, "");
}

bool mounts_apply(struct mounts *mounts, const struct mount *rule, struct error *err)
{
	const bool done = rule->kind == MOUNT_HIDE      ? hide(mounts, rule)
			  : rule->kind == MOUNT_SCRATCH ? show_folder(mounts, rule->path, MOUNT_SCRATCH) != NULL
			  : rule->kind == MOUNT_TEXT    ? show_text(mounts, rule)
			  : rule->kind == MOUNT_LINK    ? show_link(mounts, rule)
							: show_host(mounts, rule);
	if (done || (rule->optional && errno == ENOENT))
		return true;
	const char *const hint = errno == ELOOP ? "a link has taken the place of part of that path; remove it" : NULL;
	return fail_errno(err, hint, "cannot mount %s in the sandbox", rule->path);
}

int mounts_add_folder(struct mounts *mounts, const char *path)
{
	const char *const name = show_folder(mounts, path, MOUNT_READ);
	return name ? file_open_nolinks(mounts->stage, name, O_PATH) : -1;
}

bool mounts_add_instance(struct mounts *mounts, const char *type, const char *const option[2], const char *path,
			 struct error *err)
{
	AUTO_FD int tree = new_instance(type, option, MOUNT_ATTR_NOEXEC);
	if (!place_tree(mounts, tree, path, true) || !landlock_grant(mounts->landlock, tree, GRANT_WRITE_FILE))
		return fail_errno(err, "in Docker, add --security-opt systempaths=unconfined", "cannot mount %s", path);
	note_place(mounts, path, MOUNT_READ, NULL);
	return true;
}
