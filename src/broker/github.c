#include "broker/github.h"

#include "broker/github_graphql.h"
#include "broker/github_push.h"

#include <stdlib.h>

#define CLONE_TOKEN "\"temp_clone_token\":\""

enum {
	JSON_BYTES_MAX = 1024 * 1024,
	JSON_BRACKETS_MAX = 20000,         /* each may cost the parser some hundreds of bytes */
	HELD_BYTES_MAX = 12 * 1024 * 1024, /* of all requests together */
};

struct github {
	const struct policy *policy;
	struct node_cache nodes;
	size_t held;
};

struct github_request {
	struct github *github;
	struct github_decision decision;
	bool form;         /* JSON that is labelled as a form, as curl -d does */
	size_t held;       /* this request's part of github->held */
	struct buf body;   /* as much as was fed */
	struct buf output; /* the answer's body, the look-up, or a piece of the reply */
	size_t matched;    /* how much of CLONE_TOKEN the reply has just had */
	struct push push;
	struct targets targets;
};

struct github *github_new(const struct policy *policy)
{
	struct github *const github = mem_alloc(sizeof(*github));
	github->policy = policy;
	return github;
}

void github_free(struct github *github)
{
	if (github)
		arena_free(&github->nodes.arena);
	free(github);
}

void github_request_free(struct github_request *request)
{
	if (!request)
		return;
	request->github->held -= request->held;
	buf_free(&request->body);
	buf_free(&request->output);
	arena_free(&request->targets.arena);
	free(request);
}

/* Brings the count of held bytes up to date. False if all requests together now hold too many. */
static bool account(struct github_request *request)
{
	request->github->held -= request->held;
	request->held = request->body.len + request->output.len;
	request->github->held += request->held;
	return request->github->held <= HELD_BYTES_MAX;
}

static struct github_next answer(struct github_request *request, uint16_t status, const char *content_type)
{
	buf_free(&request->body);
	account(request);
	return (struct github_next){ .step = GITHUB_REFUSE,
				     .answer = { .status = status,
						 .content_type = content_type,
						 .body = buf_span(&request->output),
						 .reason = request->decision.reason,
						 .fix = request->decision.fix } };
}

static struct github_next refuse(struct github_request *request)
{
	AUTO_BUF struct buf message = { 0 };
	github_describe(&request->decision, &message);
	buf_resize(&request->output, 0);
	if (request->decision.git) {
		buf_printf(&request->output, "%s\n", buf_text(&message));
		return answer(request, 403, "text/plain; charset=utf-8");
	}
	buf_add(&request->output, SPAN("{\"message\":"));
	buf_add_json(&request->output, buf_span(&message));
	buf_add(&request->output, SPAN("}\n"));
	return answer(request, 403, "application/json; charset=utf-8");
}

static struct github_next forward(const struct github_request *request)
{
	return (struct github_next){ .step = GITHUB_FORWARD,
				     .bytes = buf_span(&request->body),
				     .summary = request->decision.reason[0] ? request->decision.reason : NULL };
}

/* The server must read the same bytes in the same way as the checks here. */
static bool check_labels(struct github_request *request, const struct github_head *head)
{
	if (head->content_encoding.len > 0 && !span_equal_fold(head->content_encoding, SPAN("identity")))
		return github_refuse(&request->decision, "send it uncompressed", "an encoded body cannot be checked");
	/* GitHub reads these in one way, whatever their type. */
	if (request->decision.body == GITHUB_BODY_PUSH || request->decision.body == GITHUB_BODY_ISSUE)
		return true;
	struct span parameter = head->content_type;
	const struct span type = span_trim(span_cut(&parameter, ';'));
	parameter = span_trim(parameter);
	request->form = type.len == 0 || span_equal_fold(type, SPAN("application/x-www-form-urlencoded"));
	const bool json = span_equal_fold(type, SPAN("application/json")) ||
			  span_equal_fold(type, SPAN("application/vnd.git-lfs+json"));
	if ((json || request->form) && (parameter.len == 0 || span_equal_fold(parameter, SPAN("charset=utf-8"))))
		return true;
	return github_refuse(&request->decision, "send Content-Type: application/json",
			     "a body of this type cannot be checked");
}

struct github_next github_begin(struct github *github, const struct github_head *head, struct github_request **request)
{
	struct github_decision decision;
	policy_decide_github(github->policy, head->host, head->method, head->target, &decision);
	*request = NULL;
	if (decision.verdict == VERDICT_ALLOWED && decision.body == GITHUB_BODY_ANY && !decision.blanked)
		return (struct github_next){ .step = GITHUB_FORWARD, .bytes = SPAN("") };
	struct github_request *const made = mem_alloc(sizeof(*made));
	*made = (struct github_request){ .github = github, .decision = decision };
	*request = made;
	if (decision.verdict == VERDICT_ALLOWED)
		made->decision.reason[0] = '\0';
	if (decision.blanked)
		return forward(made);
	if (decision.verdict != VERDICT_ALLOWED || !check_labels(made, head))
		return refuse(made);
	made->decision.repo.owner.ptr = arena_copy(&made->targets.arena, decision.repo.owner);
	made->decision.repo.name.ptr = arena_copy(&made->targets.arena, decision.repo.name);
	return (struct github_next){ .step = GITHUB_MORE };
}

static struct github_next judge_push(struct github_request *request, bool last)
{
	const struct policy *const policy = request->github->policy;
	const enum push_state state = push_read(&request->push, policy, buf_span(&request->body), &request->decision);
	if (state == PUSH_ALLOWED)
		return forward(request);
	if (state == PUSH_INCOMPLETE && !last)
		return (struct github_next){ .step = GITHUB_MORE };
	if (state == PUSH_INCOMPLETE)
		github_refuse(&request->decision, NULL, "the push ends within its ref commands");
	if (!request->push.wants_report)
		return refuse(request);
	/* git shows nothing of an error reply to this request, so the refusal is a report with status 200. */
	push_report(&request->push, policy, buf_span(&request->body), state, &request->decision, &request->output);
	return answer(request, 200, "application/x-git-receive-pack-result");
}

