/*
 * Folders are watched with F_NOTIFY. With inotify a user could have only 128 sandboxes, and each would take
 * milliseconds to close it. The signal is SIGURG, which does no harm should it ever be unblocked.
 */
#include "plan/watch.h"

#include "base/file.h"
#include "plan/draft.h"
#include "plan/mask.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOST_HINT "start the run again"

enum {
	RETRIES_MAX = 100,
	RETRY_US = 20000,
};

struct cover {
	const struct mount *mount;
	uint64_t identity; /* of the file that it lies on; 0 if there is none */
	uint64_t first_identity;
	bool is_link;
};

struct folder {
	const char *path;
	int fd;
};

struct watch {
	struct plan *plan;
	struct guard_hooks hooks;
	LIST(struct cover) covers;
	LIST(struct folder) folders;
	bool incomplete;         /* a folder is missing, and one above it is watched instead */
	struct table covered;    /* host paths */
	struct folder worktrees; /* git's entries for them; no path unless the command can write there */
	uint32_t retries;        /* left, while one of those is half made */
	int signals;
	struct event *event;
};

/* An inode's number is used again at once, so its time of birth counts too. */
static void identify(const struct watch *watch, struct cover *cover)
{
	struct statx status = { 0 };
	const bool exists = statx(AT_FDCWD, cover->mount->covered, AT_SYMLINK_NOFOLLOW,
				  STATX_TYPE | STATX_INO | STATX_BTIME, &status) == 0;
	router_check(&watch->plan->draft->router, exists, cover->mount->covered);
	const uint64_t born_ns = (uint64_t)status.stx_btime.tv_sec * 1000000000 + status.stx_btime.tv_nsec;
	cover->identity = exists ? (status.stx_ino * 0x9e3779b97f4a7c15U) ^ born_ns : 0;
	cover->is_link = S_ISLNK(status.stx_mode);
}

static void add_cover(struct watch *watch, const struct mount *mount)
{
	struct arena *const arena = watch->plan->draft->arena;
	struct cover cover = { .mount = mount };
	identify(watch, &cover);
	cover.first_identity = cover.identity;
	*LIST_PUSH(arena, &watch->covers) = cover;
	table_put(arena, &watch->covered, span_of(mount->covered), watch);
}

bool watch_new(struct plan *plan, struct watch **out, struct error *err)
{
	struct arena *const arena = plan->draft->arena;
	struct watch *const watch = arena_alloc(arena, sizeof(*watch));
	struct table known = { 0 };
	const struct repo *const repo = &plan->draft->repo;
	*watch = (struct watch){ .plan = plan, .signals = -1, .worktrees.fd = -1 };
	if (repo->gitdir && repo_is_writable(plan, repo->common))
		watch->worktrees.path = path_join(arena, repo->common, "worktrees");
	for (size_t i = 0; i < plan->mounts.count; i++) {
		const struct mount *const mount = &plan->mounts.items[i];
		if (!mount->covered)
			continue;
		add_cover(watch, mount);
		const char *const folder = path_parent(arena, mount->covered);
		if (!table_get(&known, span_of(folder)))
			*LIST_PUSH(arena, &watch->folders) = (struct folder){ folder, -1 };
		table_put(arena, &known, span_of(folder), watch);
	}
	*out = watch;
	return router_is_sound(&plan->draft->router, err);
}

static bool notify(int folder)
{
	return fcntl(folder, F_SETSIG, SIGURG) == 0 && fcntl(folder, F_NOTIFY, DN_CREATE | DN_MULTISHOT) == 0;
}

static bool watch_folders(struct watch *watch, struct error *err)
{
	AUTO_ARENA struct arena scratch = { 0 };
	watch->incomplete = false;
	for (size_t i = 0; i < watch->folders.count; i++) {
		struct folder *const folder = &watch->folders.items[i];
		const char *path = folder->path;
		fd_close(&folder->fd);
		while ((folder->fd = file_open_nolinks(AT_FDCWD, path, O_RDONLY | O_DIRECTORY)) < 0 &&
		       (route_absent(errno) || errno == EACCES) && path[1]) {
			watch->incomplete = true;
			path = path_parent(&scratch, path);
		}
		if (folder->fd < 0 || !notify(folder->fd))
			return fail_errno(err, errno == EINVAL ? "set the sysctl fs.dir-notify-enable to 1" : NULL,
					  "cannot watch %s", path);
	}
	return true;
}

static bool cover_again(const struct watch *watch, const struct cover *cover, struct error *err)
{
	AUTO_BUF struct buf text = { 0 };
	AUTO_BUF struct buf masked = { 0 };
	struct mount mount = *cover->mount;
	mount.source = mount.path;
	mount.optional = true;
	if (mount.kind != MOUNT_HIDE && mount.kind != MOUNT_TEXT && (cover->is_link || mount.kind == MOUNT_LINK))
		mount.kind = cover->is_link ? MOUNT_LINK : MOUNT_READ;
	if (mount.mask && !cover->is_link) {
		const bool read = file_read_nolinks(AT_FDCWD, mount.covered, MASKED_FILE_MAX, &text, err);
		if (!read || mount.mask(buf_span(&text), &masked) || mount.kind != MOUNT_READ)
			mount.kind = read ? MOUNT_TEXT : MOUNT_HIDE;
		mount.text = buf_span(&masked);
	}
	if (watch->hooks.cover(watch->hooks.context, &mount, err))
		return true;
	error_hint(err, LOST_HINT);
	return error_context(err, "%s was replaced and has lost its cover", mount.covered);
}

