#include "gate/control.h"
#include "gate/gate.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int open_nothing(void *context, bool loopback, int family, uint16_t port)
{
	(void)context, (void)loopback, (void)family, (void)port;
	return -1;
}

/* The input is a message, and then an entry in a good one. Neither makes a denied host allowed. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_BUF struct buf good = { 0 };
	AUTO_BUF struct buf reply = { 0 };
	struct audit *const audit = audit_new();
	struct policy policy;
	struct host_decision decision;
	struct error err;
	policy_init(&policy, &arena);
	if (!host_rules_add(&policy, &policy.deny, SPAN("a.test"), (struct origin){ "--deny", 0 }, &err))
		abort();
	struct gate *const gate =
		gate_new(NULL, NULL, &policy, audit, &(struct gate_hooks){ .open_listener = open_nothing });
	wire_begin(&good, CONTROL_ALLOW);
	wire_put(&good, span_make(data, size));
	for (size_t i = 0; i < 2; i++) {
		struct wire request = { 0 };
		wire_open(&request, i == 0 ? span_make(data, size) : buf_span(&good));
		control_answer(gate, &request, &reply);
	}
	policy_decide_host(&policy, "a.test", HTTPS_PORT, &decision);
	if (decision.verdict != VERDICT_REFUSED)
		abort();
	gate_free(gate);
	audit_close(audit, 0, true);
	return 0;
}
