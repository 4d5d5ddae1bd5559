/* What a known agent needs to start, from its preset under data/agents. */
#pragma once

#include "plan/plan.h"
#include "policy/document.h"

/* Starts as { 0 }, which is no agent. */
struct agent {
	const char *name;
	struct origin origin;
	struct node preset;
	const char *key; /* the name of the API key that it has, or NULL */
	const char *url; /* the base URL that its variable gives, or NULL */
};

/* Adds the preset of policy->agent, or else of `command`: hosts, grants for its key, variables and the user's files. */
MUST_USE bool agent_apply(struct agent *agent, struct policy *policy, struct plan *plan, const char *command,
			  struct error *err);
/*
 * Has ambit-seed add the preset's settings to the files in a private home. It only warns of a failure: what one run
 * leaves in its home must not stop the next.
 */
void agent_seed(const struct agent *agent, const struct plan *plan, int home);
