/* The verdict on a host, in words that name its cause and its fix. */
#include "policy/address.h"

#include <stdio.h>

#define WRITE(field, ...) snprintf(field, sizeof(field), __VA_ARGS__)

static void name_rule(const char *verb, const struct host_rule *rule, struct host_decision *decision)
{
	AUTO_ARENA struct arena scratch = { 0 };
	char text[HOST_TEXT_SIZE];
	decision->rule = rule;
	WRITE(decision->reason, "%s by the rule %s%s%s (%s)", verb, host_rule_format(rule, text),
	      rule->bundle ? " of @" : "", rule->bundle ? rule->bundle : "", origin_format(&scratch, rule->origin));
}

/* What is known of the address without a resolver. NULL if nothing speaks against it. */
static const char *refuse_literal(const char *name, enum host_kind rule_kind)
{
	struct sockaddr_storage address;
	if (rule_kind == HOST_LOOPBACK)
		return NULL;
	const bool local = host_kind_of(name) == HOST_LOOPBACK || span_ends(span_of(name), SPAN(".localhost"));
	if (!address_parse(local ? "127.0.0.1" : name, &address))
		return NULL;
	return policy_refuse_address(rule_kind, (const struct sockaddr *)&address);
}

static void suggest_allow(const char *name, uint16_t port, struct host_decision *decision)
{
	char host[HOST_TEXT_SIZE];
	const enum host_kind kind = host_kind_of(name);
	const char *const quote = kind == HOST_ADDRESS && strchr(name, ':') ? "'" : "";
	if (refuse_literal(name, kind))
		WRITE(decision->fix, "no rule can allow this address");
	else
		WRITE(decision->fix, "--allow %s%s%s", quote,
		      host_port_format(kind == HOST_LOOPBACK ? "localhost" : name, port, host), quote);
}

static void decide_allow(const struct policy *policy, const char *name, uint16_t port, struct host_decision *decision)
{
	const struct host_rule *const rule = host_rules_find(&policy->allow, name, port);
	const char *const refusal = refuse_literal(name, rule ? rule->kind : host_kind_of(name));
	if (rule && !refusal) {
		decision->verdict = VERDICT_ALLOWED;
		name_rule("allowed", rule, decision);
		return;
	}
	if (refusal)
		WRITE(decision->reason, "%s", refusal);
	else if (port == HTTPS_PORT)
		WRITE(decision->reason, "not in network tier %s or the allow list", net_tier_name(policy->net));
	else
		WRITE(decision->reason, "no rule allows this host on port %u", port);
	suggest_allow(name, port, decision);
}

void policy_decide_host(const struct policy *policy, const char *name, uint16_t port, struct host_decision *decision)
{
	AUTO_ARENA struct arena scratch = { 0 };
	const struct host_rule *const denied = host_rules_find(&policy->deny, name, port);
	*decision = (struct host_decision){ .verdict = VERDICT_REFUSED };
	if (denied) {
		name_rule("denied", denied, decision);
		WRITE(decision->fix, "remove that deny rule (%s)", origin_format(&scratch, denied->origin));
	} else if (policy->offline) {
		WRITE(decision->reason, "the run is offline (%s)",
		      origin_format(&scratch, policy->origins[KEY_OFFLINE]));
		WRITE(decision->fix, "run without --offline or `offline: true`");
	} else {
		decide_allow(policy, name, port, decision);
	}
	decision->quiet = decision->verdict == VERDICT_REFUSED && host_rules_find(&policy->quiet, name, port);
}

bool policy_rule_holds(const struct policy *policy, const struct host_rule *rule)
{
	char text[HOST_TEXT_SIZE];
	const char *const name = host_rule_sample(rule, text);
	return !policy->offline && !host_rules_find(&policy->deny, name, rule->port) &&
	       !refuse_literal(name, rule->kind);
}

void policy_decide_name(const struct policy *policy, const char *name, struct host_decision *decision)
{
	const struct host_rule *const rule = policy_find_port(policy, name);
	policy_decide_host(policy, name, rule ? rule->port : HTTPS_PORT, decision);
}
