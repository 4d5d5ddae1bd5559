#include "policy/policy.h"

#include "base/buf.h"

const char *net_tier_name(enum net_tier tier)
{
	static const char *const names[] = { "none", "board", "git", "open" };
	return names[tier];
}

const char *creds_tier_name(enum creds_tier tier)
{
	static const char *const names[] = { "none", "board", "git-write" };
	return names[tier];
}

const char *profile_name(enum profile profile)
{
	static const char *const names[] = { "analyst", "executor", "nested" };
	return names[profile];
}

const char *origin_format(struct arena *arena, struct origin origin)
{
	if (!origin.source)
		return "default";
	return origin.line > 0 ? arena_printf(arena, "%s:%u", origin.source, origin.line) : origin.source;
}

void policy_init(struct policy *policy, struct arena *arena)
{
	*policy = (struct policy){ .arena = arena, .fs_work = ACCESS_WRITE, .profile = PROFILE_EXECUTOR };
}

void policy_warn(struct policy *policy, struct origin origin, const char *format, ...)
{
	AUTO_BUF struct buf text = { 0 };
	va_list arguments;
	buf_printf(&text, "%s: ", origin_format(policy->arena, origin));
	va_start(arguments, format);
	buf_vprintf(&text, format, arguments);
	va_end(arguments);
	strings_add(policy->arena, &policy->warnings, arena_copy(policy->arena, buf_span(&text)));
}

static void warn_of_creds(struct policy *policy)
{
	static const char *const hosts[] = { "api.github.com", "github.com" };
	struct host_decision decision;
	if (policy->merge && policy->creds != CREDS_GIT_WRITE)
		policy_warn(policy, policy->origins[KEY_MERGE],
			    "merge does nothing with creds %s; set creds to git-write, or leave merge out",
			    creds_tier_name(policy->creds));
	for (size_t i = 0; i < COUNT(hosts) && policy->creds != CREDS_NONE; i++) {
		policy_decide_host(policy, hosts[i], HTTPS_PORT, &decision);
		if (decision.verdict == VERDICT_ALLOWED)
			continue;
		policy_warn(policy, policy->origins[KEY_CREDS], "creds is %s, but %s is refused: %s; %s",
			    creds_tier_name(policy->creds), hosts[i], decision.reason,
			    decision.rule || policy->offline ? decision.fix : "set net to board or above");
		return;
	}
}

/* Where a deny rule that names no port covers the hosts of `open`, which are allowed on its port. */
static void warn_of_port(struct policy *policy, const struct host_rule *open)
{
	char text[HOST_TEXT_SIZE];
	const struct host_rule *const denied = host_rules_find(&policy->deny, host_rule_sample(open, text), HTTPS_PORT);
	if (denied && denied->port_implied && policy_rule_holds(policy, open))
		policy_warn(policy, denied->origin,
			    "this deny rule is for port 443, so %s stays allowed; deny that too, or write :443",
			    host_rule_format(open, text));
}

/* The same, where the allow rule is the wider of the two. */
static void warn_of_wildcards(struct policy *policy)
{
	char sample[HOST_TEXT_SIZE];
	for (size_t i = 0; i < policy->deny.count; i++) {
		struct host_rule open = policy->deny.items[i];
		const struct host_rule *const wide =
			open.port == HTTPS_PORT ? policy_find_port(policy, host_rule_sample(&open, sample)) : NULL;
		if (!wide || (wide->kind == open.kind && strcmp(wide->name, open.name) == 0))
			continue;
		/* Judged as the wildcard's match, which leads to no private address. */
		struct host_decision decision;
		policy_decide_host(policy, host_rule_sample(&open, sample), wide->port, &decision);
		open.port = wide->port;
		if (decision.verdict == VERDICT_ALLOWED)
			warn_of_port(policy, &open);
	}
}

/* Allow rules that can never work, and deny rules that leave another port of their host open. */
static void warn_of_hosts(struct policy *policy)
{
	char text[HOST_TEXT_SIZE];
	char sample[HOST_TEXT_SIZE];
	struct host_decision decision;
	for (size_t i = 0; i < policy->allow.count; i++) {
		const struct host_rule *const rule = &policy->allow.items[i];
		if (rule->kind == HOST_LOOPBACK && rule->port_implied)
			policy_warn(policy, rule->origin, "localhost means port 443 alone; write localhost:PORT");
		if (rule->kind != HOST_ADDRESS && rule->port == HTTPS_PORT)
			continue;
		policy_decide_host(policy, host_rule_sample(rule, sample), rule->port, &decision);
		if (decision.verdict == VERDICT_REFUSED && !decision.rule && !policy->offline)
			policy_warn(policy, rule->origin, "%s stays refused, since %s; remove the rule",
				    host_rule_format(rule, text), decision.reason);
		warn_of_port(policy, rule);
	}
}

bool policy_finish(struct policy *policy, struct error *err)
{
	for (enum net_tier tier = NET_NONE; tier <= policy->net; tier++) {
		const char *const name = net_tier_name(tier);
		const struct origin origin = { arena_printf(policy->arena, "tier %s", name), 0 };
		if (!policy_merge_data(policy, arena_printf(policy->arena, "tiers/%s.yaml", name), origin, err))
			return false;
	}
	warn_of_creds(policy);
	warn_of_hosts(policy);
	warn_of_wildcards(policy);
	return true;
}
