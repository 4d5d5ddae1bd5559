#include "gate/gate.h"

#include "base/file.h"
#include "gate/connection.h"
#include "gate/control.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	ACCEPTS_PER_WAKE = 16,
	ACCEPT_PAUSE_MS = 100,
	FINISH_MS = 2000,
};

void decision_refuse(struct host_decision *decision, const char *fix, const char *format, ...)
{
	va_list arguments;
	*decision = (struct host_decision){ 0 };
	va_start(arguments, format);
	vsnprintf(decision->reason, sizeof(decision->reason), format, arguments);
	va_end(arguments);
	snprintf(decision->fix, sizeof(decision->fix), "%s", fix);
}

bool gate_record(struct gate *gate, const struct target *target, struct audit_event event)
{
	char subject[HOST_TEXT_SIZE];
	event.subject = host_port_format(target->name, target->port, subject);
	return audit_record(gate->audit, &event);
}

void gate_record_refusal(struct gate *gate, const struct target *target, const struct host_decision *refusal)
{
	gate_record(gate, target,
		    (struct audit_event){ .kind = AUDIT_HOST,
					  .refused = true,
					  .quiet = refusal->quiet,
					  .reason = refusal->reason,
					  .fix = refusal->fix });
}

bool gate_judge(struct gate *gate, struct target *target, struct host_decision *decision)
{
	policy_decide_host(gate->policy, target->name, target->port, decision);
	if (decision->verdict != VERDICT_ALLOWED) {
		gate_record_refusal(gate, target, decision);
		return false;
	}
	target->kind = decision->rule->kind;
	return true;
}

static void record_overload(struct gate *gate, const char *reason, const char *fix)
{
	audit_record(gate->audit, &(struct audit_event){
					  .kind = AUDIT_FAULT, .subject = "to accept", .reason = reason, .fix = fix });
}

