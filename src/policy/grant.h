/* Which requests may carry a secret. The broker and `ambit why` share it. */
#pragma once

#include "policy/policy.h"

/* Whether a request to the grant's own host is within its methods and path. NULL if so, else the reason. */
const char *grant_refuse_request(const struct grant *grant, struct span method, struct span target);
