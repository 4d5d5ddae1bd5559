/* Drives broker/github.h as the broker does, against a GitHub that knows a few nodes. For tests and fuzzers. */
#pragma once

#include "broker/github.h"

#include <jansson.h>
#include <stdlib.h>

#define ENTRIES(...)                                                                                                   \
	{                                                                                                              \
		(struct entry[]){ __VA_ARGS__ }, COUNT(((struct entry[]){ __VA_ARGS__ }))                              \
	}
// clang-format off
#define ENTRY(value) { .text = (value) }
// clang-format on

/* Each of the first five allows all that the one before it does. */
enum role_name {
	NONE,
	BOARD,
	BRANCHES,
	WRITE,
	MERGE,
	ANYWHERE,
	BOARD_MERGE,
	ROLES,
};

static const struct policy roles[ROLES] = {
	[NONE] = { .repos = ENTRIES(ENTRY("acme/app")) },
	[BOARD] = { .creds = CREDS_BOARD, .repos = ENTRIES(ENTRY("acme/app")) },
	[BRANCHES] = { .creds = CREDS_GIT_WRITE,
		       .repos = ENTRIES(ENTRY("acme/app")),
		       .branches = ENTRIES(ENTRY("task/*"), ENTRY("refs/heads/fix-?")) },
	[WRITE] = { .creds = CREDS_GIT_WRITE, .repos = ENTRIES(ENTRY("acme/app"), ENTRY("tools/*")) },
	[MERGE] = { .creds = CREDS_GIT_WRITE, .repos = ENTRIES(ENTRY("acme/app"), ENTRY("tools/*")), .merge = true },
	[ANYWHERE] = { .creds = CREDS_GIT_WRITE, .repos = ENTRIES(ENTRY("*")), .merge = true },
	[BOARD_MERGE] = { .creds = CREDS_BOARD, .repos = ENTRIES(ENTRY("acme/app")), .merge = true },
};

struct outcome {
	bool forwarded;
	uint16_t status;
	size_t look_ups;
	struct buf reply; /* of a refusal, or else the summary */
};

static inline void outcome_free(struct outcome *outcome)
{
	buf_free(&outcome->reply);
}
#define AUTO_OUTCOME __attribute__((cleanup(outcome_free)))

/* An ID's start says where its node is. */
static inline const char *drive_node(const char *id, bool projects)
{
	static const struct {
		const char *start;
		bool project;
		const char *node;
	} nodes[] = {
		{ "R_in", false, "{\"nameWithOwner\":\"Acme/App\"}" },
		{ "R_out", false, "{\"nameWithOwner\":\"acme/other\"}" },
		{ "I_in", false, "{\"repository\":{\"nameWithOwner\":\"acme/app\"}}" },
		{ "I_out", false, "{\"repository\":{\"nameWithOwner\":\"evil/app\"}}" },
		{ "P_in", true, "{\"resourcePath\":\"/orgs/acme/projects/1\"}" },
		{ "P_out", true, "{\"resourcePath\":\"/users/evil/projects/1\"}" },
		{ "PI_in", true, "{\"project\":{\"resourcePath\":\"/orgs/acme/projects/1\"}}" },
		{ "PI_out", true, "{\"project\":{\"resourcePath\":\"/orgs/evil/projects/1\"}}" },
		{ "D_in", true, "{\"projectsV2\":{\"nodes\":[{\"resourcePath\":\"/orgs/acme/projects/1\"}]}}" },
		{ "D_two", true, "{\"projectsV2\":{\"nodes\":[{\"resourcePath\":\"/orgs/acme/projects/1\"},{}]}}" },
	};
	for (size_t i = 0; i < COUNT(nodes); i++)
		if (span_starts(span_of(id), span_of(nodes[i].start)))
			return nodes[i].project == projects ? nodes[i].node : "{}";
	return "null";
}

