/* What is on the role card. The sandbox can read it, so it never names a secret that is withheld. */
#include "cli/card.h"

#include "env/detect.h"
#include "policy/keys.h"

struct collector {
	const struct setup *setup;
	const struct policy *policy;
	struct arena *arena;
	struct card_rows *rows;
};

static struct card_row *add(const struct collector *c, const char *grant, const char *subject, struct origin origin)
{
	struct card_row *const row = LIST_PUSH(c->arena, c->rows);
	*row = (struct card_row){ grant, subject, origin, false };
	return row;
}

static void add_setting(const struct collector *c, enum key_id id, const char *value)
{
	if (value)
		add(c, "set", arena_printf(c->arena, "%s=%s", keys[id].name, value), c->policy->origins[id]);
}

static void collect_settings(const struct collector *c)
{
	const struct policy *const policy = c->policy;
	add_setting(c, KEY_NET, net_tier_name(policy->net));
	add_setting(c, KEY_CREDS, creds_tier_name(policy->creds));
	add_setting(c, KEY_PROFILE, profile_name(policy->profile));
	add_setting(c, KEY_AGENT, policy->agent);
	add_setting(c, KEY_HOME, policy->home);
	add_setting(c, KEY_TIMEOUT, policy->timeout_s > 0 ? arena_printf(c->arena, "%us", policy->timeout_s) : NULL);
}

static const char *mount_word(enum mount_kind kind)
{
	static const char *const words[] = {
		[MOUNT_HIDE] = "hidden",  [MOUNT_READ] = "read",       [MOUNT_WRITE] = "write",
		[MOUNT_HOME] = "private", [MOUNT_SCRATCH] = "private", [MOUNT_TEXT] = "replaced",
		[MOUNT_LINK] = "link",
	};
	return words[kind];
}

struct origin card_mount_origin(const struct policy *policy, const struct mount *mount)
{
	const struct key *const key = mount->origin.line == 0 ? key_find(span_of(mount->origin.source)) : NULL;
	if (!key)
		return mount->origin;
	return policy->origins[key - keys].source ? policy->origins[key - keys]
						  : (struct origin){ "the work folder", 0 };
}

/* Whether the user wrote it, in a role or as a flag. */
static bool is_declared(struct origin origin)
{
	return origin.line > 0 || span_starts(span_of(origin.source), SPAN("--"));
}

static void collect_files(const struct collector *c)
{
	static const enum mount_kind order[] = { MOUNT_WRITE,   MOUNT_READ, MOUNT_HOME,
						 MOUNT_SCRATCH, MOUNT_TEXT, MOUNT_HIDE };
	const struct plan *const plan = &c->setup->plan;
	for (size_t k = 0; k < COUNT(order); k++) {
		for (size_t i = 0; i < plan->mounts.count; i++) {
			const struct mount *const mount = &plan->mounts.items[i];
			if (mount->kind == order[k] && !mount->pin)
				add(c, mount_word(mount->kind), mount->path, card_mount_origin(c->policy, mount))
					->routine = mount->kind != MOUNT_WRITE && !is_declared(mount->origin);
		}
	}
}

static void add_host(const struct collector *c, const char *grant, const struct host_rule *rule)
{
	char text[HOST_TEXT_SIZE];
	add(c, grant, arena_copy(c->arena, span_of(host_rule_format(rule, text))), rule->origin);
}

static void collect_hosts(const struct collector *c)
{
	const struct policy *const policy = c->policy;
	for (size_t i = 0; i < policy->allow.count; i++)
		if (policy_rule_holds(policy, &policy->allow.items[i]))
			add_host(c, "allow", &policy->allow.items[i]);
	for (size_t i = 0; i < policy->allow.bundles.count && !policy->offline; i++) {
		const struct bundle *const bundle = &policy->allow.bundles.items[i];
		if (!bundle->filled)
			add(c, "note", arena_printf(c->arena, "@%s is empty: no registry was found", bundle->name),
			    bundle->origin);
	}
	for (size_t i = 0; i < policy->deny.count; i++)
		add_host(c, "deny", &policy->deny.items[i]);
	if (policy->offline)
		add(c, "deny", "every host (offline)", policy->origins[KEY_OFFLINE]);
	for (size_t i = 0; i < policy->publish.count; i++) {
		const struct publication port = policy->publish.items[i];
		add(c, "publish", arena_printf(c->arena, "%u at 127.0.0.1:%u", port.port, port.host_port), port.origin);
	}
}

