/* Four lines: a host rule, a host, a secret's grant and a request's target. */
#include "policy/grant.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_host(struct policy *policy, struct span entry, struct span host)
{
	const struct origin origin = { "fuzz", 0 };
	char name[HOST_NAME_SIZE];
	char again[HOST_NAME_SIZE];
	char text[HOST_TEXT_SIZE];
	uint16_t port = HTTPS_PORT;
	uint16_t port_again = HTTPS_PORT;
	struct host_decision decision;
	struct error err;
	if (!host_rules_add(policy, &policy->allow, entry, origin, &err) || !host_port_parse(host, name, &port))
		return;
	if (!host_port_parse(span_of(host_port_format(name, port, text)), again, &port_again) ||
	    strcmp(name, again) != 0 || port != port_again)
		abort();
	policy_decide_name(policy, name, &decision);
	/* What a rule allows, the same rule written out again denies. */
	for (size_t i = 0; i < policy->allow.count; i++)
		if (!host_rules_add(policy, &policy->deny, span_of(host_rule_format(&policy->allow.items[i], text)),
				    origin, &err))
			abort();
	policy_decide_host(policy, name, port, &decision);
	if (decision.verdict != VERDICT_REFUSED)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct span rest = span_make(data, size);
	struct policy policy;
	struct grant grant = { 0 };
	struct error err;
	policy_init(&policy, &arena);
	const struct span entry = span_cut(&rest, '\n');
	check_host(&policy, entry, span_cut(&rest, '\n'));
	if (grant_parse(&arena, span_cut(&rest, '\n'), &grant, &err) && grant.path &&
	    !grant_refuse_request(&grant, SPAN("GET"), rest)) {
		const struct span path = span_cut(&rest, '?');
		if (memmem(path.ptr, path.len, "/../", 4))
			abort();
	}
	return 0;
}
