/* What each GitHub credential tier may be used for. */
#pragma once

#include "policy/policy.h"

/* What must be read from the body before a request that its head allows may go out. */
enum github_body {
	GITHUB_BODY_ANY,
	GITHUB_BODY_GRAPHQL,
	GITHUB_BODY_PUSH,
	GITHUB_BODY_LFS_BATCH,
};

struct github_decision {
	enum verdict verdict;
	enum github_body body;
	char reason[384];
	char fix[384];
};

/* The hosts that get the token; NULL ends the list. */
extern const char *const github_hosts[];

/* Judges a request with the token by its head. `target` has its query. */
void policy_decide_github(const struct policy *policy, const char *host, struct span method, struct span target,
			  struct github_decision *decision);
