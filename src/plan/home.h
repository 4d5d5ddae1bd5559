/* The private homes: homes/NAME/about and homes/NAME/files in the state. A sandbox sees only `files`. */
#pragma once

#include "base/caller.h"
#include "policy/policy.h"

#include <time.h>

struct home {
	const char *name;
	const char *role; /* of the run that made it; both safe to print */
	const char *work;
	time_t used;
	bool busy;
};

struct homes {
	struct home *items;
	size_t count;
};

/* Whether a user may give a home this name. */
MUST_USE bool home_check_name(const char *name, struct error *err);
/* One for each role and work folder. No name that a user gives can equal it. */
const char *home_default_name(struct arena *arena, const struct policy *policy, const char *work);
const char *home_files(struct arena *arena, const char *state, const char *name);

/* Makes the home if need be. It is in use until *lock is closed. The caller closes both descriptors, on failure too. */
MUST_USE bool home_open(const struct caller *caller, const struct home *home, int *lock, int *files, struct error *err);
/* Sorted by name. */
MUST_USE bool home_list(struct caller *caller, struct homes *out, struct error *err);
/* Refuses a home that is in use. */
MUST_USE bool home_remove(struct caller *caller, const char *name, struct error *err);
