/* The command's environment, through libambit. */
#pragma once

#include "cli/credentials.h"

struct variable {
	const char *name;
	bool passed;
	bool revealed;
	bool secret;        /* withheld as a secret, not merely unlisted */
	bool listed;        /* on the reviewed list, and given by no other rule */
	const char *reason; /* the rule that passed or withheld it */
};

/* Starts as { 0 }. */
struct environment {
	const struct credentials *credentials; /* in, or NULL: no copy of their values may pass */

	const char *const *envp;
	LIST(struct variable) variables;
	struct ambit_result *result;
};

/* Without a `plan` it is for `ambit env`: proxy and CA variables pass too. Without `fetch`, reads no stored value. */
MUST_USE bool environment_build(struct environment *environment, const struct caller *caller,
				const struct policy *policy, const struct plan *plan, bool fetch, struct error *err);
/* Records the findings and what was revealed, whose values the log then borrows, to leave them out. */
MUST_USE bool environment_record(const struct environment *environment, struct audit *audit);
void environment_free(struct environment *environment);
