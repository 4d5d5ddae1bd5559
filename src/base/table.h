/* A hash table from bytes to a pointer. Starts as { 0 }, grows in an arena and never shrinks. */
#pragma once

#include "base/mem.h"

struct table {
	struct table_slot *slots;
	size_t capacity;
	size_t count;
};

/* NULL if absent. */
void *table_get(const struct table *table, struct span key);
/* Adds or replaces. Borrows `key`, which must outlive the table. */
void table_put(struct arena *arena, struct table *table, struct span key, void *value);
