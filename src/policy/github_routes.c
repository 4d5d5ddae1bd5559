/* The verdict on a request's head, from data/github/routes.txt. */
#include "policy/github.h"

#include "base/buf.h"
#include "base/data.h"

#include <stdio.h>

struct route {
	struct span use;
	struct span methods;
	struct span pattern;
};

struct routes {
	struct route *items;
	size_t count;
};

struct request {
	bool api; /* to api.github.com */
	struct span method;
	struct span path; /* without its first slash */
	struct span query;
};

static const struct routes *load_routes(void)
{
	static struct arena arena;
	static struct routes routes;
	if (routes.count > 0)
		return &routes;
	struct span rest = data_get("github/routes.txt");
	for (struct span line; data_next_line(&rest, &line);) {
		struct route *const route = LIST_PUSH(&arena, &routes);
		route->use = span_cut(&line, ' ');
		route->methods = span_cut(&line, ' ');
		route->pattern = line;
	}
	return &routes;
}

static bool list_has(struct span list, char separator, struct span item)
{
	while (list.len > 0)
		if (span_equal(span_cut(&list, separator), item))
			return true;
	return false;
}

static bool is_number(struct span text)
{
	uint64_t number = 0;
	return span_to_number(text, UINT64_MAX, &number);
}

static bool is_name(struct span text)
{
	for (size_t i = 0; i < text.len; i++)
		if (!char_is_alnum(text.ptr[i]) && text.ptr[i] != '-' && text.ptr[i] != '_' && text.ptr[i] != '.')
			return false;
	return text.len > 0;
}

/* Takes from *path the segments that one part of a pattern stands for. */
static bool match_part(struct span part, struct span *path, struct github_repo *repo)
{
	const struct span segment = span_cut(path, '/');
	if (span_is(part, "{git}")) {
		*repo = (struct github_repo){ segment, span_cut(path, '/') };
		repo->name.len -= span_ends(repo->name, SPAN(".git")) ? strlen(".git") : 0;
		return is_name(repo->owner) && is_name(repo->name);
	}
	if (span_is(part, "{repo}")) {
		const struct span next = span_cut(path, '/');
		if (!span_is(segment, "repos"))
			return span_is(segment, "repositories") && is_name(next);
		*repo = (struct github_repo){ next, span_cut(path, '/') };
		return is_name(repo->owner) && is_name(repo->name);
	}
	if (span_is(part, "{owner}")) {
		const struct span next = span_cut(path, '/');
		if (!list_has(SPAN("orgs users enterprises"), ' ', segment))
			return list_has(SPAN("organizations user"), ' ', segment) && is_name(next);
		repo->owner = next;
		return is_name(next);
	}
	return span_is(part, "N")   ? is_number(segment)
	       : span_is(part, "*") ? is_name(segment)
				    : span_equal(part, segment);
}

static bool match(struct span pattern, struct span path, struct github_repo *repo)
{
	*repo = (struct github_repo){ SPAN(""), SPAN("") };
	while (pattern.len > 0) {
		const struct span part = span_cut(&pattern, '/');
		if (span_is(part, "**"))
			return true;
		if (!match_part(part, &path, repo))
			return false;
	}
	return path.len == 0;
}

static const struct route *find_route(const struct request *request, struct github_repo *repo)
{
	const struct routes *const routes = load_routes();
	for (size_t i = 0; i < routes->count; i++) {
		const struct route *const route = &routes->items[i];
		if (list_has(route->methods, ',', request->method) &&
		    span_starts(route->pattern, SPAN("{git}")) != request->api &&
		    match(route->pattern, request->path, repo))
			return route;
	}
	return NULL;
}

/* The most that a lenient server could make of `text`: decoded twice, in lower case, with \ as /. */
static void loosen(struct span text, struct buf *out)
{
	AUTO_BUF struct buf once = { 0 };
	buf_add_percent_decoded(&once, text);
	buf_add_percent_decoded(out, buf_span(&once));
	for (size_t i = 0; i < out->len; i++)
		out->ptr[i] = (char)(out->ptr[i] == '\\' ? '/' : char_lower(out->ptr[i]));
}

/* Writes the loose form of a path, without empty segments or ;parameters. False if it could lead elsewhere. */
static bool loosen_path(struct span path, struct buf *out)
{
	AUTO_BUF struct buf loose = { 0 };
	loosen(path, &loose);
	for (size_t i = 0; i < loose.len; i++) {
		if ((uint8_t)loose.ptr[i] < ' ')
			return false;
		/* A server may read "+1" as the ID 1, so it too must match where a name does. */
		if (!strchr("/;", loose.ptr[i]) && !is_name(span_make(loose.ptr + i, 1)))
			loose.ptr[i] = '_';
	}
	for (struct span rest = buf_span(&loose); rest.len > 0;) {
		const struct span whole = span_cut(&rest, '/');
		const struct span segment = span_head(whole, strcspn(whole.ptr, "/;"));
		if (span_is(segment, ".") || span_is(segment, ".."))
			return false;
		buf_add(out, segment);
		if (segment.len > 0)
			buf_add_char(out, '/');
	}
	return true;
}

static bool query_has(struct span query, const char *text)
{
	AUTO_BUF struct buf loose = { 0 };
	loosen(query, &loose);
	return memmem(buf_text(&loose), loose.len, text, strlen(text)) != NULL;
}