const char *card_grant_uses(struct arena *arena, const struct grant *grant)
{
	AUTO_BUF struct buf text = { 0 };
	char host[HOST_TEXT_SIZE];
	for (size_t i = 0; i < grant->methods.count; i++)
		buf_printf(&text, "%s%c", grant->methods.items[i], i + 1 < grant->methods.count ? ',' : ' ');
	buf_printf(&text, "%s%s", host_port_format(grant->host, grant->port, host), grant->path ? grant->path : "");
	if (grant->header)
		buf_printf(&text, " in %s", grant->header);
	return arena_copy(arena, buf_span(&text));
}

static void add_entries(const struct collector *c, const char *grant, const struct entries *entries,
			const char *otherwise)
{
	for (size_t i = 0; i < entries->count; i++)
		add(c, grant, entries->items[i].text, entries->items[i].origin);
	if (entries->count == 0)
		add(c, grant, otherwise, (struct origin){ 0 });
}

static void collect_github(const struct collector *c)
{
	const struct policy *const policy = c->policy;
	const bool pushes = policy->creds == CREDS_GIT_WRITE;
	add(c, "github", pushes ? "read, issues, pull requests, push" : "read, issues, pull requests",
	    policy->origins[KEY_CREDS]);
	if (pushes && policy->merge)
		add(c, "github", "merge", policy->origins[KEY_MERGE]);
	add_entries(c, "repos", &policy->repos, "none, so no write is allowed");
	if (pushes)
		add_entries(c, "branches", &policy->branches, "any branch or tag");
}

static void collect_credentials(const struct collector *c)
{
	const struct credentials *const credentials = &c->setup->credentials;
	if (c->policy->creds != CREDS_NONE)
		collect_github(c);
	for (size_t i = 0; i < credentials->granted.count; i++) {
		const struct credential *const credential = &credentials->granted.items[i];
		const struct grant *const grant = &credential->grant;
		if (credential->missing && (i == 0 || strcmp(credential[-1].grant.name, grant->name) != 0))
			add(c, "note", arena_printf(c->arena, "%s is not found, so a run would stop", grant->name),
			    grant->origin);
		if (!credential->github)
			add(c, "secret",
			    arena_printf(c->arena, "%s for %s", grant->name, card_grant_uses(c->arena, grant)),
			    grant->origin)
				->routine = !is_declared(grant->origin);
	}
}

/* `entry` is the user's rule for it, or NULL. */
static void add_variable(const struct collector *c, const struct variable *variable, const struct entry *entry)
{
	const char *name = variable->name;
	if (entry) {
		add(c, variable->revealed ? "reveal" : "pass", name, entry->origin);
		return;
	}
	if (!variable->listed && placeholder_name(span_of(variables_get(c->setup->environment.envp, name))).len > 0)
		name = arena_printf(c->arena, "%s (placeholder)", name);
	add(c, "pass", name, (struct origin){ variable->listed ? "the reviewed list" : "set by ambit", 0 })->routine =
		true;
}

static void collect_variables(const struct collector *c)
{
	const struct environment *const environment = &c->setup->environment;
	const struct entries *const lists[] = { &c->policy->env, &c->policy->reveal };
	struct table asked = { 0 };
	size_t withheld = 0;
	for (size_t k = 0; k < COUNT(lists); k++) {
		for (size_t i = 0; i < lists[k]->count; i++) {
			struct span text = span_of(lists[k]->items[i].text);
			table_put(c->arena, &asked, span_cut(&text, '='), &lists[k]->items[i]);
		}
	}
	for (size_t i = 0; i < environment->variables.count; i++) {
		const struct variable *const variable = &environment->variables.items[i];
		if (variable->passed)
			add_variable(c, variable, table_get(&asked, span_of(variable->name)));
		else
			withheld++;
	}
	add(c, "withheld", arena_printf(c->arena, "all others (%zu)", withheld), (struct origin){ 0 });
}

void card_collect(const struct setup *setup, struct arena *arena, struct card_rows sections[CARD_SECTIONS])
{
	static void (*const collect[CARD_SECTIONS])(const struct collector *c) = {
		collect_settings, collect_files, collect_hosts, collect_credentials, collect_variables,
	};
	for (size_t i = 0; i < CARD_SECTIONS; i++)
		collect[i](&(struct collector){ setup, setup->policy, arena, &sections[i] });
}