/* Sets *moved if a folder may have been replaced. */
static bool check_covers(struct watch *watch, bool *moved, struct error *err)
{
	for (size_t i = 0; i < watch->covers.count; i++) {
		struct cover *const cover = &watch->covers.items[i];
		const uint64_t before = cover->identity;
		identify(watch, cover);
		if (cover->identity == before || cover->identity == 0)
			continue;
		*moved |= cover->mount->pin;
		if (!cover_again(watch, cover, err))
			return false;
	}
	return true;
}

static bool cover_worktree(struct watch *watch, const char *entry, struct error *err)
{
	struct arena *const arena = watch->plan->draft->arena;
	const struct mount *const shown = plan_decide(watch->plan, entry);
	struct mount *const mount = arena_alloc(arena, sizeof(*mount));
	const char *const path = arena_copy(arena, span_of(entry));
	*mount = (struct mount){ .kind = MOUNT_READ, .path = path, .covered = path };
	if (!shown || shown->kind != MOUNT_WRITE) {
		table_put(arena, &watch->covered, span_of(path), watch);
		return true;
	}
	add_cover(watch, mount);
	return cover_again(watch, &watch->covers.items[watch->covers.count - 1], err);
}

/* A worktree that the host adds during the run looks deleted from inside, so `git worktree prune` would drop it. */
static bool cover_new_worktrees(struct watch *watch, struct error *err)
{
	AUTO_ARENA struct arena scratch = { 0 };
	struct folder *const folder = &watch->worktrees;
	struct caller caller = *watch->plan->caller;
	struct router afresh = { .caller = &caller };
	struct children entries = { 0 };
	bool half_made = false;
	caller.arena = &scratch;
	fd_close(&folder->fd);
	folder->fd = file_open_nolinks(AT_FDCWD, folder->path, O_RDONLY | O_DIRECTORY);
	router_check(&afresh, folder->fd >= 0 && notify(folder->fd) && folder_read(&scratch, folder->fd, &entries),
		     folder->path);
	for (size_t i = 0; i < entries.count; i++) {
		const char *const entry = path_join(&scratch, folder->path, entries.items[i].name);
		if (table_get(&watch->covered, span_of(entry)))
			continue;
		/* git writes this file after the two that point at each other. */
		if (route_find(&afresh, entry, "commondir").error)
			half_made = true;
		else if (repo_is_worktree_elsewhere(watch->plan, &afresh, entry) && !cover_worktree(watch, entry, err))
			return false;
	}
	watch->retries = half_made ? watch->retries : 0;
	if (watch->retries > 0)
		event_add(watch->event, &(struct timeval){ .tv_usec = RETRY_US });
	else
		event_remove_timer(watch->event);
	return router_is_sound(&afresh, err);
}

static bool mend(struct watch *watch, struct error *err)
{
	bool moved = watch->incomplete;
	do {
		if (moved && !watch_folders(watch, err))
			return false;
		moved = false;
		if (!check_covers(watch, &moved, err))
			return false;
	} while (moved);
	if (watch->worktrees.path && !cover_new_worktrees(watch, err))
		return false;
	git_setup_follow(watch->plan, watch->hooks.run_folder(watch->hooks.context));
	return router_is_sound(&watch->plan->draft->router, err);
}

static void on_signal(evutil_socket_t fd, short what, void *context)
{
	struct watch *const watch = context;
	struct signalfd_siginfo ignored;
	struct error err;
	watch->retries = what & EV_READ ? RETRIES_MAX : watch->retries - 1;
	if ((read(fd, &ignored, sizeof(ignored)) < 0 && errno != EAGAIN &&
	     !fail_errno(&err, LOST_HINT, "cannot watch files")) ||
	    !mend(watch, &err)) {
		event_del(watch->event);
		watch->hooks.abort(watch->hooks.context, &err);
	}
}

bool watch_start(struct watch *watch, struct event_base *base, const struct guard_hooks *hooks, struct error *err)
{
	sigset_t urgent;
	sigemptyset(&urgent);
	sigaddset(&urgent, SIGURG);
	watch->hooks = *hooks;
	if (sigprocmask(SIG_BLOCK, &urgent, NULL) == 0)
		watch->signals = signalfd(-1, &urgent, SFD_NONBLOCK | SFD_CLOEXEC);
	watch->event =
		watch->signals < 0 ? NULL : event_new(base, watch->signals, EV_READ | EV_PERSIST, on_signal, watch);
	if (!watch->event || event_add(watch->event, NULL) < 0)
		return fail_errno(err, NULL, "cannot watch files");
	/* For what was replaced before the folders were watched, and for the hook of LFS. */
	event_active(watch->event, EV_READ, 0);
	return watch_folders(watch, err);
}

void watch_report(struct watch *watch)
{
	struct plan *const plan = watch->plan;
	for (size_t i = 0; i < watch->covers.count; i++) {
		struct cover *const cover = &watch->covers.items[i];
		if (cover->first_identity == 0 || !repo_is_writable(plan, cover->mount->covered))
			continue;
		identify(watch, cover);
		if (cover->identity != cover->first_identity)
			*LIST_PUSH(plan->draft->arena, &plan->findings) = (struct audit_event){
				.kind = AUDIT_FILE,
				.subject = cover->mount->covered,
				.reason = "was replaced or removed during the run",
				.fix = "unless you did that, read it before you use this folder outside",
			};
	}
}

void watch_free(struct watch *watch)
{
	if (!watch)
		return;
	if (watch->event)
		event_free(watch->event);
	fd_close(&watch->signals);
	fd_close(&watch->worktrees.fd);
	for (size_t i = 0; i < watch->folders.count; i++)
		fd_close(&watch->folders.items[i].fd);
}
