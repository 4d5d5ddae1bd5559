#include "cli/agent.h"

#include "base/data.h"
#include "base/file.h"
#include "base/spawn.h"
#include "cli/credentials.h"
#include "env/detect.h"
#include "policy/grant.h"

#include <dirent.h>
#include <unistd.h>

enum {
	HTTP_PORT = 80,
	SEED_TIMEOUT_MS = 30000,
};

/* Where the agent's API is. */
struct endpoint {
	struct grant grant; /* its host, port and path */
	const char *variable;
	bool plain; /* http, over which no key is added */
};

/* The items of a list in the preset; none if it has no such key. */
static struct node agent_list(const struct agent *agent, const char *key)
{
	const struct node *const list = node_get(&agent->preset, key);
	return list ? *list : (struct node){ 0 };
}

/* A variable as the role sets it, else as the caller has it. */
static const char *setting_of(const struct policy *policy, const struct caller *caller, const char *name)
{
	for (size_t i = policy->env.count; i-- > 0;) {
		struct span entry = span_of(policy->env.items[i].text);
		if (span_eat(&entry, span_of(name)) && span_eat(&entry, SPAN("=")))
			return entry.len > 0 ? entry.ptr : NULL;
	}
	return caller_get(caller, name);
}

static bool find_endpoint(struct agent *agent, const struct policy *policy, struct plan *plan,
			  struct endpoint *endpoint, struct error *err)
{
	endpoint->variable = node_get(&agent->preset, "url_variable")->text.ptr;
	endpoint->grant.origin = agent->origin;
	agent->url = setting_of(policy, plan->caller, endpoint->variable);
	struct span url = agent->url ? span_of(agent->url) : node_get(&agent->preset, "url")->text;
	endpoint->plain = span_eat(&url, SPAN("http://"));
	/* The URL may hold a password, so no message quotes it. */
	if (!(endpoint->plain || span_eat(&url, SPAN("https://"))) || detect_value(url, NULL) ||
	    !grant_parse_host(policy->arena, url, &endpoint->grant, err))
		return fail(err, "write https://HOST[:PORT][/PATH], with no secret or query in it",
			    "%s is not a base URL", endpoint->variable);
	const struct span authority = span_cut(&url, '/');
	if (endpoint->plain && !span_ends(authority, SPAN(":443")) && endpoint->grant.port == HTTPS_PORT)
		endpoint->grant.port = HTTP_PORT;
	if (agent->url)
		plan_set(plan, endpoint->variable, agent->url);
	return true;
}

static bool role_gives(const struct policy *policy, const char *name)
{
	for (size_t i = 0; i < policy->reveal.count; i++)
		if (strcmp(policy->reveal.items[i].text, name) == 0)
			return true;
	for (size_t i = 0; i < policy->secrets.count; i++)
		if (strcmp(policy->secrets.items[i].name, name) == 0)
			return true;
	return false;
}

/* Whether the caller has this key for this API. One that was stored for another host never goes here. */
static bool caller_has_key(struct policy *policy, const struct caller *caller, const struct grant *wanted, bool *has,
			   struct error *err)
{
	enum vault_source source = VAULT_NOWHERE;
	struct grant stored;
	if (!credentials_locate(caller, wanted->name, &source, &stored, err))
		return false;
	const bool elsewhere = stored.host && (strcmp(stored.host, wanted->host) != 0 || stored.port != wanted->port);
	if (elsewhere)
		policy_warn(policy, wanted->origin, "%s is stored for %s, so it is not sent to %s; add --secret %s@%s",
			    wanted->name, stored.host, wanted->host, wanted->name, wanted->host);
	*has = source != VAULT_NOWHERE && !elsewhere;
	return true;
}

/* Only for the preset's requests: others, such as to a provider's file store, are a way to publish data. */
static bool grant_key(const struct agent *agent, struct policy *policy, const struct endpoint *endpoint,
		      struct error *err)
{
	const struct node requests = agent_list(agent, "requests");
	const char *const base = endpoint->grant.path ? endpoint->grant.path : "";
	if (endpoint->plain) {
		error_set(err, 0, NULL, "%s is not https, and a key is added only over TLS", endpoint->variable);
		return error_hint(err, "use https, or pass the real key with --reveal %s", agent->key);
	}
	for (size_t i = 0; i < requests.count; i++) {
		const struct node *const request = &requests.items[i];
		struct grant grant = endpoint->grant;
		grant.path = arena_printf(policy->arena, "%s%.*s", base, SPAN_ARG(request->key));
		for (size_t m = 0; m < request->count; m++)
			strings_add(policy->arena, &grant.methods, request->items[m].text.ptr);
		if (!policy_add_grant(policy, &grant, err))
			return false;
	}
	return true;
}

