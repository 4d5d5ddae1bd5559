/* Reads the names in git's index, so that no git has to run in a repository that a sandbox can write. */
#pragma once

#include "base/table.h"

#include <stdio.h>

enum {
	GIT_ID_SIZE_MAX = 32,
};

struct git_entry {
	bool tracked;
	uint8_t id[GIT_ID_SIZE_MAX]; /* of the content; zeros follow a shorter one */
};

/*
 * For each name in the index that is a key of `wanted`, fills the git_entry that its value points to. The names are
 * sorted, so it stops once past `last`, the greatest key; it stops at a flaw too. `id_size` is 20, or 32 for SHA-256.
 */
void git_index_mark(FILE *index, size_t id_size, const struct table *wanted, const char *last);