static size_t count_any(struct span text, char one, char other)
{
	size_t count = 0;
	for (size_t i = 0; i < text.len; i++)
		count += text.ptr[i] == one || text.ptr[i] == other ? 1 : 0;
	return count;
}

/* NULL is a refusal. */
static json_t *parse_json(struct github_request *request)
{
	const struct span body = buf_span(&request->body);
	if (request->form && count_any(body, '&', ';') > 0) {
		github_refuse(&request->decision, "send Content-Type: application/json",
			      "the body could be read as a form as well as JSON");
		return NULL;
	}
	if (count_any(body, '{', '[') > JSON_BRACKETS_MAX) {
		github_refuse(&request->decision, "split it up", "the body opens over %d brackets", JSON_BRACKETS_MAX);
		return NULL;
	}
	json_t *const root = json_loadb(body.ptr, body.len, JSON_REJECT_DUPLICATES, NULL);
	if (!root)
		github_refuse(&request->decision, NULL, "the body is not valid JSON, or repeats a key");
	return root;
}

static bool check_lfs_batch(struct github_request *request, json_t *root)
{
	const struct policy *const policy = request->github->policy;
	const char *operation = NULL;
	json_t *ref = NULL;
	json_t *unread = NULL;
	/* The "!" refuses other keys, such as an "Operation" that a server might prefer. */
	if (json_unpack(root, "{s:s, s?o, s?o, s?o, s?o !}", "operation", &operation, "ref", &ref, "objects", &unread,
			"transfers", &unread, "hash_algo", &unread) != 0)
		return github_refuse(&request->decision, NULL, "the body is not an LFS batch");
	if (strcmp(operation, "download") == 0)
		return true;
	return github_may_push(policy, request->decision.repo, &request->decision) &&
	       (policy->branches.count == 0 ||
		github_may_update(policy, span_of(json_string_value(json_object_get(ref, "name"))),
				  &request->decision));
}

static bool check_issue(struct github_request *request, json_t *root)
{
	return !json_object_get(root, "agent_assignment") ||
	       github_refuse(&request->decision, "no flag allows it: assign agents outside the sandbox",
			     "agent_assignment starts an agent that writes code");
}

static bool check_graphql(struct github_request *request, json_t *root)
{
	const char *query = NULL;
	json_t *variables = NULL;
	json_t *unread = NULL;
	/* GitHub also takes variables as JSON within a string, where nothing here would see them. */
	if (json_unpack(root, "{s:s, s?o, s?o !}", "query", &query, "variables", &variables, "operationName",
			&unread) != 0 ||
	    (variables && !json_is_object(variables) && !json_is_null(variables)))
		return github_refuse(&request->decision, "send one object of query, variables and operationName",
				     "the body is not a single GraphQL request");
	return graphql_check(request->github->policy, span_of(query), variables, &request->targets, &request->decision);
}

static struct github_next look_up_or_forward(struct github_request *request)
{
	buf_resize(&request->output, 0);
	if (!targets_ask(&request->targets, &request->github->nodes, &request->output))
		return forward(request);
	return (struct github_next){ .step = GITHUB_LOOK_UP, .bytes = buf_span(&request->output) };
}

static struct github_next judge_json(struct github_request *request, bool last)
{
	if (request->body.len > JSON_BYTES_MAX) {
		github_refuse(&request->decision, "split it up", "the body is over %d MiB", JSON_BYTES_MAX >> 20);
		return refuse(request);
	}
	if (!last)
		return (struct github_next){ .step = GITHUB_MORE };
	json_auto_t *root = parse_json(request);
	const enum github_body kind = request->decision.body;
	const bool allowed = root && (kind == GITHUB_BODY_GRAPHQL ? check_graphql(request, root)
				      : kind == GITHUB_BODY_ISSUE ? check_issue(request, root)
								  : check_lfs_batch(request, root));
	return allowed ? look_up_or_forward(request) : refuse(request);
}

struct github_next github_body(struct github_request *request, struct span bytes, bool last)
{
	buf_add(&request->body, bytes);
	if (!account(request)) {
		github_refuse(&request->decision, "send fewer at once, and try again",
			      "the requests that wait to be checked hold over %d MiB", HELD_BYTES_MAX >> 20);
		return refuse(request);
	}
	return request->decision.body == GITHUB_BODY_PUSH ? judge_push(request, last) : judge_json(request, last);
}

struct github_next github_looked_up(struct github_request *request, uint16_t status, struct span body)
{
	struct github *const github = request->github;
	if (!targets_hear(&request->targets, &github->nodes, github->policy, status, body, &request->decision))
		return refuse(request);
	return look_up_or_forward(request);
}

struct span github_reply(struct github_request *request, struct span piece)
{
	if (!request || !request->decision.blanked)
		return piece;
	buf_resize(&request->output, 0);
	buf_add(&request->output, piece);
	for (size_t i = 0; i < piece.len; i++) {
		const char c = piece.ptr[i];
		const bool in_token = request->matched == strlen(CLONE_TOKEN);
		if (in_token && c != '"')
			request->output.ptr[i] = '*';
		else if (c == CLONE_TOKEN[request->matched])
			request->matched++;
		else if (!char_is_space(c))
			request->matched = c == '"' && !in_token ? 1 : 0;
	}
	return buf_span(&request->output);
}
