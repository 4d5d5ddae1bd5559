/* A run's credentials: GitHub's tier, the role's secrets and the agent's key. */
#pragma once

#include "base/secret.h"
#include "cli/agent.h"
#include "plan/plan.h"
#include "vault/vault.h"

struct credential {
	struct grant grant;
	bool github;          /* GitHub's token, held to policy->creds; one entry for each of GitHub's hosts */
	bool rotates;         /* from a command: vault_fetch it again after a 401 */
	bool missing;         /* found nowhere, which stops a launch */
	const char *source;   /* where its value is from, in words */
	struct secret *value; /* NULL unless fetched */
};

/* Starts as { 0 }. */
struct credentials {
	LIST(struct credential) granted;
	struct agent agent;
};

/*
 * Finds each credential, allows its host, defaults policy->repos, and adds to the plan the placeholders, git's
 * helper and the agent's files. `command` (argv[0], or NULL) names the default agent.
 * With `fetch` it reads the values.
 */
MUST_USE bool credentials_resolve(struct credentials *credentials, struct policy *policy, struct plan *plan,
				  const char *command, bool fetch, struct error *err);
/* vault_locate, and in *stored the host that a value in the store was recorded for, if any. */
MUST_USE bool credentials_locate(const struct caller *caller, const char *name, enum vault_source *source,
				 struct grant *stored, struct error *err);
/* Wipes the values. */
void credentials_free(struct credentials *credentials);
