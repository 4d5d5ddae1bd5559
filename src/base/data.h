/* The .yaml and .txt files under data/, compiled in by tools/embed.py. */
#pragma once

#include "base/span.h"

struct data_file {
	const char *name; /* relative to data/, such as "tiers/git.yaml" */
	struct span content;
};

/* Sorted by name; a NULL name ends it. */
extern const struct data_file data_files[];

/* `ptr` is NULL if there is no such file. */
struct span data_get(const char *name);
/* Takes the next entry of a .txt list from *rest: a trimmed line that is neither empty nor a # comment. */
bool data_next_line(struct span *rest, struct span *line);
