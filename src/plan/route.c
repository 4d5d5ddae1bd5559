#include "plan/route.h"

#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	LINKS_MAX = 40,
};

struct step {
	const char *target; /* NULL unless it is a link */
	int error;
};

const char *path_join(struct arena *arena, const char *folder, const char *name)
{
	char *const path = arena_alloc(arena, strlen(folder) + strlen(name) + 2);
	char *const slash = folder[1] ? stpcpy(path, folder) : path;
	*slash = '/';
	stpcpy(slash + 1, name);
	return path;
}

bool route_absent(int code)
{
	return code == ENOENT || code == ENOTDIR || code == ELOOP;
}

void router_fail(struct router *router, const struct error *err)
{
	if (!router->failed)
		router->error = *err;
	router->failed = true;
}

bool router_is_sound(const struct router *router, struct error *err)
{
	if (router->failed)
		*err = router->error;
	return !router->failed;
}

bool router_check(struct router *router, bool worked, const char *path)
{
	const int code = errno;
	if (!worked && !router->failed && code != 0 && !errno_is_absence(code)) {
		router->failed = true;
		error_set(&router->error, code, NULL, "cannot look at %s", path);
	}
	errno = code;
	return worked;
}

bool router_read(struct router *router, const char *path, size_t limit, struct buf *out)
{
	struct error err;
	if (file_read_nolinks(AT_FDCWD, path, limit, out, &err))
		return true;
	/* ENXIO is what opening a socket gives. */
	errno = err.code == ENXIO ? 0 : err.code;
	return router_check(router, false, path);
}

static const struct step *step_at(struct router *router, const char *path)
{
	struct arena *const arena = router->caller->arena;
	struct step *step = table_get(&router->steps, span_of(path));
	if (step)
		return step;
	step = arena_alloc(arena, sizeof(*step));
	table_put(arena, &router->steps, span_of(path), step);
	if (router->read_link) {
		step->target = router->read_link(router->context, path);
		return step;
	}
	char target[PATH_MAX];
	const ssize_t len = readlink(path, target, sizeof(target));
	step->error = router_check(router, len > 0 || errno == EINVAL, path) ? 0 : errno;
	step->target = len > 0 ? arena_copy(arena, span_make(target, (size_t)len)) : NULL;
	return step;
}

struct route route_find(struct router *router, const char *base, const char *path)
{
	struct arena *const arena = router->caller->arena;
	struct route route = { .path = "/" };
	for (struct span rest = span_of(path[0] == '/' ? path : path_join(arena, base, path)); rest.len > 0;) {
		const struct span part = span_cut(&rest, '/');
		if (part.len == 0 || span_is(part, "."))
			continue;
		if (span_is(part, "..")) {
			route.path = path_parent(arena, route.path);
			continue;
		}
		const char *const next = path_join(arena, route.path, arena_copy(arena, part));
		const struct step *const step = route.error ? NULL : step_at(router, next);
		if (step && step->target && route.links.count < LINKS_MAX) {
			*LIST_PUSH(arena, &route.links) = (struct link){ next, step->target };
			route.path = step->target[0] == '/' ? "/" : route.path;
			rest = span_of(arena_printf(arena, "%s/%.*s", step->target, SPAN_ARG(rest)));
			continue;
		}
		if (step)
			route.error = step->target ? ELOOP : step->error;
		route.path = next;
		if (strlen(next) >= PATH_MAX)
			break;
	}
	return route;
}

const char *route_planted(struct router *router, const struct route *route)
{
	for (size_t i = 0; i < route->links.count; i++) {
		const char *const folder = path_parent(router->caller->arena, route->links.items[i].path);
		/* No sandbox is ever given "/" to write. */
		if (folder[1] && !caller_trusts(router->caller, folder))
			return route->links.items[i].path;
	}
	return NULL;
}

static uint8_t type_of(int folder, const struct dirent64 *entry)
{
	struct stat status;
	if (entry->d_type != DT_UNKNOWN)
		return entry->d_type;
	return (uint8_t)(fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 ? IFTODT(status.st_mode)
											   : DT_REG);
}

bool folder_read(struct arena *arena, int folder, struct children *out)
{
	_Alignas(struct dirent64) char block[8192];
	for (;;) {
		const ssize_t len = getdents64(folder, block, sizeof(block));
		if (len <= 0)
			return len == 0;
		const char *const kept = arena_copy(arena, span_make(block, (size_t)len));
		for (ssize_t at = 0; at < len;) {
			const struct dirent64 *const entry = (const void *)(block + at);
			const char *const name = kept + at + offsetof(struct dirent64, d_name);
			if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
				*LIST_PUSH(arena, out) = (struct child){ name, type_of(folder, entry) };
			at += entry->d_reclen;
		}
	}
}

struct children router_list(struct router *router, const char *path)
{
	AUTO_FD int folder = file_open_nolinks(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
	struct children children = { 0 };
	struct error err;
	if (folder < 0 ? !route_absent(errno) : !folder_read(router->caller->arena, folder, &children)) {
		error_set(&err, errno, errno == EACCES ? "make it readable with chmod u+rx" : NULL, "cannot list %s",
			  path);
		router_fail(router, &err);
	}
	return children;
}

uint8_t children_type(const struct children *children, const char *name)
{
	for (size_t i = 0; i < children->count; i++)
		if (strcmp(children->items[i].name, name) == 0)
			return children->items[i].type;
	return DT_UNKNOWN;
}
