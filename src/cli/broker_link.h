/* The supervisor's end of ambit-broker: starts it on first use, dials for it, and logs what it reports. */
#pragma once

#include "cli/credentials.h"
#include "gate/gate.h"

struct broker_link;

/* Has the CA made, unless the state holds one, and adds to the plan what makes programs inside trust it. */
MUST_USE bool broker_link_trust(struct plan *plan, const struct credentials *credentials, struct error *err);

/* Borrows its arguments and starts nothing yet. */
struct broker_link *broker_link_new(struct event_base *base, const struct caller *caller, const struct policy *policy,
				    struct credentials *credentials, struct gate *gate, struct audit *audit);
/* The two gate_hooks of the same names. */
bool broker_link_is_brokered(const struct broker_link *link, const char *name, uint16_t port);
void broker_link_hand_over(struct broker_link *link, int client, const char *name, uint16_t port,
			   const struct host_decision *refusal);
/* Collects the broker's last events, ends it and waits for it. Comes before gate_free. Accepts NULL. */
void broker_link_free(struct broker_link *link);
