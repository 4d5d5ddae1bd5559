/* YAML as a small tree, with limits. No aliases: a role has no use for them, and they multiply its size. */
#pragma once

#include "base/mem.h"

enum {
	DOCUMENT_DEPTH_MAX = 16,
};

enum node_kind {
	NODE_EMPTY, /* no value, or null */
	NODE_TEXT,
	NODE_LIST,
	NODE_MAP,
};

struct node {
	enum node_kind kind;
	uint32_t line;
	bool wrapped;     /* text over several lines */
	struct span key;  /* in a map */
	struct span text; /* a NUL follows it, and it holds none */
	struct node *items;
	size_t count;
};

/* Errors begin with "source:line". */
MUST_USE bool document_parse(struct arena *arena, const char *source, struct span text, struct node *root,
			     struct error *err);
/* The value of a key in a map, or NULL. */
const struct node *node_get(const struct node *map, const char *key);
/* How many lines the first `key: value` of `text` takes up; 0 if it is not valid YAML. */
uint32_t document_first_extent(struct span text);