static void on_listener(int fd, short what, void *context)
{
	struct listener *const listener = context;
	struct gate *const gate = listener->gate;
	bool paused = (what & EV_TIMEOUT) &&
		      !watch_fd(&listener->event, gate->base, listener->fd, EV_READ, on_listener, listener);
	for (uint32_t i = 0; fd >= 0 && i < ACCEPTS_PER_WAKE; i++) {
		int client = accept4(fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
		if (client < 0) {
			/* Without a descriptor the client stays queued, and the loop would spin on it. */
			paused = errno != EAGAIN && errno != ECONNABORTED;
			if (paused)
				record_overload(gate, strerror(errno), "raise the hard limit of `ulimit -n`");
			break;
		}
		/* The control socket has no port, and serves the user however many connections the command holds. */
		if (gate->connection_count < CONNECTIONS_MAX || listener->port == 0) {
			listener->serve(listener, client);
			continue;
		}
		record_overload(gate, "4096 connections are open", "close some");
		socket_reset_on_close(client, true);
		fd_close(&client);
	}
	if (paused)
		watch_time(&listener->event, gate->base, ACCEPT_PAUSE_MS, on_listener, listener);
}

bool gate_listen(struct gate *gate, int fd, uint16_t port, void (*serve)(struct listener *, int), struct error *err)
{
	if (fd < 0)
		return fail_errno(err, NULL, "cannot listen on port %u", port);
	struct listener *const listener = arena_alloc(&gate->arena, sizeof(*listener));
	*listener = (struct listener){ .gate = gate, .fd = fd, .port = port, .serve = serve };
	LIST_INSERT_HEAD(&gate->listeners, listener, link);
	return watch_fd(&listener->event, gate->base, fd, EV_READ, on_listener, listener) ||
	       fail_errno(err, NULL, "cannot watch a listener");
}

bool gate_is_listening(const struct gate *gate, uint16_t port, void (*serve)(struct listener *, int))
{
	for (const struct listener *each = LIST_FIRST(&gate->listeners); each; each = LIST_NEXT(each, link))
		if (each->port == port && each->serve == serve)
			return true;
	return false;
}

struct port_list {
	LIST(uint16_t) ports;
	struct table seen;
};

static void add_port(struct arena *arena, struct port_list *list, const uint16_t *port)
{
	const struct span key = span_make(port, sizeof(*port));
	if (table_get(&list->seen, key))
		return;
	table_put(arena, &list->seen, key, list);
	*LIST_PUSH(arena, &list->ports) = *port;
}

size_t gate_ports(const struct policy *policy, struct arena *arena, uint16_t **ports)
{
	static const uint16_t likely[] = { HTTPS_PORT, PORT_HTTP, PORT_SSH };
	struct port_list list = { 0 };
	for (size_t i = 0; i < COUNT(likely); i++)
		add_port(arena, &list, &likely[i]);
	for (size_t i = 0; i < policy->allow.count; i++)
		if (policy->allow.items[i].kind != HOST_LOOPBACK)
			add_port(arena, &list, &policy->allow.items[i].port);
	*ports = list.ports.items;
	return list.ports.count;
}

bool gate_needs_ipv6(const struct policy *policy)
{
	for (size_t i = 0; i < policy->allow.count; i++)
		if (policy->allow.items[i].kind == HOST_ADDRESS && strchr(policy->allow.items[i].name, ':'))
			return true;
	return false;
}

struct gate *gate_new(struct event_base *base, const struct caller *caller, struct policy *policy, struct audit *audit,
		      const struct gate_hooks *hooks)
{
	struct gate *const gate = mem_alloc(sizeof(*gate));
	*gate = (struct gate){ .base = base,
			       .caller = caller,
			       .policy = policy,
			       .audit = audit,
			       .hooks = *hooks,
			       .has_ipv6 = gate_needs_ipv6(policy),
			       .dns = -1,
			       .knocks = -1,
			       .resolver = { .base = base } };
	return gate;
}

bool gate_serve_port(struct gate *gate, int listener, uint16_t port, struct error *err)
{
	return gate_listen(gate, listener, port, connection_serve_outbound, err);
}

bool gate_serve_proxy(struct gate *gate, int listener, bool (*admits)(void *context, int client), struct error *err)
{
	socket_acknowledge_at_once(listener, false);
	gate->admits = admits;
	return gate_listen(gate, listener, PORT_HTTP, connection_serve_proxy, err);
}

static bool serve_localhost(struct gate *gate, uint16_t port, struct error *err)
{
	const struct gate_hooks *const hooks = &gate->hooks;
	for (size_t i = 0; i < gate->policy->publish.count; i++)
		if (gate->policy->publish.items[i].port == port)
			return fail(err, "drop one of the two, or use another port",
				    "port %u inside cannot both be published and lead to the host's localhost", port);
	if (!gate_listen(gate, hooks->open_listener(hooks->context, true, AF_INET, port), port,
			 connection_serve_localhost, err))
		return error_hint(err, "a program inside may be using that port");
	/* A kernel without IPv6 has no ::1 for clients to try. */
	const int v6 = hooks->open_listener(hooks->context, true, AF_INET6, port);
	return v6 < 0 || gate_listen(gate, v6, port, connection_serve_localhost, err);
}

static bool serve_localhosts(struct gate *gate, struct error *err)
{
	for (size_t i = 0; i < gate->policy->allow.count; i++) {
		const struct host_rule *const rule = &gate->policy->allow.items[i];
		if (rule->kind == HOST_LOOPBACK && !gate_is_listening(gate, rule->port, connection_serve_localhost) &&
		    !serve_localhost(gate, rule->port, err))
			return false;
	}
	return true;
}

bool gate_follow_policy(struct gate *gate, struct error *err)
{
	const struct gate_hooks *const hooks = &gate->hooks;
	AUTO_ARENA struct arena scratch = { 0 };
	uint16_t *ports = NULL;
	const size_t count = gate_ports(gate->policy, &scratch, &ports);
	for (size_t i = 0; i < count; i++) {
		const uint16_t port = ports[i];
		const int family = gate->has_ipv6 ? AF_INET6 : AF_INET;
		if (!gate_is_listening(gate, port, connection_serve_outbound) &&
		    !gate_serve_port(gate, hooks->open_listener(hooks->context, false, family, port), port, err))
			return false;
	}
	return serve_localhosts(gate, err);
}

static bool publish(struct gate *gate, struct publication publication, struct error *err)
{
	const union address address = {
		.v4 = { AF_INET, htons(publication.host_port), .sin_addr = { htonl(INADDR_LOOPBACK) } },
	};
	const int fd = address_listen(&address.any, sizeof(address), SOCK_STREAM);
	if (fd >= 0)
		return gate_listen(gate, fd, publication.port, connection_serve_published, err);
	error_set(err, errno, NULL, "cannot publish on 127.0.0.1:%u", publication.host_port);
	return error_hint(err, "choose another port of the host with --publish HOSTPORT:%u", publication.port);
}

bool gate_start(struct gate *gate, struct error *err)
{
	for (size_t i = 0; i < gate->policy->publish.count; i++)
		if (!publish(gate, gate->policy->publish.items[i], err))
			return false;
	return serve_localhosts(gate, err) && control_open(gate, err);
}

static void close_listeners(struct gate *gate)
{
	for (struct listener *each = LIST_FIRST(&gate->listeners); each; each = LIST_NEXT(each, link)) {
		watch_stop(&each->event);
		fd_close(&each->fd);
	}
}

static void on_time_up(int fd, short what, void *context)
{
	(void)fd, (void)what;
	*(bool *)context = true;
}

static void run_while(struct gate *gate, bool (*busy)(const struct gate *), uint32_t timeout_ms)
{
	struct event timer = { 0 };
	bool over = !busy(gate);
	if (!over)
		watch_time(&timer, gate->base, timeout_ms, on_time_up, &over);
	while (!over && event_base_loop(gate->base, EVLOOP_ONCE) == 0)
		over = over || !busy(gate) || event_base_got_break(gate->base);
	watch_stop(&timer);
}

/* Whether bytes from the sandbox have yet to leave. */
static bool is_sending(const struct gate *gate)
{
	for (const struct connection *each = LIST_FIRST(&gate->connections); each; each = LIST_NEXT(each, link)) {
		char byte;
		const struct flow *const flow = each->published ? &each->relay.in : &each->relay.out;
		if (each->relay.base ? !flow->ended
				     : !each->published && recv(each->client, &byte, sizeof(byte), MSG_PEEK) > 0)
			return true;
	}
	return false;
}

void gate_finish(struct gate *gate)
{
	run_while(gate, is_sending, FINISH_MS);
}

static bool has_connections(const struct gate *gate)
{
	return gate->connection_count > 0;
}

void gate_drain(struct gate *gate, uint32_t timeout_s)
{
	close_listeners(gate);
	run_while(gate, has_connections, timeout_s * 1000);
}

void gate_free(struct gate *gate)
{
	if (!gate)
		return;
	if (gate->control_path)
		unlink(gate->control_path);
	close_listeners(gate);
	watch_stop(&gate->dns_readable);
	fd_close(&gate->dns);
	watch_stop(&gate->knocks_readable);
	fd_close(&gate->knocks);
	while (!LIST_EMPTY(&gate->connections))
		connection_free(LIST_FIRST(&gate->connections));
	while (!LIST_EMPTY(&gate->dials))
		dial_free(LIST_FIRST(&gate->dials));
	resolver_free(&gate->resolver);
	pipes_free(&gate->pipes);
	arena_free(&gate->arena);
	free(gate);
}
