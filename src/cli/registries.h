/* The package registries that the caller's own npm and pip are set to use. */
#pragma once

#include "plan/plan.h"

/* Fills @npm and @pypi where the policy names them, and gives the clients inside the same setting. `plan` may be NULL.
 */
MUST_USE bool registries_resolve(const struct caller *caller, struct policy *policy, struct plan *plan,
				 struct error *err);
