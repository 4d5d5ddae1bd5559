#include "gate/connection.h"

#include "base/file.h"
#include "gate/head.h"
#include "gate/hello.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	WAIT_MS = 10 * 1000,
};

struct connection *connection_new(struct gate *gate, int client)
{
	struct connection *const connection = mem_alloc(sizeof(*connection));
	connection->gate = gate;
	connection->client = client;
	connection->upstream = -1;
	LIST_INSERT_HEAD(&gate->connections, connection, link);
	gate->connection_count++;
	return connection;
}

static void stop_waiting(struct connection *connection)
{
	watch_stop(&connection->readable);
	watch_stop(&connection->deadline);
	buf_free(&connection->input);
}

void connection_free(struct connection *connection)
{
	const struct relay *const relay = &connection->relay;
	stop_waiting(connection);
	dial_free(connection->dial);
	relay_stop(&connection->relay);
	fd_close(&connection->client);
	fd_close(&connection->upstream);
	if (relay->base)
		gate_record(
			connection->gate, &connection->target,
			(struct audit_event){ .kind = AUDIT_TRAFFIC,
					      .detail = connection->published ? "published" : NULL,
					      .sent = (connection->published ? &relay->in : &relay->out)->moved,
					      .received = (connection->published ? &relay->out : &relay->in)->moved });
	LIST_REMOVE(connection, link);
	connection->gate->connection_count--;
	free(connection);
}

static void reset(struct connection *connection)
{
	socket_reset_on_close(connection->client, true);
	connection_free(connection);
}

static void on_client(int fd, short what, void *context)
{
	struct connection *const connection = context;
	(void)fd;
	if (what & EV_TIMEOUT)
		connection_free(connection);
	else
		connection->step(connection, what & EV_CLOSED);
}

void connection_wait(struct connection *connection, short how, connection_step *step)
{
	struct event_base *const base = connection->gate->base;
	/* Often the bytes are here already, and the loop need not watch for them. */
	if (!step(connection, false))
		return;
	connection->step = step;
	watch_time(&connection->deadline, base, WAIT_MS, on_client, connection);
	if (!watch_fd(&connection->readable, base, connection->client, how, on_client, connection))
		reset(connection);
}

static void on_relay_ended(void *context)
{
	connection_free(context);
}

static void start_relay(struct connection *connection)
{
	struct gate *const gate = connection->gate;
	stop_waiting(connection);
	connection->relay = (struct relay){
		.base = gate->base, .pipes = &gate->pipes, .ended = on_relay_ended, .context = connection
	};
	if (!relay_start(&connection->relay, connection->client, connection->upstream))
		connection_free(connection);
}

static void hand_over(struct connection *connection, const char *name, const struct host_decision *refusal)
{
	const struct gate_hooks *const hooks = &connection->gate->hooks;
	stop_waiting(connection);
	hooks->hand_over(hooks->context, fd_take(&connection->client), name, connection->target.port, refusal);
	connection_free(connection);
}

/* `name` is the one that the client expects a certificate for. Only HTTP can be told why, and only by the broker. */
static void refuse(struct connection *connection, const char *name, const struct host_decision *refusal)
{
	const uint16_t port = connection->target.port;
	if (connection->gate->hooks.hand_over && (port == HTTPS_PORT || port == PORT_HTTP))
		hand_over(connection, name, refusal);
	else
		reset(connection);
}

static void on_dialled(void *context, const struct dial_result *result)
{
	struct connection *const connection = context;
	connection->dial = NULL;
	connection->upstream = result->fd;
	if (result->fd >= 0)
		start_relay(connection);
	else if (result->refused)
		refuse(connection, connection->target.name, &result->problem);
	else
		reset(connection);
}

static void start_dial(struct connection *connection, enum dial_purpose purpose, dial_done *done)
{
	stop_waiting(connection);
	connection->dial = dial_start(connection->gate, &connection->target, purpose, done, connection);
}

