/* Reads NAME=VALUE files (.env, .npmrc) as spans, so that one value can be replaced and no other byte. Pure. */
#pragma once

#include "base/span.h"

/* Starts as { .rest = the whole file }. */
struct dotenv {
	struct span rest;
	uint32_t lines_read;
};

struct dotenv_entry {
	struct span name;  /* without `export`; empty in a malformed line */
	struct span value; /* as written, inside its quotes and before any comment; all of a malformed line */
	char quote;        /* ', ", ` or NUL */
	uint32_t line;
	const char *problem; /* NULL, or what is malformed */
};

/* Takes the next line that is not blank or a comment, in linear time; false at the end. A lone NAME has no value. */
bool dotenv_next(struct dotenv *file, struct dotenv_entry *entry);
/* Whether every reader takes the value as written: it has no expansion, escape or doubtful comment. */
bool dotenv_is_literal(const struct dotenv_entry *entry);
