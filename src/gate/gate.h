/* The host filter: answers the sandbox's DNS, judges each connection, and relays it or hands it to the broker. */
#pragma once

#include "audit/audit.h"
#include "policy/policy.h"

struct event_base;
struct gate;

/* What the gate needs from the rest of a run. */
struct gate_hooks {
	void *context;
	/* Whether connections to this allowed host must go through the broker. */
	bool (*is_brokered)(void *context, const char *name, uint16_t port);
	/*
	 * Takes a client of which no byte has been read. With `refusal`, the broker only answers 403 with its reason
	 * and fix, in TLS or in plain HTTP as the client speaks.
	 */
	void (*hand_over)(void *context, int client, const char *name, uint16_t port,
			  const struct host_decision *refusal);
	/* A non-blocking listener for the sandbox: on its loopback, or on every address outside it. -1 sets errno. */
	int (*open_listener)(void *context, bool loopback, int family, uint16_t port);
	/* A new non-blocking TCP socket in the sandbox's network namespace. -1 sets errno. */
	int (*open_inside)(void *context, int family);
};

/* Borrows its arguments and copies `hooks`. */
struct gate *gate_new(struct event_base *base, const struct caller *caller, struct policy *policy, struct audit *audit,
		      const struct gate_hooks *hooks);
/*
 * Once the command has ended: runs the loop until what it sent last has gone upstream, for two seconds at most.
 * Returns at once if nothing is under way. The hooks must still work.
 */
void gate_finish(struct gate *gate);
/* Closes every connection and records the bytes moved. Accepts NULL. */
void gate_free(struct gate *gate);

/* The ports to listen on outside the sandbox, each once: the allowed ones, and those where a refusal is likely. */
size_t gate_ports(const struct policy *policy, struct arena *arena, uint16_t **ports);
/* Whether the sandbox needs a route for IPv6, and so dual-stack listeners: only for an IPv6 literal among the rules. */
bool gate_needs_ipv6(const struct policy *policy);
/* These take the sandbox's sockets, all bound and non-blocking, and the listeners with TCP_NODELAY. Every address but
 * the sandbox's own reaches them. */
MUST_USE bool gate_serve_dns(struct gate *gate, int udp, int tcp_listener, struct error *err);
MUST_USE bool gate_serve_port(struct gate *gate, int listener, uint16_t port, struct error *err);
/* A raw IPv4 socket for TCP, beside those listeners: it tells of connections to the ports that have none. */
MUST_USE bool gate_serve_knocks(struct gate *gate, int raw, struct error *err);
/* Sets up the rest through the hooks: `localhost:PORT` rules, `publish`, and the control socket of `ambit allow`. */
MUST_USE bool gate_start(struct gate *gate, struct error *err);

/* Takes a listener, and serves HTTP CONNECT on it to the clients that `admits` accepts. Of the hooks it needs only the
 * context. */
MUST_USE bool gate_serve_proxy(struct gate *gate, int listener, bool (*admits)(void *context, int client),
			       struct error *err);
/* Closes the listeners and runs the loop until the last connection ends, the time is up or the loop is broken. */
void gate_drain(struct gate *gate, uint32_t timeout_s);

/*
 * Connects to an allowed host for the broker, under the same rules as a tunnel. Calls `done` once, never before
 * returning, with a non-blocking socket that it takes, or with -1 and the reason. gate_free drops it uncalled.
 */
void gate_dial(struct gate *gate, const char *name, uint16_t port,
	       void (*done)(void *context, int fd, const char *reason), void *context);
