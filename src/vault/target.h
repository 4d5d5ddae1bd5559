/* The file that a migration rewrites. It may lie where a sandbox writes, and someone may be editing it. */
#pragma once

#include "base/buf.h"
#include "base/caller.h"

#include <sys/stat.h>

struct target {
	const char *path; /* resolved */
	const char *draft;
	int folder;
	int file;
	struct stat status;
	struct buf text;
};

// clang-format off
#define TARGET_CLOSED { .folder = -1, .file = -1 }
// clang-format on
/* Reads it. Follows a link that a sandbox could have planted only within the place that the sandbox could write. */
MUST_USE bool target_open(struct target *target, const struct caller *caller, const char *path, struct error *err);
void target_close(struct target *target);

/* Finishes a target_replace that was killed, and removes its draft. May read the file anew. */
MUST_USE bool target_settle(struct target *target, struct error *err);
/* Replaces the content in one step, keeping mode, owner, attributes and links. Fails if it changed since it was read.
 */
MUST_USE bool target_replace(const struct target *target, struct span text, struct error *err);
