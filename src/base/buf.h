/* A growing byte buffer. Starts as { 0 }. It wipes what it lets go of, so it may hold a secret in passing. */
#pragma once

#include "base/error.h"
#include "base/span.h"

#include <stdarg.h>

struct buf {
	char *ptr; /* NUL-terminated unless NULL */
	size_t len;
	size_t capacity;
};

void buf_free(struct buf *buf);
#define AUTO_BUF __attribute__((cleanup(buf_free)))

/* Never NULL. Both hold until the buffer next changes. */
const char *buf_text(const struct buf *buf);
struct span buf_span(const struct buf *buf);

/* Room for `size` more bytes. Fill some, then call buf_resize. */
char *buf_reserve(struct buf *buf, size_t size) __attribute__((returns_nonnull));
/* Shortens the content, or extends it over reserved bytes. */
void buf_resize(struct buf *buf, size_t len);

void buf_add(struct buf *buf, struct span text);
void buf_add_char(struct buf *buf, char c);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF(2, 3);
void buf_vprintf(struct buf *buf, const char *format, va_list arguments) PRINTF(2, 0);

/* Decodes %XX; a % that two hexadecimal digits do not follow stays as it is. */
void buf_add_percent_decoded(struct buf *buf, struct span text);
/* With padding (RFC 4648). */
void buf_add_base64(struct buf *buf, struct span bytes);

/* For a terminal: control characters, direction marks and bytes that are not UTF-8 become \xNN. */
void buf_add_printable(struct buf *buf, struct span text);
/* A quoted JSON string, as safe to print. A byte that is not UTF-8 becomes U+FFFD. */
void buf_add_json(struct buf *buf, struct span text);
/* One word for a POSIX shell, quoted if it needs to be. */
void buf_add_shell(struct buf *buf, struct span text);