/* An address has no name to compare with, so there the server name must be absent or allowed itself. */
static bool server_name_fits(const struct connection *connection, const char *server_name)
{
	const struct target *const target = &connection->target;
	struct host_decision decision = { .verdict = VERDICT_ALLOWED };
	union address literal;
	if (!address_parse(target->name, &literal.storage))
		return strcmp(server_name, target->name) == 0;
	if (server_name[0])
		policy_decide_host(connection->gate->policy, server_name, target->port, &decision);
	return decision.verdict == VERDICT_ALLOWED;
}

static void refuse_hello(struct connection *connection, enum hello hello, const char *server_name)
{
	struct host_decision refusal;
	const bool named = hello == HELLO_WHOLE && server_name[0];
	if (named)
		decision_refuse(&refusal, "connect to that name itself", "the TLS server name is %s", server_name);
	else
		decision_refuse(&refusal, "use TLS with the host's name, or allow another port",
				hello == HELLO_WHOLE ? "the TLS hello has no server name"
						     : "what was sent to port 443 is not a TLS hello");
	gate_record_refusal(connection->gate, &connection->target, &refusal);
	refuse(connection, named ? server_name : connection->target.name, &refusal);
}

/* The hello stays in the socket, for the relay or the broker to read. */
static bool check_hello(struct connection *connection, bool closed)
{
	char bytes[HELLO_MAX];
	char server_name[HOST_NAME_SIZE];
	const ssize_t seen = recv(connection->client, bytes, sizeof(bytes), MSG_PEEK);
	const enum hello hello = hello_parse(span_make(bytes, seen > 0 ? (size_t)seen : 0), server_name);
	if (hello == HELLO_PARTIAL) {
		if (!closed && (seen > 0 || (seen < 0 && errno == EAGAIN)))
			return true;
		connection_free(connection);
	} else if (hello == HELLO_BAD || !server_name_fits(connection, server_name)) {
		refuse_hello(connection, hello, server_name);
	} else if (connection->upstream >= 0) {
		start_relay(connection);
	} else {
		start_dial(connection, DIAL_TUNNEL, on_dialled);
	}
	return false;
}

static bool needs_hello(const struct target *target)
{
	return target->port == HTTPS_PORT && target->kind != HOST_LOOPBACK;
}

static void await_hello(struct connection *connection)
{
	connection_wait(connection, EV_READ | EV_CLOSED | EV_ET, check_hello);
}

static struct connection *connection_to(const struct listener *listener, int client, const char *name)
{
	struct connection *const connection = connection_new(listener->gate, client);
	snprintf(connection->target.name, sizeof(connection->target.name), "%s", name);
	connection->target.port = listener->port;
	return connection;
}

/* The broker makes its own TLS connection, to the allowed name, so a brokered client's hello needs no check. */
static void serve(struct connection *connection, bool only_if_listed)
{
	struct gate *const gate = connection->gate;
	struct target *const target = &connection->target;
	struct host_decision decision;
	if (!gate_judge(gate, target, &decision)) {
		refuse(connection, target->name, &decision);
	} else if (only_if_listed && target->kind != HOST_ADDRESS) {
		decision_refuse(&decision, "look the name up again", "this stand-in address belongs to no name");
		gate_record_refusal(gate, target, &decision);
		refuse(connection, target->name, &decision);
	} else if (gate->hooks.is_brokered(gate->hooks.context, target->name, target->port)) {
		if (gate_record(gate, target, (struct audit_event){ .kind = AUDIT_HOST }))
			hand_over(connection, target->name, NULL);
		else
			reset(connection);
	} else if (needs_hello(target)) {
		await_hello(connection);
	} else {
		start_dial(connection, DIAL_TUNNEL, on_dialled);
	}
}

void connection_serve_outbound(struct listener *listener, int client)
{
	union address dialled = { 0 };
	socklen_t size = sizeof(dialled);
	char name[HOST_NAME_SIZE];
	if (getsockname(client, &dialled.any, &size) < 0) {
		fd_close(&client);
		return;
	}
	const bool known = names_identify(&listener->gate->names, dialled, name);
	serve(connection_to(listener, client, name), !known);
}

