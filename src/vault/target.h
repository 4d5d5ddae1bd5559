/* The file that a migration rewrites. It may lie where a sandbox writes, and someone may be editing it. */
#pragma once

#include "base/buf.h"
#include "base/caller.h"

struct target {
	const char *path; /* resolved */
	const char *draft;
	int folder;
	int file;
	struct buf text;
};

// clang-format off
#define TARGET_CLOSED { .folder = -1, .file = -1 }
// clang-format on
/* Reads it. Follows a link that a sandbox could have planted only within the place that the sandbox could write. */
MUST_USE bool target_open(struct target *target, const struct caller *caller, const char *path, struct error *err);
void target_close(struct target *target);

/* Removes the copy that a killed target_replace may have left beside the file. */
MUST_USE bool target_sweep(const struct target *target, struct error *err);
/* Whether the file can be replaced with no other name of it left behind. */
MUST_USE bool target_check_links(const struct target *target, struct error *err);
/* Replaces the content in one step, keeping mode, owner and attributes. Fails if the file changed since it was read. */
MUST_USE bool target_replace(const struct target *target, struct span text, struct error *err);
