/* Connects to a host that the name rules have allowed: resolves it, applies the address rules, and races the rest. */
#pragma once

#include "gate/core.h"

struct dial_result {
	int fd;                       /* the callee takes it; -1 if there is none, which has been logged */
	bool refused;                 /* by a rule, as against a failure */
	struct host_decision problem; /* its reason and fix */
};

enum dial_purpose {
	DIAL_TUNNEL, /* logs the verdict before it connects */
	DIAL_BROKER,
	DIAL_INSIDE, /* to the sandbox's own loopback */
};

typedef void dial_done(void *context, const struct dial_result *result);

/* Calls `done` once, never before returning, and then frees the dial. */
struct dial *dial_start(struct gate *gate, const struct target *target, enum dial_purpose purpose, dial_done *done,
			void *context);
/* Drops a dial without calling back. Accepts NULL. */
void dial_free(struct dial *dial);
