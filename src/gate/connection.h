/* One accepted client, from its verdict to its last byte. */
#pragma once

#include "gate/dial.h"

#include "base/buf.h"

enum {
	CONNECTIONS_MAX = 4096,
};

struct connection;
/* Returns true to wait for more input; with false it has freed the connection or moved it on. */
typedef bool connection_step(struct connection *connection, bool closed);

struct connection {
	struct gate *gate;
	LIST_ENTRY(connection) link;
	int client;
	int upstream;
	struct target target;
	bool published; /* it comes from the host */
	connection_step *step;
	struct event readable;
	struct event deadline;
	struct buf input;
	struct dial *dial;
	struct relay relay;
};

/* Takes `client`. */
struct connection *connection_new(struct gate *gate, int client);
void connection_free(struct connection *connection);
/*
 * Calls `step` now and whenever the client has sent more, for ten seconds in all. With EV_ET in `how` the step may
 * leave the bytes unread, and `closed` tells that no more will come. May free the connection.
 */
void connection_wait(struct connection *connection, short how, connection_step *step);

/* For gate_listen: an address outside the sandbox, an allowed port of its loopback, a published port, CONNECT. */
void connection_serve_outbound(struct listener *listener, int client);
void connection_serve_localhost(struct listener *listener, int client);
void connection_serve_published(struct listener *listener, int client);
void connection_serve_proxy(struct listener *listener, int client);
