/* A run's credentials: GitHub's tier, the role's secrets and the agent's key. */
#pragma once

#include "base/secret.h"
#include "plan/plan.h"

struct credential {
	struct grant grant;
	bool github;          /* GitHub's token, held to policy->creds; one entry for each of GitHub's hosts */
	bool rotates;         /* from a command: vault_fetch it again after a 401 */
	const char *source;   /* where its value is from, in words */
	struct secret *value; /* NULL unless fetched */
};

/* Starts as { 0 }. */
struct credentials {
	LIST(struct credential) granted;
};

/*
 * Finds each credential, allows its host, defaults policy->repos, and adds to the plan the placeholders, git's
 * helper and the agent's files. With `fetch` it reads the values, and has the CA made and trusted inside.
 */
MUST_USE bool credentials_resolve(struct credentials *credentials, struct policy *policy, struct plan *plan, bool fetch,
				  struct error *err);
/* Gives the private home (guard_home) what the agent needs to start. */
MUST_USE bool credentials_seed_home(const struct credentials *credentials, const struct plan *plan, int home,
				    struct error *err);
/* Wipes the values. */
void credentials_free(struct credentials *credentials);
