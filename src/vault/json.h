/*
 * Walks JSON as editors save it, with comments, trailing commas and a byte order mark. Pure.
 * A JSON library would not do: replacing one value and no other byte needs each string's place in the text.
 */
#pragma once

#include "base/buf.h"

enum {
	JSON_DEPTH_MAX = 100,
};

/* A member or an element on the way to a string. */
struct json_step {
	struct span key;   /* as written; `ptr` is NULL in an array */
	const char *start; /* where its value starts, which tells it from every other */
};

struct json_string {
	const struct json_step *path;
	size_t depth;
	struct span text; /* as written, without the quotes */
	uint32_t line;
};

struct json_visitor {
	void (*visit)(void *context, const struct json_string *string);
	void *context;
};

/* Visits each string that is a value. Returns NULL, or what is malformed and in *line where. */
const char *json_walk(struct span text, struct json_visitor visitor, uint32_t *line);
/* Appends a visited string without its escapes. One that stands for no printable ASCII becomes DEL. */
void json_unescape(struct span text, struct buf *out);
