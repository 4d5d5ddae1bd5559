/* Reads the names in git's index, so that no git has to run in a repository that a sandbox can write. */
#pragma once

#include "base/table.h"

#include <stdio.h>

/*
 * For each name in the index that is a key of `wanted`, sets the bool that its value points to. The names are
 * sorted, so it stops once past `last`, the greatest key; it stops at a flaw too. `id_size` is 20, or 32 for SHA-256.
 */
void git_index_mark(FILE *index, size_t id_size, const struct table *wanted, const char *last);
