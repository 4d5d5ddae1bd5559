/*
 * GitHub's protocols, for one request, with the token or without. No I/O: the broker feeds it bytes and does as it
 * says. The head's verdict is policy/github.h's, which `ambit why` shares.
 */
#pragma once

#include "base/buf.h"
#include "policy/policy.h"

enum github_step {
	GITHUB_REFUSE,  /* discard the rest of the body, then send `answer` */
	GITHUB_MORE,    /* send nothing upstream yet; call github_body with more of the body */
	GITHUB_LOOK_UP, /* POST `bytes` to https://api.github.com/graphql with the token, then call github_looked_up */
	GITHUB_FORWARD, /* send the head, then `bytes` (all the body that was fed), then stream the rest */
};

struct github_answer {
	uint16_t status;
	const char *content_type;
	struct span body;
	const char *reason; /* for the log */
	const char *fix;
};

/* What the pointers lead to holds until the next call on the request. */
struct github_next {
	enum github_step step;
	struct span bytes;
	const char *summary; /* with GITHUB_FORWARD, for the log: the refs or mutations, or NULL */
	struct github_answer answer;
};

struct github_head {
	const char *host;
	struct span method;
	struct span target; /* with its query */
	struct span content_type;
	struct span content_encoding;
};

struct github;         /* a run's rules, and the nodes that were looked up */
struct github_request; /* one request under judgement */

/* Borrows `policy`, and reads only its creds, repos, branches and merge. */
struct github *github_new(const struct policy *policy);
void github_free(struct github *github);

/* *request is NULL if there is nothing more to judge, in the request or its reply. */
struct github_next github_begin(struct github *github, const struct github_head *head, struct github_request **request);
/* `bytes` is the body with its framing removed. */
struct github_next github_body(struct github_request *request, struct span bytes, bool last);
/* `status` is 0 if the look-up failed. */
struct github_next github_looked_up(struct github_request *request, uint16_t status, struct span body);
/* Each piece of a forwarded request's reply comes through here, and keeps its length. Accepts NULL. */
struct span github_reply(struct github_request *request, struct span piece);
/* Accepts NULL. */
void github_request_free(struct github_request *request);