static bool find_key(struct agent *agent, struct policy *policy, const struct caller *caller, struct endpoint *endpoint,
		     struct error *err)
{
	const struct node names = agent_list(agent, "keys");
	for (size_t i = 0; i < names.count && !agent->key; i++)
		if (role_gives(policy, names.items[i].text.ptr))
			agent->key = names.items[i].text.ptr;
	for (size_t i = 0; i < names.count && !agent->key; i++) {
		bool has = false;
		endpoint->grant.name = names.items[i].text.ptr;
		if (!caller_has_key(policy, caller, &endpoint->grant, &has, err))
			return false;
		if (has) {
			agent->key = endpoint->grant.name;
			return grant_key(agent, policy, endpoint, err);
		}
	}
	return true;
}

static bool allow_sign_in(const struct agent *agent, struct policy *policy, struct error *err)
{
	const struct node hosts = agent_list(agent, "sign_in");
	const struct origin origin = { arena_printf(policy->arena, "sign-in to %s", agent->name), 0 };
	for (size_t i = 0; i < hosts.count; i++)
		if (!policy_allow(policy, hosts.items[i].text.ptr, origin, err))
			return false;
	return true;
}

/* An agent that has no key needs these hosts, so their refusal is then news. */
static bool quieten_sign_in(const struct agent *agent, struct policy *policy, struct error *err)
{
	const struct node hosts = agent_list(agent, "quiet_with_key");
	for (size_t i = 0; i < hosts.count; i++)
		if (!host_rules_add(policy, &policy->quiet, hosts.items[i].text, agent->origin, err))
			return false;
	return true;
}

/* One by one: a skill is often a link to another folder, and the agent keeps its own beside them. */
static void show_skills(const struct agent *agent, struct plan *plan, struct span folder)
{
	struct arena *const arena = plan->caller->arena;
	const char *const path = arena_printf(arena, "%s/%.*s", plan->caller->home, SPAN_ARG(folder));
	DIR *const skills = opendir(path);
	if (!skills)
		return;
	for (const struct dirent *entry = readdir(skills); entry; entry = readdir(skills))
		if (entry->d_name[0] != '.' &&
		    access(arena_printf(arena, "%s/%s/SKILL.md", path, entry->d_name), F_OK) == 0)
			plan_show(plan, arena_printf(arena, "%s/%s", path, entry->d_name), agent->origin);
	closedir(skills);
}

static void add_to_plan(const struct agent *agent, struct plan *plan)
{
	struct arena *const arena = plan->caller->arena;
	const struct node variables = agent_list(agent, "variables");
	const struct node shown = agent_list(agent, "show");
	const struct node skills = agent_list(agent, "skills");
	for (size_t i = 0; i < variables.count; i++)
		plan_set(plan, arena_copy(arena, variables.items[i].key), variables.items[i].text.ptr);
	for (size_t i = 0; i < shown.count; i++)
		plan_show(plan, arena_printf(arena, "%s/%s", plan->caller->home, shown.items[i].text.ptr),
			  agent->origin);
	for (size_t i = 0; i < skills.count; i++)
		show_skills(agent, plan, skills.items[i].text);
}

bool agent_apply(struct agent *agent, struct policy *policy, struct plan *plan, const char *command, struct error *err)
{
	struct arena *const arena = policy->arena;
	const char *const name = policy->agent ? policy->agent : command ? path_leaf(command) : "none";
	const char *const file = arena_printf(arena, "agents/%s.yaml", name);
	const struct span text = data_get(file);
	struct endpoint endpoint = { 0 };
	if (!text.ptr)
		return true;
	agent->name = policy->agent = name;
	agent->origin = (struct origin){ arena_printf(arena, "agent %s", name), 0 };
	if (!document_parse(arena, file, text, &agent->preset, err) ||
	    !policy_merge_data(policy, file, agent->origin, err) ||
	    !find_endpoint(agent, policy, plan, &endpoint, err) || !policy_allow_grant(policy, &endpoint.grant, err) ||
	    !find_key(agent, policy, plan->caller, &endpoint, err))
		return false;
	add_to_plan(agent, plan);
	return (!agent->key || quieten_sign_in(agent, policy, err)) &&
	       (agent->key || !isatty(STDIN_FILENO) || allow_sign_in(agent, policy, err));
}

void agent_seed(const struct agent *agent, const struct plan *plan, int home)
{
	const struct span placeholder = span_of(agent->key ? variables_get(plan->variables.items, agent->key) : NULL);
	const char *argv[] = { NULL, agent->name, agent->key ? "keyed" : "", placeholder.ptr, span_of(agent->url).ptr,
			       NULL };
	const struct spawn spawn = { argv, (const char *const[]){ NULL }, { -1, -1, STDERR_FILENO, home }, true };
	struct spawn_output output = { .timeout_ms = SEED_TIMEOUT_MS };
	struct error err;
	if (!caller_helper(plan->caller, "ambit-seed", &argv[0], &err) || !spawn_capture(&spawn, &output, &err) ||
	    (output.status != 0 && !fail(&err, NULL, "ambit-seed ended with status %d", output.status)))
		say("the private home is left as it is (%s), so %s may ask to be set up", err.message, agent->name);
	buf_free(&output.text);
}
