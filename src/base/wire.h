/*
 * Messages between ambit's own processes, over SOCK_SEQPACKET: a type, then fields, and perhaps descriptors.
 * Each channel has its own enum of types. Both ends come from one build, so the encoding has no version.
 */
#pragma once

#include "base/buf.h"

enum {
	WIRE_MAX = 64 * 1024,
	WIRE_FDS_MAX = 16,
};

/* To write one: wire_begin, any wire_put calls, wire_send. `message` may be used again. */
void wire_begin(struct buf *message, uint32_t type);
void wire_put(struct buf *message, struct span field);
void wire_put_number(struct buf *message, uint64_t number);
/* The descriptors stay the caller's. Sets errno: EAGAIN if a non-blocking channel is full. */
MUST_USE bool wire_send(int channel, const struct buf *message, const int *fds, size_t fd_count);

struct wire {
	uint32_t type;
	struct span rest; /* the fields not yet taken */
	bool broken;      /* a field was missing or malformed */
	size_t fd_count;
	int fds[WIRE_FDS_MAX]; /* take with fd_take; wire_release closes the others */
	struct span whole;
	char *storage;
};

/* Sets errno: EAGAIN, EPIPE once the other end has closed, EBADMSG for a cut message. `*message` starts as { 0 }. */
MUST_USE bool wire_receive(int channel, struct wire *message);
/* Starts reading a message that is already in memory. */
void wire_open(struct wire *message, struct span bytes);
/* Closes the descriptors that nobody took, and wipes the bytes. */
void wire_release(struct wire *message);
#define AUTO_WIRE __attribute__((cleanup(wire_release)))

/* These yield an empty value on a bad field; ask wire_done before acting on any. */
struct span wire_get(struct wire *message);
/* A field without NUL bytes, as a string. */
const char *wire_get_text(struct wire *message);
uint64_t wire_get_number(struct wire *message, uint64_t most);
/* Whether every field was good and none is left. */
MUST_USE bool wire_done(const struct wire *message);
