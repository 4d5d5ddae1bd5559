/*
 * One client's connection, and the upstream connection that goes with it. session.c holds both and moves it along;
 * request.c is the way out, and response.c the way back. Each step returns whether it got anywhere.
 */
#pragma once

#include "broker/broker.h"
#include "broker/reply.h"
#include "broker/stream.h"
#include "broker/swap.h"
#include "broker/websocket.h"

enum phase {
	PHASE_GREETING,   /* is it TLS? */
	PHASE_HEAD,       /* between requests, or in a head */
	PHASE_JUDGING,    /* GitHub's rules are reading the body */
	PHASE_DRAINING,   /* the answer is ready, and goes out once the body has been read */
	PHASE_WAITING,    /* for the supervisor, to log the request or to fetch a new value */
	PHASE_CONNECTING, /* the request, or a look-up, goes out once the upstream is verified */
	PHASE_LOOKING_UP,
	PHASE_FORWARDING,
	PHASE_WEBSOCKET,
	PHASE_CLOSING, /* the client is read to its end, since closing on unread bytes would reset what was sent */
	PHASE_ENDED,
};

/* One request and its response. Starts as { 0 }. */
struct exchange {
	bool expects_continue; /* the client waits for 100 Continue */
	struct github_request *github;
	struct span look_up; /* what GitHub is to be asked first, or empty */
	struct buf looked_up;
	struct span judged; /* the front of the body, which GitHub's rules hold */
	struct buf kept;    /* the rest so far, in case the request must be sent again */
	bool spent;         /* some of the body was not kept */
	bool may_be_stale;  /* the upstream connection had been lying idle */
	bool rotated;

	bool answering; /* the final head has gone to the client */
	bool keep_alive;
	enum http_framing framing;
	struct masking masking;
	struct buf answer;
};

struct session {
	LIST_ENTRY(session) next;
	struct broker *broker;
	struct site *site; /* NULL for a refused host, which has the next three */
	char *host;
	char *refusal;
	char *fix;

	enum phase phase;
	struct stream client;
	struct stream upstream;
	bool verified;
	struct ask dial;
	struct ask ask;

	struct http request;
	struct http response;
	struct swap swap;
	struct buf head; /* holds a real value, and so never outlasts one waking */
	struct buf scratch;
	struct exchange exchange;
	struct websocket websocket;
};

/* Takes `client`. Without a `site`, every request is refused with `refusal` and `fix`. */
void session_start(struct broker *broker, int client, struct site *site, const char *host, const char *refusal,
		   const char *fix);
void session_free(struct session *session);
/* Goes as far as it can, and may free the session. */
void session_wake(void *context);

/* Dials, unless there is an upstream connection or one is on its way. */
void session_dial(struct session *session);
void session_hang_up(struct session *session);
/* Goes on to the next request, or closes. */
void session_end_exchange(struct session *session, bool keep_alive);
/* Closes the client as the upstream was closed, so that what was cut never looks complete. */
void session_close(struct session *session, enum stream_end how);
/* Writes a piece of a body; with `trailers`, that is the last. */
void session_write_body(struct stream *stream, enum http_framing framing, struct span piece,
			const struct buf *trailers);

bool request_step(struct session *session);
/* Answers in the upstream's stead, and logs that as a refusal or a fault. */
void request_answer(struct session *session, enum audit_kind kind, const struct answer *answer);
/* Gives GitHub's rules what a look-up returned. */
void request_looked_up(struct session *session, uint16_t status);

bool response_step(struct session *session);
/* The upstream has failed, and is closed. `fix` may be NULL. */
void response_fail(struct session *session, const char *problem, const char *fix);
