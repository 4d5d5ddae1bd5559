/* The filter's two indexes. They report a lack of memory, where those of base/ end the process. */
#pragma once

#include "base/span.h"

/* A set of borrowed spans that numbers them from 1. Starts as { 0 }. */
struct set {
	struct span *keys; /* keys[N - 1] has number N */
	uint32_t *numbers;
	size_t count;
	size_t room;
};

/* Makes room for `room` keys in all. */
bool set_reserve(struct set *set, size_t room);
/* The number of `key`, or 0. */
size_t set_find(const struct set *set, struct span key);
/* The number of `key`, which is added if it is new; 0 if memory ran out. */
size_t set_add(struct set *set, struct span key);
void set_free(struct set *set);

/* Secret values, to be looked for inside other values. Starts as { 0 }; free `set`. */
struct needles {
	struct set set;
	uint64_t lengths;   /* bit N - 1: one that counts inside other text has N bytes */
	uint64_t heads[64]; /* a filter on the first bytes of those */
};

bool needles_add(struct needles *needles, struct span secret);
/* Takes time in proportion to `text`, however many secrets there are. */
bool needles_found(const struct needles *needles, struct span text);