void connection_serve_localhost(struct listener *listener, int client)
{
	serve(connection_to(listener, client, "localhost"), false);
}

void connection_serve_published(struct listener *listener, int client)
{
	struct connection *const connection = connection_to(listener, client, "localhost");
	connection->target.kind = HOST_LOOPBACK;
	connection->published = true;
	start_dial(connection, DIAL_INSIDE, on_dialled);
}

static bool discard_input(struct connection *connection, bool closed)
{
	char unread[HEAD_MAX];
	const ssize_t got = recv(connection->client, unread, sizeof(unread), 0);
	if (!closed && (got > 0 || (got < 0 && errno == EAGAIN)))
		return true;
	connection_free(connection);
	return false;
}

/* The reason is in a header too, since most clients show no body of a failed CONNECT. */
static void proxy_refuse(struct connection *connection, const char *status, const char *reason, const char *fix)
{
	AUTO_BUF struct buf words = { 0 };
	AUTO_BUF struct buf reply = { 0 };
	buf_add_printable(&words, span_of(reason));
	buf_add(&words, fix[0] ? SPAN("; ") : SPAN(""));
	buf_add_printable(&words, span_of(fix));
	buf_printf(&reply,
		   "HTTP/1.1 %s\r\nAmbit-Reason: %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
		   "Connection: close\r\n\r\nambit: %s\n",
		   status, buf_text(&words), words.len + strlen("ambit: \n"), buf_text(&words));
	/* Closing with unread input would send a reset, which may overtake the reply. */
	stop_waiting(connection);
	if (fd_write(connection->client, buf_span(&reply)) && shutdown(connection->client, SHUT_WR) == 0)
		connection_wait(connection, EV_READ, discard_input);
	else
		connection_free(connection);
}

static void on_proxy_dialled(void *context, const struct dial_result *result)
{
	struct connection *const connection = context;
	connection->dial = NULL;
	connection->upstream = result->fd;
	if (result->fd < 0)
		proxy_refuse(connection, result->refused ? "403 Forbidden" : "502 Bad Gateway", result->problem.reason,
			     result->problem.fix);
	else if (!fd_write(connection->client, SPAN("HTTP/1.1 200 Connection established\r\n\r\n")))
		connection_free(connection);
	else if (needs_hello(&connection->target))
		await_hello(connection);
	else
		start_relay(connection);
}

/* The log quotes nothing of it, since its URL may hold a secret. A client that sent nothing only tried the port. */
static void refuse_request(struct connection *connection)
{
	const struct audit_event event = { .kind = AUDIT_FAULT,
					   .refused = true,
					   .subject = "a request",
					   .reason = "this proxy serves only a well-formed CONNECT",
					   .fix = "send CONNECT HOST:PORT HTTP/1.1, with a head of 16 KiB at most" };
	if (connection->input.len > 0)
		audit_record(connection->gate->audit, &event);
	proxy_refuse(connection, "400 Bad Request", event.reason, event.fix);
}

static bool read_connect(struct connection *connection, bool closed)
{
	struct target *const target = &connection->target;
	struct host_decision decision;
	const enum head head = head_read(connection->client, &connection->input);
	(void)closed;
	/* The client may hold the rest back until this much is acknowledged. */
	if (head == HEAD_PARTIAL && connection->input.len > 0)
		socket_acknowledge_at_once(connection->client, true);
	if (head == HEAD_PARTIAL)
		return true;
	if (head == HEAD_BAD || !head_parse_connect(buf_span(&connection->input), target->name, &target->port))
		refuse_request(connection);
	else if (gate_judge(connection->gate, target, &decision))
		start_dial(connection, DIAL_TUNNEL, on_proxy_dialled);
	else
		proxy_refuse(connection, "403 Forbidden", decision.reason, decision.fix);
	return false;
}

void connection_serve_proxy(struct listener *listener, int client)
{
	const struct gate *const gate = listener->gate;
	struct connection *const connection = connection_new(listener->gate, client);
	if (gate->admits(gate->hooks.context, client))
		connection_wait(connection, EV_READ, read_connect);
	else
		reset(connection);
}
