#include "sandbox/root.h"

#include "base/file.h"
#include "sandbox/mounts.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Read-only, or root could change the modes of the host's nodes. Writing to a device is not affected. */
#define DEVICE(name)                                                                                                   \
	{                                                                                                              \
		.kind = MOUNT_READ, .path = "/dev/" name, .source = "/dev/" name                                       \
	}
#define LINK(name, target)                                                                                             \
	{                                                                                                              \
		.kind = MOUNT_LINK, .path = "/dev/" name, .source = (target)                                           \
	}

static const struct mount devices[] = {
	DEVICE("null"),
	DEVICE("zero"),
	DEVICE("full"),
	DEVICE("random"),
	DEVICE("urandom"),
	DEVICE("tty"),
	LINK("fd", "/proc/self/fd"),
	LINK("stdin", "/proc/self/fd/0"),
	LINK("stdout", "/proc/self/fd/1"),
	LINK("stderr", "/proc/self/fd/2"),
	LINK("ptmx", "pts/ptmx"),
	{ .kind = MOUNT_SCRATCH, .path = "/dev/shm" },
};

static bool add_devices(struct mounts *mounts, struct error *err)
{
	for (size_t i = 0; i < COUNT(devices); i++)
		if (!mounts_apply(mounts, &devices[i], err))
			return false;
	AUTO_FD int folder = file_open_nolinks(mounts->root, "dev", O_PATH);
	if (folder < 0 || !landlock_grant(mounts->landlock, folder, GRANT_WRITE_FILE))
		return fail_errno(err, NULL, "cannot set up /dev");
	return mounts_add_instance(mounts, "devpts", (const char *const[]){ "ptmxmode", "0666" }, "/dev/pts", err);
}

/* The kernel lets the owner of its files in /proc change settings and modes with no capability, and root owns them. */
static bool guard_proc(struct mounts *mounts, struct error *err)
{
	struct dirent **entries = NULL;
	const int count = scandir("/proc", &entries, NULL, NULL);
	bool guarded = count >= 0 || fail_errno(err, NULL, "cannot read /proc");
	for (int i = 0; i < count; i++) {
		AUTO_FREE struct dirent *entry = entries[i];
		struct stat status = { 0 };
		if (!guarded || entry->d_type == DT_LNK || entry->d_name[0] == '.' || char_is_digit(entry->d_name[0]))
			continue;
		const char *const path = arena_printf(mounts->arena, "/proc/%s", entry->d_name);
		guarded = stat(path, &status) == 0 || fail_errno(err, NULL, "cannot look at %s", path);
		const char *const source = (status.st_mode & S_IROTH) || S_ISDIR(status.st_mode) ? path : "/dev/null";
		guarded = guarded &&
			  mounts_apply(mounts, &(struct mount){ .kind = MOUNT_READ, .path = path, .source = source },
				       err);
	}
	free(entries);
	return guarded;
}

static bool enter_root(const struct mounts *mounts, struct error *err)
{
	/* The old root ends up on top of the new one, from where it can be taken off. */
	if (fchdir(mounts->root) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0)
		return fail_errno(err, "ambit cannot start in a chroot or from an initial RAM disk",
				  "cannot change the root");
	return true;
}

static bool add_rules(struct mounts *mounts, const struct sandbox_contents *contents, struct error *err)
{
	for (size_t i = 0; i < contents->mount_count; i++) {
		const struct mount *const rule = &contents->mounts[i];
		if (!path_within(rule->path, PLAN_RUN_FOLDER) && !mounts_apply(mounts, rule, err))
			return false;
	}
	return true;
}

/* The folder is read-only inside, so a text in it needs no mount of its own. */
static bool add_run_folder(struct mounts *mounts, const struct sandbox_contents *contents, int shared[2],
			   struct error *err)
{
	const int folder = shared[0] = mounts_add_folder(mounts, PLAN_RUN_FOLDER);
	AUTO_FD int role = folder < 0 ? -1 : mounts_make_file(folder, "role.txt", 0644, contents->card);
	shared[1] = role < 0 ? -1 : mounts_make_file(folder, "refusals.txt", 0644, SPAN(""));
	if (shared[1] < 0)
		return fail_errno(err, "grant folders below /run, not /run itself", "cannot make " PLAN_RUN_FOLDER);
	for (size_t i = 0; i < contents->mount_count; i++) {
		const struct mount *const rule = &contents->mounts[i];
		if (!path_within(rule->path, PLAN_RUN_FOLDER))
			continue;
		if (rule->kind == MOUNT_TEXT) {
			AUTO_FD int file = mounts_make_file(folder, path_leaf(rule->path), 0644, rule->text);
			if (file < 0)
				return fail_errno(err, NULL, "cannot make %s", rule->path);
		} else if (!mounts_apply(mounts, rule, err)) {
			return false;
		}
	}
	return true;
}

bool root_begin(struct mounts *mounts, struct error *err)
{
	return mounts_open_stage(mounts, err) && mounts_make_root(mounts, err) &&
	       mounts_add_instance(mounts, "proc", NULL, "/proc", err);
}

bool root_finish(struct mounts *mounts, uid_t uid, const struct sandbox_contents *contents, int shared[2],
		 struct error *err)
{
	if (!add_devices(mounts, err) || !add_rules(mounts, contents, err) ||
	    !add_run_folder(mounts, contents, shared, err) || !enter_root(mounts, err))
		return false;
	fd_close(&mounts->stage);
	/* Whether the caller is the real root shows in who owns the kernel's files. */
	struct stat status;
	if (stat("/proc/sys/kernel", &status) < 0)
		return fail_errno(err, NULL, "cannot read /proc");
	if (status.st_uid == uid && !guard_proc(mounts, err))
		return false;
	fd_close(&mounts->root);
	return chdir(contents->cwd) == 0 || fail_errno(err, NULL, "cannot enter %s in the sandbox", contents->cwd);
}

bool root_cover(const struct mount *rule, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct landlock unused = { .ruleset = -1 };
	struct mounts mounts = { .arena = &arena, .landlock = &unused, .root = open("/", O_PATH | O_CLOEXEC) };
	umask(0);
	return mounts_open_stage(&mounts, err) && mounts_apply(&mounts, rule, err) &&
	       ((fchdir(mounts.stage) == 0 && umount2(".", MNT_DETACH) == 0) ||
		fail_errno(err, NULL, "cannot finish covering %s", rule->path));
}

bool root_shows_device(const char *path)
{
	for (size_t i = 0; i < COUNT(devices); i++)
		if (devices[i].kind == MOUNT_READ && strcmp(devices[i].path, path) == 0)
			return true;
	return false;
}
