/* Secrets that a role grants, and which requests may carry them. The broker and `ambit why` share the verdict. */
#pragma once

#include "policy/policy.h"

/* Parses NAME[@HOST[:PORT][/PATH]] into those fields of *grant. */
MUST_USE bool grant_parse(struct arena *arena, struct span text, struct grant *grant, struct error *err);
/* The same for HOST[:PORT][/PATH] alone, as the store records it. A path that the grant has already stays. */
MUST_USE bool grant_parse_host(struct arena *arena, struct span text, struct grant *grant, struct error *err);
MUST_USE bool grant_set_path(struct arena *arena, struct span path, struct grant *grant, struct error *err);
MUST_USE bool grant_set_header(struct arena *arena, struct span header, struct grant *grant, struct error *err);
MUST_USE bool grant_add_method(struct arena *arena, struct span method, struct grant *grant, struct error *err);

/* Allows the grant's host, if it has one. `deny` and `offline` still win. */
MUST_USE bool policy_allow_grant(struct policy *policy, const struct grant *grant, struct error *err);
/* That, and adds a copy to policy->secrets. */
MUST_USE bool policy_add_grant(struct policy *policy, const struct grant *grant, struct error *err);

/* Whether it would echo the request with its secret, or open a tunnel. */
bool grant_bars_method(struct span method);
/* Whether a request to the grant's own host is within its methods and path. NULL if so, else the reason. */
const char *grant_refuse_request(const struct grant *grant, struct span method, struct span target);