static inline struct github_next drive_look_up(struct github_request *request, struct span question)
{
	json_auto_t *root = json_loadb(question.ptr, question.len, 0, NULL);
	const char *query = NULL;
	json_t *ids = NULL;
	if (json_unpack(root, "{s:s, s:{s:o!}!}", "query", &query, "variables", "ids", &ids) != 0)
		abort();
	AUTO_BUF struct buf reply = { 0 };
	for (size_t i = 0; i < json_array_size(ids); i++)
		buf_printf(&reply, "%s%s", i == 0 ? "{\"data\":{\"nodes\":[" : ",",
			   drive_node(json_string_value(json_array_get(ids, i)), strstr(query, "ProjectV2") != NULL));
	buf_add(&reply, SPAN("]}}"));
	return github_looked_up(request, 200, buf_span(&reply));
}

/* Feeds the body in reads of `size` bytes. Aborts if what goes out is not what came in. */
static inline struct outcome drive_with(struct github *github, const struct github_head *head, struct span body,
					size_t size)
{
	struct outcome outcome = { 0 };
	struct github_request *request = NULL;
	struct github_next next = github_begin(github, head, &request);
	size_t fed = 0;
	while (next.step == GITHUB_MORE) {
		const struct span piece = span_head(span_skip(body, fed), size);
		fed += piece.len;
		next = github_body(request, piece, fed == body.len);
	}
	for (; next.step == GITHUB_LOOK_UP; outcome.look_ups++)
		next = drive_look_up(request, next.bytes);
	outcome.forwarded = next.step == GITHUB_FORWARD;
	if (outcome.forwarded && !span_equal(next.bytes, span_head(body, fed)))
		abort();
	outcome.status = next.answer.status;
	buf_add(&outcome.reply, outcome.forwarded ? span_of(next.summary) : next.answer.body);
	github_request_free(request);
	return outcome;
}

static inline struct outcome drive(enum role_name role, const struct github_head *head, struct span body, size_t size)
{
	struct github *const github = github_new(&roles[role]);
	const struct outcome outcome = drive_with(github, head, body, size);
	github_free(github);
	return outcome;
}

/* Whether the tiers nest for this request, and reads of `size` bytes give what one read gives. */
static inline bool drive_is_consistent(const struct github_head *head, struct span body, size_t size)
{
	bool allowed_below = false;
	for (enum role_name role = NONE; role <= ANYWHERE; role++) {
		AUTO_OUTCOME struct outcome whole = drive(role, head, body, SIZE_MAX);
		AUTO_OUTCOME struct outcome split = drive(role, head, body, size);
		if ((allowed_below && !whole.forwarded) || whole.forwarded != split.forwarded ||
		    !span_equal(buf_span(&whole.reply), buf_span(&split.reply)))
			return false;
		allowed_below = whole.forwarded;
	}
	return true;
}

static const struct github_head push_head = { .host = "github.com",
					      .method = SPAN_INIT("POST"),
					      .target = SPAN_INIT("/acme/app.git/git-receive-pack") };
static const struct github_head graphql_head = { .host = "api.github.com",
						 .method = SPAN_INIT("POST"),
						 .target = SPAN_INIT("/graphql"),
						 .content_type = SPAN_INIT("application/json; charset=utf-8") };
static const struct github_head lfs_head = { .host = "github.com",
					     .method = SPAN_INIT("POST"),
					     .target = SPAN_INIT("/acme/app.git/info/lfs/objects/batch"),
					     .content_type = SPAN_INIT("application/vnd.git-lfs+json") };

/* The least role that lets the request out, or ROLES. */
static inline enum role_name drive_least(const struct github_head *head, struct span body)
{
	for (enum role_name role = NONE; role <= ANYWHERE; role++) {
		AUTO_OUTCOME struct outcome outcome = drive(role, head, body, SIZE_MAX);
		if (outcome.forwarded)
			return role;
	}
	return ROLES;
}

static inline void drive_graphql_body(struct buf *body, struct span query, const char *variables)
{
	buf_add(body, SPAN("{\"query\":"));
	buf_add_json(body, query);
	buf_printf(body, ",\"variables\":%s}", variables ? variables : "null");
}
