/* Borrowed bytes with a length. Header-only and plain C17, so that libambit can use it too. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Not NUL-terminated. */
struct span {
	const char *ptr;
	size_t len;
};

// clang-format off
#define SPAN_INIT(literal) { "" literal, sizeof(literal) - 1 }
// clang-format on
#define SPAN(literal) ((struct span)SPAN_INIT(literal))
/* The two arguments of a "%.*s". */
#define SPAN_ARG(span) (int)(span).len, (span).ptr

static inline struct span span_make(const void *ptr, size_t len)
{
	return (struct span){ ptr, len };
}

/* NULL gives the empty span. */
static inline struct span span_of(const char *text)
{
	return text ? span_make(text, strlen(text)) : SPAN("");
}

/* The first `len` bytes, or all there are. */
static inline struct span span_head(struct span text, size_t len)
{
	return span_make(text.ptr, len < text.len ? len : text.len);
}

/* What follows the first `len` bytes. */
static inline struct span span_skip(struct span text, size_t len)
{
	return len == 0 ? text : len < text.len ? span_make(text.ptr + len, text.len - len) : SPAN("");
}

static inline char char_lower(char c)
{
	return (char)(c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c);
}

static inline bool char_is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static inline bool char_is_alnum(char c)
{
	return char_is_digit(c) || (char_lower(c) >= 'a' && char_lower(c) <= 'z');
}

static inline bool char_is_space(char c)
{
	return c == ' ' || (c >= '\t' && c <= '\r');
}

/* The value of a hexadecimal digit, or -1. */
static inline int char_hex(char c)
{
	c = char_lower(c);
	return char_is_digit(c) ? c - '0' : c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

static inline bool span_equal(struct span a, struct span b)
{
	return a.len == b.len && (a.len == 0 || memcmp(a.ptr, b.ptr, a.len) == 0);
}

/* Ignores ASCII letter case. */
static inline bool span_equal_fold(struct span a, struct span b)
{
	if (a.len != b.len)
		return false;
	for (size_t i = 0; i < a.len; i++)
		if (char_lower(a.ptr[i]) != char_lower(b.ptr[i]))
			return false;
	return true;
}

static inline bool span_is(struct span text, const char *word)
{
	return span_equal(text, span_of(word));
}

static inline bool span_starts(struct span text, struct span prefix)
{
	return span_equal(span_head(text, prefix.len), prefix);
}

static inline bool span_ends(struct span text, struct span suffix)
{
	return text.len >= suffix.len && span_equal(span_skip(text, text.len - suffix.len), suffix);
}

/* Drops `prefix` from *text if it is there. */
static inline bool span_eat(struct span *text, struct span prefix)
{
	if (!span_starts(*text, prefix))
		return false;
	*text = span_skip(*text, prefix.len);
	return true;
}

static inline struct span span_trim(struct span text)
{
	while (text.len > 0 && char_is_space(text.ptr[text.len - 1]))
		text.len--;
	while (text.len > 0 && char_is_space(text.ptr[0]))
		text = span_skip(text, 1);
	return text;
}

/* Takes from *rest what stands before the first `separator` (all of it, if there is none), and the separator. */
static inline struct span span_cut(struct span *rest, char separator)
{
	const char *const at = rest->len > 0 ? memchr(rest->ptr, separator, rest->len) : NULL;
	const struct span head = at ? span_head(*rest, (size_t)(at - rest->ptr)) : *rest;
	*rest = span_skip(*rest, head.len + 1);
	return head;
}

/* Plain decimal up to `most`. A leading zero is refused, since other parsers read it as octal. */
static inline bool span_to_number(struct span text, uint64_t most, uint64_t *out)
{
	uint64_t value = 0;
	if (text.len == 0 || text.len > 19 || (text.len > 1 && text.ptr[0] == '0'))
		return false;
	for (size_t i = 0; i < text.len; i++) {
		if (!char_is_digit(text.ptr[i]))
			return false;
		value = value * 10 + (uint64_t)(text.ptr[i] - '0');
	}
	if (value > most)
		return false;
	*out = value;
	return true;
}

/* FNV-1a. The same in every release: it names things on disk. */
static inline uint64_t span_hash(struct span text)
{
	uint64_t hash = 0xcbf29ce484222325U;
	for (size_t i = 0; i < text.len; i++)
		hash = (hash ^ (uint8_t)text.ptr[i]) * 0x100000001b3U;
	return hash;
}
