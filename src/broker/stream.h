/* A non-blocking connection, plain or in TLS. It holds buffers only while bytes wait in them. */
#pragma once

#include "base/span.h"

#include <openssl/types.h>

struct event_base;

enum stream_end {
	STREAM_OPEN,
	STREAM_CLOSED,  /* by close_notify */
	STREAM_DROPPED, /* by FIN alone */
	STREAM_BROKEN,  /* by a reset, a TLS error or a timeout */
};

/* Starts as { 0 }. Its owner reads and writes when woken, and then calls stream_settle. */
struct stream {
	struct span input;   /* read, and not yet taken: the owner shortens it from the front */
	enum stream_end end; /* what follows the input */
	bool full;           /* write no more until woken */
	bool deaf;           /* a write failed; later ones are dropped */
	bool closing;
	uint64_t sent;
	uint64_t received;
	SSL *tls;

	int fd;
	struct event *on_readable;
	struct event *on_writable;
	void (*wake)(void *context);
	void *context;
	bool readable;
	bool watched;
	bool abortive;
	bool laden;
	uint32_t patience_s;
	enum stream_end socket_end;
	struct evbuffer *wire_in;
	struct evbuffer *wire_out;
	struct record {
		char *bytes;
		size_t len;
		size_t used; /* the most that it has held */
	} opened, unsealed;
};

/* Takes `fd`. */
void stream_open(struct stream *stream, struct event_base *base, int fd, void (*wake)(void *context), void *context);
/* Leaves { 0 }, and accepts it. */
void stream_close(struct stream *stream);

/* The first byte on the wire, or -1 if there is none yet. */
int stream_peek(struct stream *stream);
/* Takes `tls`. A client's handshake is driven by stream_fill. */
void stream_start_tls(struct stream *stream, SSL *tls);
/* Whether the handshake is complete. A failure shows in `end`. */
bool stream_shake_hands(struct stream *stream);

/* Whether there is input. Reads the socket at most once for each waking, so that no connection starves another. */
bool stream_fill(struct stream *stream);
void stream_write(struct stream *stream, struct span bytes);
/* Ends the sending direction once all is sent; with close_notify if `notify`. */
void stream_shut(struct stream *stream, bool notify);
/* From now until stream_shut takes effect, a close resets the connection, also when the process dies. */
void stream_make_abortive(struct stream *stream, bool abortive);
/* Breaks the stream after this long without input. 0 is for ever. */
void stream_set_patience(struct stream *stream, uint32_t seconds);
/* Sends what was written, and lets go of empty buffers. */
void stream_settle(struct stream *stream);
