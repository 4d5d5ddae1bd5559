/* What each GitHub credential tier may be used for. The routes and GraphQL names are under data/github. */
#pragma once

#include "base/buf.h"
#include "policy/policy.h"

/* What must be read from the body before a request that its head allows may go out. */
enum github_body {
	GITHUB_BODY_ANY,
	GITHUB_BODY_GRAPHQL,
	GITHUB_BODY_PUSH,
	GITHUB_BODY_LFS_BATCH,
	GITHUB_BODY_ISSUE,
};

/* `name` is empty for what belongs to an owner. Both are empty where a request gives only a number. */
struct github_repo {
	struct span owner;
	struct span name;
};

struct github_decision {
	enum verdict verdict;
	enum github_body body;
	bool git;                /* git's own protocol, where only plain text is shown */
	bool blanked;            /* the reply holds a temp_clone_token */
	struct github_repo repo; /* borrowed from the target */
	char reason[384];
	char fix[384];
};

/* What a name in GitHub's GraphQL schema is. */
enum github_word {
	GITHUB_WORD_OTHER,
	GITHUB_WORD_BOARD,
	GITHUB_WORD_MERGE,
	GITHUB_WORD_WITHHELD,
	GITHUB_WORD_IN_REPOSITORY,
	GITHUB_WORD_IN_PROJECT,
	GITHUB_WORD_REFERENCE,
	GITHUB_WORD_REFUSED_INPUT,
};

/* The hosts that get the token; NULL ends the list. */
extern const char *const github_hosts[];

/* Judges a request by its head. `target` has its query. */
void policy_decide_github(const struct policy *policy, const char *host, struct span method, struct span target,
			  struct github_decision *decision);

/* Makes *decision a refusal, and returns false. `fix` may be NULL. */
bool github_refuse(struct github_decision *decision, const char *fix, const char *format, ...) PRINTF(3, 4);
/* Adds to the reason of an allowed request one thing that it does, for the log. What does not fit is cut. */
void github_note(struct github_decision *decision, const char *verb, struct span name);
/* Appends "ambit: REASON; FIX", safe to print on one line. */
void github_describe(const struct github_decision *decision, struct buf *out);

/* Each of these returns true, or makes *decision a refusal. */
MUST_USE bool github_may_write(const struct policy *policy, struct github_repo repo, struct github_decision *decision);
MUST_USE bool github_may_push(const struct policy *policy, struct github_repo repo, struct github_decision *decision);
MUST_USE bool github_may_update(const struct policy *policy, struct span ref, struct github_decision *decision);
MUST_USE bool github_may_merge(const struct policy *policy, struct github_decision *decision);
MUST_USE bool github_may_mutate(const struct policy *policy, struct span field, struct github_decision *decision);

/* Whether `repos` has "*". */
bool github_writes_anywhere(const struct policy *policy);
enum github_word github_word(struct span name);
