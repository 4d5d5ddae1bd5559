/* The one error convention: a fallible function returns false and fills a struct error. */
#pragma once

#include <stdbool.h>

#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF(format_at, arguments_at) __attribute__((format(printf, format_at, arguments_at)))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Exit statuses that are ambit's own. */
enum {
	EXIT_TIMEOUT = 124,
	EXIT_AMBIT = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
};

struct error {
	char message[768]; /* what failed, and why */
	char hint[512];    /* what to do about it, or "" */
	int code;          /* the errno behind it, or 0 */
};

void error_set(struct error *err, int code, const char *hint, const char *format, ...) PRINTF(4, 5);

static inline bool error_false(void)
{
	return false;
}

/* Both fill *err and yield false; `hint` may be NULL. Macros, so that analysers see the false. */
#define fail(err, hint, ...) (error_set(err, 0, hint, __VA_ARGS__), error_false())
/* Appends the text of errno. The caller includes <errno.h>. */
#define fail_errno(err, hint, ...) (error_set(err, errno, hint, __VA_ARGS__), error_false())

/* Replaces the hint with a formatted one. Returns false. */
bool error_hint(struct error *err, const char *format, ...) PRINTF(2, 3);
/* Puts "CONTEXT: " before the message. Returns false. */
bool error_context(struct error *err, const char *format, ...) PRINTF(2, 3);

/* Writes "ambit: TEXT" as one line to stderr, with control characters escaped. */
void say(const char *format, ...) PRINTF(1, 2);
/* The same to stdout, without the prefix. */
void print_line(const char *format, ...) PRINTF(1, 2);
/* Says "message; hint". Returns EXIT_AMBIT. */
int error_report(const struct error *err);
