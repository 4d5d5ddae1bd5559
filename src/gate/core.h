/* What the gate's own files share. */
#pragma once

#include "gate/gate.h"
#include "gate/relay.h"
#include "gate/resolve.h"

enum {
	PORT_SSH = 22,
	PORT_DNS = 53,
	PORT_HTTP = 80,
};

/* A host that the command asks for. */
struct target {
	char name[HOST_NAME_SIZE];
	uint16_t port;
	enum host_kind kind; /* of the rule that allowed it */
};

/* The stand-in addresses. None is ever given out twice. */
struct names {
	struct table by_name;
	LIST(const char *) by_number;
	size_t refused;
};

struct listener {
	struct gate *gate;
	int fd;
	uint16_t port;
	void (*serve)(struct listener *listener, int client); /* takes the client */
	struct event event;
	LIST_ENTRY(listener) link;
};

struct gate {
	struct event_base *base;
	const struct caller *caller;
	struct policy *policy;
	struct audit *audit;
	struct gate_hooks hooks;
	struct arena arena;
	LIST_HEAD(, listener) listeners;
	LIST_HEAD(, connection) connections;
	size_t connection_count;
	LIST_HEAD(, dial) dials;
	bool (*admits)(void *context, int client);
	bool has_ipv6; /* the sandbox has a route for IPv6 literals */
	const char *control_path;
	int dns;
	struct event dns_readable;
	int knocks;
	bool knocks_filtered;
	struct event knocks_readable;
	struct names names;
	struct resolver resolver;
	struct pipes pipes;
};

/* Takes `fd`; -1 is an error, with errno. */
MUST_USE bool gate_listen(struct gate *gate, int fd, uint16_t port, void (*serve)(struct listener *, int),
			  struct error *err);
bool gate_is_listening(const struct gate *gate, uint16_t port, void (*serve)(struct listener *, int));
/* Opens the listeners that rules added since the start need. */
MUST_USE bool gate_follow_policy(struct gate *gate, struct error *err);
/* Logs an event whose subject is the target. */
bool gate_record(struct gate *gate, const struct target *target, struct audit_event event);
void gate_record_refusal(struct gate *gate, const struct target *target, const struct host_decision *refusal);
/* Whether the rules allow the target; sets its kind if so, and logs the refusal if not. */
MUST_USE bool gate_judge(struct gate *gate, struct target *target, struct host_decision *decision);
/* Makes `decision` a refusal. */
void decision_refuse(struct host_decision *decision, const char *fix, const char *format, ...) PRINTF(3, 4);

/* Writes the name that an address stands for, or else the address. False if it is a stand-in that no name has. */
bool names_identify(const struct names *names, union address address, char name[HOST_NAME_SIZE]);
