/* Finds where a host path leads, and through which links. */
#pragma once

#include "base/buf.h"
#include "base/caller.h"
#include "base/table.h"

/* Remembers each step, so that paths with a common start cost one system call for each new part. */
struct router {
	struct caller *caller;
	struct table steps;
	/* If set, it stands in for the host's file system: a link's target, or NULL. */
	const char *(*read_link)(const void *context, const char *path);
	const void *context;
	bool failed;        /* a look-up went wrong, so nothing that rests on this router may be believed */
	struct error error; /* the first failure */
};

struct link {
	const char *path;
	const char *target;
};

struct route {
	const char *path; /* absolute, clean and free of links, even if it does not exist */
	int error;        /* 0 if it exists, else errno */
	LIST(struct link) links;
};

void router_fail(struct router *router, const struct error *err);
/* False, with its first failure, if it has failed. */
MUST_USE bool router_is_sound(const struct router *router, struct error *err);
/* Yields `worked`. If not, and errno does not just say that nothing usable is at `path`, the router has failed. */
bool router_check(struct router *router, bool worked, const char *path);
/* Appends a regular file of up to `limit` bytes. `path` holds no link. Sets errno: 0 if it is too large or irregular.
 */
MUST_USE bool router_read(struct router *router, const char *path, size_t limit, struct buf *out);

/* `path` is absolute, or relative to the absolute `base`. */
struct route route_find(struct router *router, const char *base, const char *path);
/* The first link on the way that a sandbox can have planted, or NULL. */
const char *route_planted(struct router *router, const struct route *route);
/* Whether `code` only says that nothing is there. */
bool route_absent(int code);

const char *path_join(struct arena *arena, const char *folder, const char *name);

struct child {
	const char *name;
	uint8_t type; /* DT_DIR and the like, never DT_UNKNOWN */
};

struct children {
	struct child *items;
	size_t count;
};

/* Appends the entries of an open folder, without "." and "..". Sets errno. */
MUST_USE bool folder_read(struct arena *arena, int folder, struct children *out);
/* The same by a path that holds no link. A missing folder is empty. One that is closed fails the router, since a
 * command could open it again from inside. */
struct children router_list(struct router *router, const char *path);
/* The type of the entry `name`, or DT_UNKNOWN if there is none. */
uint8_t children_type(const struct children *children, const char *name);
