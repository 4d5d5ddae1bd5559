/* Replaces secrets, and their usual encodings, with as many asterisks in a stream of bytes. */
#pragma once

#include "base/buf.h"

struct mask;

/* Copies the values into locked memory. NULL if that fails. */
struct mask *mask_new(const struct span *values, size_t count);
/* Accepts NULL. */
void mask_free(struct mask *mask);

/* The length of the longest text that it replaces. */
size_t mask_reach(const struct mask *mask);

/* Where one stream stands. Starts as { 0 }. */
struct masking {
	struct buf held;
	size_t covered; /* how many of the held bytes belong to a secret that began before them */
	struct buf out;
};

/*
 * Returns what may be passed on, which holds as long as `piece` does, until the next call. A tail that may begin a
 * secret is held back unless `last`. How a stream is cut into pieces never changes the result.
 */
struct span mask_feed(const struct mask *mask, struct masking *masking, struct span piece, bool last);
void masking_free(struct masking *masking);
