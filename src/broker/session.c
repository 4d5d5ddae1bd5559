#include "broker/session.h"

#include "broker/github.h"

#include <openssl/ssl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	HANDSHAKE_PATIENCE_S = 30,
	LINGER_PATIENCE_S = 10,
};

static char *copy(const char *text)
{
	return memcpy(mem_alloc(strlen(text) + 1), text, strlen(text) + 1);
}

static void dialled(void *context, const char *problem, int fd)
{
	struct session *const session = context;
	SSL *const tls = fd >= 0 ? tls_connect(&session->broker->tls, session->site->host) : NULL;
	if (tls) {
		stream_open(&session->upstream, session->broker->base, fd, session_wake, session);
		stream_start_tls(&session->upstream, tls);
		stream_set_patience(&session->upstream, HANDSHAKE_PATIENCE_S);
	} else {
		if (fd >= 0)
			close(fd);
		response_fail(session, fd >= 0 ? "TLS cannot be set up" : problem, NULL);
	}
	session_wake(session);
}

void session_dial(struct session *session)
{
	if (!session->upstream.tls && session->dial.id == 0)
		link_dial(&session->broker->link, &session->dial, session->site->host, session->site->port);
}

void session_hang_up(struct session *session)
{
	struct stream *const upstream = &session->upstream;
	/* What is still queued goes out if it can, such as the alert of a failed handshake. */
	stream_settle(upstream);
	if (upstream->sent > 0)
		link_report_traffic(&session->broker->link, session->site->authority, upstream->sent,
				    upstream->received);
	link_cancel(&session->broker->link, &session->dial);
	stream_close(upstream);
	session->verified = false;
}

void session_start(struct broker *broker, int client, struct site *site, const char *host, const char *refusal,
		   const char *fix)
{
	struct session *const session = mem_alloc(sizeof(*session));
	session->broker = broker;
	session->site = site;
	session->host = copy(host);
	session->refusal = copy(refusal);
	session->fix = copy(fix);
	session->dial = (struct ask){ .done = dialled, .context = session };
	session->ask.context = session;
	LIST_INSERT_HEAD(&broker->sessions, session, next);
	broker->session_count++;
	http_begin(&session->request, HTTP_REQUEST, false);
	stream_open(&session->client, broker->base, client, session_wake, session);
	/* Now, so that the two handshakes overlap. */
	if (site)
		session_dial(session);
}

static void clear_exchange(struct session *session)
{
	struct exchange *const exchange = &session->exchange;
	link_cancel(&session->broker->link, &session->ask);
	session->broker->kept -= exchange->kept.len;
	github_request_free(exchange->github);
	buf_free(&exchange->looked_up);
	buf_free(&exchange->kept);
	buf_free(&exchange->answer);
	masking_free(&exchange->masking);
	*exchange = (struct exchange){ 0 };
}

void session_free(struct session *session)
{
	session_hang_up(session);
	clear_exchange(session);
	stream_close(&session->client);
	http_free(&session->request);
	http_free(&session->response);
	buf_free(&session->head);
	buf_free(&session->scratch);
	websocket_free(&session->websocket);
	link_report_repeats(&session->broker->link);
	session->broker->session_count--;
	LIST_REMOVE(session, next);
	free(session->host);
	free(session->refusal);
	free(session->fix);
	free(session);
}

void session_close(struct session *session, enum stream_end how)
{
	session_hang_up(session);
	clear_exchange(session);
	if (how == STREAM_BROKEN && session->client.abortive) {
		session->phase = PHASE_ENDED;
		return;
	}
	stream_shut(&session->client, how == STREAM_CLOSED);
	session->phase = PHASE_CLOSING;
}

void session_end_exchange(struct session *session, bool keep_alive)
{
	if (!keep_alive) {
		session_close(session, STREAM_CLOSED);
		return;
	}
	clear_exchange(session);
	buf_resize(&session->head, 0);
	http_begin(&session->request, HTTP_REQUEST, false);
	session->phase = PHASE_HEAD;
}

void session_write_body(struct stream *stream, enum http_framing framing, struct span piece, const struct buf *trailers)
{
	char size[24];
	const bool chunk = framing == HTTP_CHUNKED && piece.len > 0;
	if (chunk)
		stream_write(stream, span_make(size, (size_t)snprintf(size, sizeof(size), "%zx\r\n", piece.len)));
	stream_write(stream, piece);
	if (chunk)
		stream_write(stream, SPAN("\r\n"));
	if (framing == HTTP_CHUNKED && trailers) {
		stream_write(stream, SPAN("0\r\n"));
		stream_write(stream, buf_span(trailers));
		stream_write(stream, SPAN("\r\n"));
	}
}

static bool greet(struct session *session)
{
	const int first = stream_peek(&session->client);
	X509 *own = NULL;
	if (first < 0 && session->client.end == STREAM_OPEN)
		return false;
	session->phase = PHASE_HEAD;
	if (first != SSL3_RT_HANDSHAKE)
		return true;
	SSL *const tls =
		tls_accept(&session->broker->tls, session->host, session->site ? &session->site->certificate : &own);
	X509_free(own);
	if (tls)
		stream_start_tls(&session->client, tls);
	else
		session->phase = PHASE_ENDED;
	return true;
}

static bool linger(struct session *session)
{
	const bool more = stream_fill(&session->client);
	session->client.input.len = 0;
	return more;
}

static bool verify_upstream(struct session *session)
{
	struct stream *const upstream = &session->upstream;
	AUTO_BUF struct buf problem = { 0 };
	if (stream_shake_hands(upstream)) {
		session->verified = true;
		stream_set_patience(upstream, 0);
		return true;
	}
	if (upstream->end == STREAM_OPEN)
		return false;
	const char *const distrust = tls_distrust(upstream->tls);
	if (distrust)
		buf_printf(&problem, "its certificate is not trusted (%s)", distrust);
	response_fail(session, distrust ? buf_text(&problem) : "the TLS handshake failed or timed out",
		      distrust ? "if it has a private CA, name that in SSL_CERT_FILE when starting ambit" : NULL);
	return true;
}

static bool step(struct session *session)
{
	if (session->phase == PHASE_ENDED)
		return false;
	if (session->phase == PHASE_CLOSING)
		return linger(session);
	if (session->phase == PHASE_GREETING && greet(session))
		return true;
	if (session->upstream.tls && !session->verified && verify_upstream(session))
		return true;
	/* The way back comes first, so that an upstream that has just closed is not given a request. */
	return (session->verified && response_step(session)) || request_step(session);
}

void session_wake(void *context)
{
	struct session *const session = context;
	struct stream *const client = &session->client;
	while (step(session))
		;
	buf_resize(&session->head, 0);
	stream_settle(&session->upstream);
	stream_settle(client);
	const bool sent = session->phase == PHASE_CLOSING && !client->full;
	if (sent)
		stream_set_patience(client, LINGER_PATIENCE_S);
	if (session->phase == PHASE_ENDED || client->end == STREAM_BROKEN || (sent && client->end != STREAM_OPEN) ||
	    (client->deaf && !client->closing))
		session_free(session);
}
