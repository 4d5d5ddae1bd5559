/* A secret's bytes: locked in memory, left out of dumps and of forked children, and wiped when freed. */
#pragma once

#include "base/error.h"
#include "base/span.h"

enum {
	SECRET_MAX = 32 * 1024,
};

struct secret;

/* Copies `value`; the caller wipes its own copy. */
MUST_USE bool secret_new(struct span value, struct secret **out, struct error *err);
/* The same for what is made from secrets, which may pass SECRET_MAX. */
MUST_USE bool secret_new_unlimited(struct span value, struct secret **out, struct error *err);
/* The only way to the bytes, so that one search finds every use. A NUL follows them. */
struct span secret_expose(const struct secret *secret);
/* Accepts NULL. */
void secret_free(struct secret *secret);
void secret_cleanup(struct secret **secret);
#define AUTO_SECRET __attribute__((cleanup(secret_cleanup)))
