/* Reads big-endian fields. A read past the end yields nothing and marks the cursor. */
#pragma once

#include "base/span.h"

struct cursor {
	struct span rest;
	bool broken;
};

static inline struct span cursor_take(struct cursor *cursor, size_t len)
{
	cursor->broken = cursor->broken || len > cursor->rest.len;
	const struct span taken = cursor->broken ? SPAN("") : span_head(cursor->rest, len);
	cursor->rest = cursor->broken ? SPAN("") : span_skip(cursor->rest, len);
	return taken;
}

static inline size_t cursor_number(struct cursor *cursor, size_t width)
{
	const struct span bytes = cursor_take(cursor, width);
	size_t number = 0;
	for (size_t i = 0; i < bytes.len; i++)
		number = number << 8 | (uint8_t)bytes.ptr[i];
	return number;
}

/* A length of `width` bytes, then that many bytes. */
static inline struct span cursor_vector(struct cursor *cursor, size_t width)
{
	return cursor_take(cursor, cursor_number(cursor, width));
}

static inline bool cursor_done(const struct cursor *cursor)
{
	return !cursor->broken && cursor->rest.len == 0;
}
