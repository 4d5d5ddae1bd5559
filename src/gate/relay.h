/* Moves bytes both ways between two sockets, and passes on how each direction ends. */
#pragma once

#include "gate/watch.h"

/* What a gate's relays share. Starts as { 0 }. */
struct pipes {
	size_t open;
	bool has_spare;
	int spare[2];
	char *copy; /* for when every pipe is taken */
};

struct flow {
	struct relay *relay;
	int from;
	int to;
	struct event readable;
	struct event writable;
	int pipe[2]; /* only while `held` */
	size_t held;
	uint64_t moved;
	bool ending; /* the end of its input has arrived, behind what is still to read */
	bool ended;
	bool cut; /* its source was reset */
};

struct relay {
	struct event_base *base;
	struct pipes *pipes;
	struct flow out; /* from the client */
	struct flow in;
	bool broken; /* a socket has failed; the other is closed once it has been sent what came before */
	void (*ended)(void *context);
	void *context;
};

/* Borrows the sockets. `relay` has base, pipes, ended and context set. `ended` must call relay_stop. */
MUST_USE bool relay_start(struct relay *relay, int client, int upstream);
/* Afterwards, closing a socket resets it unless all that was meant for it has arrived. Accepts a zeroed relay. */
void relay_stop(struct relay *relay);
void pipes_free(struct pipes *pipes);

/* Whether closing `fd`, or the death of this process, sends a reset in place of an orderly end. */
void socket_reset_on_close(int fd, bool reset);