static bool allow(struct github_decision *decision, enum github_body body, const char *reason)
{
	decision->verdict = VERDICT_ALLOWED;
	decision->body = body;
	snprintf(decision->reason, sizeof(decision->reason), "%s", reason);
	return true;
}

/* Reads are refused by a list, so `request` has the loose path: no spelling gets round the list. */
static bool decide_read(const struct policy *policy, const struct request *request, struct github_decision *decision)
{
	const struct route *const route = find_route(request, &decision->repo);
	if (route && span_is(route->use, "withheld"))
		return github_refuse(decision, "no flag allows it: make this request outside the sandbox",
				     "the reply to this request can hold credentials");
	decision->blanked = route && span_is(route->use, "blanked");
	/* Refused at its first step, a push uploads nothing, and git prints the reply. */
	decision->git = route && span_is(route->use, "refs");
	if (decision->git && query_has(request->query, "git-receive-pack"))
		return github_may_push(policy, decision->repo, decision) &&
		       allow(decision, GITHUB_BODY_ANY, "the start of a push to one of the role's repos");
	return allow(decision, GITHUB_BODY_ANY, "a read");
}

/* gh sends the branch's name encoded. A name that a server could read as another is left to git. */
static bool decide_delete_branch(const struct policy *policy, const struct request *request,
				 struct github_decision *decision)
{
	struct span path = request->path;
	AUTO_BUF struct buf ref = { 0 };
	/* To the ref, past repos/OWNER/NAME/git or repositories/ID/git. */
	for (size_t left = decision->repo.owner.len > 0 ? 4 : 3; left > 0; left--)
		span_cut(&path, '/');
	buf_add_percent_decoded(&ref, path);
	const struct span name = buf_span(&ref);
	if (!github_may_push(policy, decision->repo, decision) || !github_may_update(policy, name, decision))
		return false;
	if (!span_starts(name, SPAN("refs/heads/")) || span_ends(name, SPAN("/")) || strpbrk(name.ptr, "%;#+") ||
	    request->query.len > 0)
		return github_refuse(decision, "use git push --delete", "this is not the plain name of a branch");
	if (!policy->merge)
		return github_refuse(decision, "use git push --delete, or allow it with --merge",
				     "the role cannot delete branches through the API");
	return allow(decision, GITHUB_BODY_ANY, "a deletion within the role's repos and branches");
}

/* Writes are allowed by a list, so `request` has the path as sent: only the plain spelling is on the list. */
static bool decide_write(const struct policy *policy, const struct request *request, struct github_decision *decision)
{
	const struct route *const route = find_route(request, &decision->repo);
	if (!route)
		return github_refuse(decision, "no flag allows it: code and refs change only by git push",
				     "this kind of write is in no credential tier");
	if (query_has(request->query, "_method"))
		return github_refuse(decision, "send the method itself", "a method override is refused");
	if (span_is(route->use, "read"))
		return allow(decision, GITHUB_BODY_ANY, "a read");
	if (span_is(route->use, "board"))
		return github_may_write(policy, decision->repo, decision) &&
		       allow(decision, GITHUB_BODY_ANY, "a board write within the role's repos");
	if (span_is(route->use, "merge"))
		return github_may_merge(policy, decision) && github_may_write(policy, decision->repo, decision) &&
		       allow(decision, GITHUB_BODY_ANY, "a merge within the role's repos");
	if (span_is(route->use, "delete-branch"))
		return decide_delete_branch(policy, request, decision);
	/* A server may let the query override what the body says. */
	if (request->query.len > 0)
		return github_refuse(decision, "put everything in the body", "this request cannot have a query string");
	if (span_is(route->use, "issue"))
		return github_may_write(policy, decision->repo, decision) &&
		       allow(decision, GITHUB_BODY_ISSUE,
			     "a board write within the role's repos, if it starts no agent");
	if (span_is(route->use, "graphql"))
		return allow(decision, GITHUB_BODY_GRAPHQL, "GraphQL, if its mutations are listed and within repos");
	if (span_is(route->use, "lfs-batch"))
		return allow(decision, GITHUB_BODY_LFS_BATCH, "an LFS batch, if it downloads or the role may push");
	decision->git = span_is(route->use, "push");
	return github_may_push(policy, decision->repo, decision) &&
	       (decision->git ? allow(decision, GITHUB_BODY_PUSH, "a push, if its refs are within the role's branches")
			      : allow(decision, GITHUB_BODY_ANY, "an LFS lock in one of the role's repos"));
}

void policy_decide_github(const struct policy *policy, const char *host, struct span method, struct span target,
			  struct github_decision *decision)
{
	*decision = (struct github_decision){ 0 };
	struct request request = { .api = strcmp(host, "api.github.com") == 0, .method = method, .query = target };
	request.path = span_cut(&request.query, '?');
	AUTO_BUF struct buf loose = { 0 };
	if (policy->creds == CREDS_NONE) {
		github_refuse(decision, "allow it with --creds board", "the role has no GitHub credential");
	} else if (!span_eat(&request.path, SPAN("/")) || memchr(target.ptr, '#', target.len) ||
		   !loosen_path(request.path, &loose)) {
		github_refuse(decision, "send the plain path",
			      "the path has a dot segment, a # or a control character");
	} else if (span_is(method, "GET") || span_is(method, "HEAD")) {
		request.path = buf_span(&loose);
		decide_read(policy, &request, decision);
		decision->repo = (struct github_repo){ SPAN(""), SPAN("") };
	} else {
		decide_write(policy, &request, decision);
	}
}
