/* From a policy to all that a run would get. `run`, `explain` and `why` share it, so they cannot disagree. */
#pragma once

#include "cli/credentials.h"
#include "cli/environment.h"
#include "plan/plan.h"

struct setup {
	struct caller *caller;
	struct policy *policy;
	const char *work;           /* --work, or NULL */
	const char *audit_path;     /* --audit, or NULL */
	const char *const *command; /* may be empty */
	bool launching;             /* fetch secrets and make the CA; else use names alone */

	struct plan plan;
	struct credentials credentials;
	struct environment environment;
};

/* Makes the policy final: adds the agent's preset, and the hosts that only the host can tell. */
MUST_USE bool setup_begin(struct setup *setup, struct error *err);
/* Completes the last three. */
MUST_USE bool setup_finish(struct setup *setup, struct error *err);
void setup_free(struct setup *setup);
