/* The second wall: whatever a descriptor or a mistaken mount might lead to, only what was granted can be opened. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* The first versions of Landlock with each thing that ambit uses. */
enum {
	LANDLOCK_ABI_FILES = 2,
	LANDLOCK_ABI_TRUNCATE = 3,
	LANDLOCK_ABI_SIGNALS = 6,
	LANDLOCK_ABI_SOCKETS = 9,
};

enum landlock_grant {
	GRANT_READ,
	GRANT_WRITE_FILE,   /* and read; for a file, or for all files in a folder */
	GRANT_WRITE_FOLDER, /* everything */
	GRANT_SOCKET,       /* connecting to a socket that the host made */
};

/* With `ruleset` -1, every call below does nothing. */
struct landlock {
	int ruleset;
	uint64_t handled;
};

/* This kernel's version; 0 if it has none; -1 with errno set if that cannot be told. */
int landlock_abi(void);
/* Leaves `ruleset` at -1 on a kernel before LANDLOCK_ABI_FILES. */
MUST_USE bool landlock_begin(struct landlock *landlock, struct error *err);
/* Sets errno. */
MUST_USE bool landlock_grant(const struct landlock *landlock, int fd, enum landlock_grant grant);
/* Adds the standard streams, each as it was opened, and enforces. Needs a capability or no_new_privs. */
MUST_USE bool landlock_enforce(struct landlock *landlock, struct error *err);
