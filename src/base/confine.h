/* Giving up privileges for good. */
#pragma once

#include "base/error.h"

#include <linux/filter.h>
#include <stdint.h>

/* Made at build time from data/seccomp/NAME.rules by tools/seccomp.c. A NULL name ends the list. */
struct confine_filter {
	const char *name;
	const struct sock_filter *code;
	uint16_t length;
};
extern const struct confine_filter confine_filters[];

/* Sets no_new_privs and loads the named filter, for this thread and all that it starts. */
MUST_USE bool confine_system_calls(const char *name, struct error *err);
