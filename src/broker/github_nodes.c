#include "broker/github_nodes.h"

#include <jansson.h>

#define REPOSITORY "{repository{nameWithOwner}}"

/* Two queries, since GitHub fails the whole of one that mentions projects unless the token has their scope. */
static const char *const selections[] = {
	[NODE_IN_REPOSITORY] = "...on Repository{nameWithOwner}...on RepositoryNode" REPOSITORY "...on Label" REPOSITORY
			       "...on PullRequestReviewThread" REPOSITORY "...on Release" REPOSITORY,
	[NODE_IN_PROJECT] = "...on ProjectV2{resourcePath}...on ProjectV2Item{project{resourcePath}}"
			    "...on DraftIssue{projectsV2(first:2){nodes{resourcePath}}}",
};

/* With no escape, quote or space in it, the server reads the same ID that was looked up. */
static bool is_node_id(struct span id)
{
	for (size_t i = 0; i < id.len; i++)
		if (!char_is_alnum(id.ptr[i]) && (id.ptr[i] == '\0' || !strchr("_-=+/", id.ptr[i])))
			return false;
	return id.len > 0 && id.len <= NODE_ID_MAX;
}

bool targets_add(struct targets *targets, enum node_kind kind, struct span id, struct github_decision *decision)
{
	if (!is_node_id(id))
		return github_refuse(decision, "write it as a plain string, as GitHub gave it",
				     "the mutation names its target by something that is not a node ID");
	for (size_t i = 0; i < targets->list.count; i++)
		if (targets->list.items[i].kind == kind && span_is(id, targets->list.items[i].id))
			return true;
	if (targets->list.count == NODE_TARGETS_MAX)
		return github_refuse(decision, "split it up", "the request would change over %d nodes",
				     NODE_TARGETS_MAX);
	*LIST_PUSH(&targets->arena, &targets->list) =
		(struct target){ .kind = kind, .id = arena_copy(&targets->arena, id) };
	return true;
}

static bool is_asked(const struct targets *targets, const struct target *target)
{
	return !target->cleared && target->kind == targets->asked;
}

bool targets_ask(struct targets *targets, const struct node_cache *cache, struct buf *query)
{
	bool open = false;
	for (size_t i = 0; i < targets->list.count; i++) {
		struct target *const target = &targets->list.items[i];
		target->cleared =
			target->cleared || table_get(&cache->cleared, span_of(target->id)) == &selections[target->kind];
		if (!target->cleared)
			targets->asked = target->kind;
		open = open || !target->cleared;
	}
	if (!open)
		return false;
	/* The IDs travel as data: nothing of the client's becomes part of the query. */
	buf_printf(query, "{\"query\":\"query AmbitTargets($ids:[ID!]!){nodes(ids:$ids){%s}}\",\"variables\":{\"ids\":",
		   selections[targets->asked]);
	char separator = '[';
	for (size_t i = 0; i < targets->list.count; i++) {
		if (!is_asked(targets, &targets->list.items[i]))
			continue;
		buf_add_char(query, separator);
		buf_add_json(query, span_of(targets->list.items[i].id));
		separator = ',';
	}
	buf_add(query, SPAN("]}}"));
	return true;
}

/* The member of that name, or else `object` itself. */
static json_t *enter(json_t *object, const char *name)
{
	json_t *const member = json_object_get(object, name);
	return member ? member : object;
}

static bool find_repository(json_t *node, struct github_repo *repo)
{
	repo->name = span_of(json_string_value(json_object_get(enter(node, "repository"), "nameWithOwner")));
	repo->owner = span_cut(&repo->name, '/');
	return repo->owner.len > 0 && repo->name.len > 0;
}

static bool find_project_owner(json_t *node, struct github_repo *repo)
{
	json_t *const projects = json_object_get(json_object_get(node, "projectsV2"), "nodes");
	json_t *const project = json_array_size(projects) == 1 ? json_array_get(projects, 0) : enter(node, "project");
	struct span path = span_of(json_string_value(json_object_get(project, "resourcePath")));
	if (!span_eat(&path, SPAN("/orgs/")) && !span_eat(&path, SPAN("/users/")))
		return false;
	*repo = (struct github_repo){ span_cut(&path, '/'), SPAN("") };
	return repo->owner.len > 0;
}

static void remember(struct node_cache *cache, const struct target *target)
{
	if (cache->cleared.count >= NODE_CACHE_MAX) {
		arena_free(&cache->arena);
		*cache = (struct node_cache){ 0 };
	}
	const char *const id = arena_copy(&cache->arena, span_of(target->id));
	table_put(&cache->arena, &cache->cleared, span_of(id), (void *)&selections[target->kind]);
}

bool targets_hear(struct targets *targets, struct node_cache *cache, const struct policy *policy, uint16_t status,
		  struct span reply, struct github_decision *decision)
{
	static const char fix[] = "check the ID and what the token may read, or allow it with --repo '*'";
	if (status != 200)
		return github_refuse(decision, "send the placeholder, check that the token is valid, and try again",
				     "the look-up of the mutation's targets failed with status %d", status);
	json_auto_t *root = json_loadb(reply.ptr, reply.len, JSON_REJECT_DUPLICATES, NULL);
	json_t *const nodes = json_object_get(json_object_get(root, "data"), "nodes");
	size_t at = 0;
	for (size_t i = 0; i < targets->list.count; i++) {
		struct target *const target = &targets->list.items[i];
		if (!is_asked(targets, target))
			continue;
		json_t *const node = json_array_get(nodes, at++);
		struct github_repo repo = { 0 };
		if (!(target->kind == NODE_IN_PROJECT ? find_project_owner(node, &repo) : find_repository(node, &repo)))
			return github_refuse(decision, fix, "GitHub did not say where a target belongs");
		if (!github_may_write(policy, repo, decision))
			return false;
		target->cleared = true;
		remember(cache, target);
	}
	return true;
}
