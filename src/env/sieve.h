/* Skips quickly over text in which none of a set of three-letter strings stands. It may stop too often, never too
 * seldom. */
#pragma once

#include "base/span.h"

#include <stdatomic.h>

enum {
	SIEVE_GROUPS = 21,
};

/*
 * The strings fall into groups. Bit (place * SIEVE_GROUPS + group) of letters[c] says that some string of the group
 * has c at that place. A sieve is static and filled on first use; threads that race to fill it set the same bits.
 */
struct sieve {
	atomic_bool filled;
	_Atomic uint64_t letters[256];
};

static inline void sieve_allow(struct sieve *sieve, size_t group, size_t place, char c)
{
	sieve->letters[(uint8_t)c] |= (uint64_t)1 << (place * SIEVE_GROUPS + group % SIEVE_GROUPS);
}

/* Where the next such string may begin, from `at` on; text.len if nowhere. */
static inline size_t sieve_next(struct sieve *sieve, struct span text, size_t at)
{
	uint64_t ruled_out = UINT64_MAX;
#pragma GCC unroll 4
	for (; at < text.len; at++) {
		ruled_out = ruled_out << SIEVE_GROUPS |
			    ~atomic_load_explicit(&sieve->letters[(uint8_t)text.ptr[at]], memory_order_relaxed);
		/* The top bit is in no group, and so always set. */
		if (ruled_out < UINT64_MAX << 2 * SIEVE_GROUPS)
			return at - 2;
	}
	return text.len;
}
