/* The way out: a client's request is judged, logged, and sent upstream. */
#include "broker/github.h"
#include "broker/session.h"

enum {
	KEPT_MAX = 4 * 1024 * 1024, /* for all connections together */
	LOGGED_PATH_MAX = 512,
	HALF_CLOSED_PATIENCE_S = 300,
};

static bool record(struct session *session, struct ask *ask, struct audit_event event)
{
	struct buf *const detail = &session->scratch;
	buf_resize(detail, 0);
	if (session->request.method.len > 0) {
		buf_add(detail, session->request.method);
		buf_add_char(detail, ' ');
		/* A target that is no path may hold a password. */
		if (span_starts(swap_path(&session->request), SPAN("/")))
			buf_add(detail, span_head(swap_path(&session->request), LOGGED_PATH_MAX));
	}
	event.subject = session->site->authority;
	event.detail = buf_text(detail);
	event.credential = session->swap.credential ? session->swap.credential->grant.name : NULL;
	return link_record(&session->broker->link, ask, &event);
}

void request_answer(struct session *session, enum audit_kind kind, const struct answer *answer)
{
	struct exchange *const exchange = &session->exchange;
	/* A refused host was logged by the gate. Its connection ends, so that the next one is judged anew. */
	if (session->site)
		record(session, NULL,
		       (struct audit_event){ .kind = kind,
					     .refused = kind == AUDIT_REQUEST,
					     .quiet = answer->status == 401,
					     .reason = answer->reason,
					     .fix = answer->fix });
	exchange->keep_alive = session->site && session->request.keep_alive && session->request.state != HTTP_BAD &&
			       !exchange->expects_continue;
	buf_resize(&exchange->answer, 0);
	reply_answer(&session->request, answer, exchange->keep_alive, &exchange->answer);
	session->phase = PHASE_DRAINING;
}

static void refuse(struct session *session, uint16_t status, const char *reason, const char *fix)
{
	request_answer(session, AUDIT_REQUEST, &(struct answer){ .status = status, .reason = reason, .fix = fix });
}

static void connect_upstream(struct session *session)
{
	session->exchange.may_be_stale = session->verified;
	session->phase = PHASE_CONNECTING;
}

static void logged(void *context, const char *problem, int fd)
{
	struct session *const session = context;
	(void)fd;
	if (problem[0])
		refuse(session, 503, problem, "make room on its disk, or choose another file with --audit");
	else
		connect_upstream(session);
	session_wake(session);
}

/* A credential is used only once that is in the log. */
static void forward(struct session *session, const char *purpose)
{
	session->ask.done = logged;
	if (!session->swap.credential ||
	    record(session, &session->ask, (struct audit_event){ .kind = AUDIT_REQUEST, .reason = purpose }))
		connect_upstream(session);
	else
		session->phase = PHASE_WAITING;
}

static void follow_github(struct session *session, struct github_next next)
{
	struct exchange *const exchange = &session->exchange;
	if (next.step == GITHUB_MORE && session->request.state == HTTP_DONE)
		next = github_body(exchange->github, SPAN(""), true);
	/* An anonymous request does not get the token spent on it. */
	while (next.step == GITHUB_LOOK_UP && !session->swap.credential)
		next = github_looked_up(exchange->github, 401, SPAN(""));
	if (next.step == GITHUB_MORE) {
		if (exchange->expects_continue)
			stream_write(&session->client, SPAN("HTTP/1.1 100 Continue\r\n\r\n"));
		exchange->expects_continue = false;
		session->phase = PHASE_JUDGING;
	} else if (next.step == GITHUB_LOOK_UP) {
		exchange->look_up = next.bytes;
		forward(session, "to look up the repository that it names");
	} else if (next.step == GITHUB_FORWARD) {
		exchange->judged = next.bytes;
		forward(session, next.summary);
	} else {
		const struct github_answer *const answer = &next.answer;
		request_answer(session, AUDIT_REQUEST,
			       &(struct answer){ answer->status, answer->reason, answer->fix, answer->content_type,
						 answer->body });
	}
}

void request_looked_up(struct session *session, uint16_t status)
{
	struct exchange *const exchange = &session->exchange;
	exchange->look_up = SPAN("");
	const struct github_next next = github_looked_up(exchange->github, status, buf_span(&exchange->looked_up));
	buf_free(&exchange->looked_up);
	follow_github(session, next);
}

static void ask_github(struct session *session)
{
	struct broker *const broker = session->broker;
	const struct github_head head = { session->site->host, session->request.method,
					  buf_span(&session->request.line), session->swap.content_type,
					  session->swap.content_encoding };
	if (!broker->github)
		broker->github = github_new(&broker->sites.policy);
	follow_github(session, github_begin(broker->github, &head, &session->exchange.github));
}

static void judge_head(struct session *session)
{
	const struct http *const request = &session->request;
	struct site *const site = session->site;
	struct swap *const swap = &session->swap;
	session->exchange.expects_continue =
		request->state == HTTP_IN_BODY && !request->old && http_find(request, SPAN("expect")).len > 0;
	if (!site)
		refuse(session, 403, session->refusal, session->fix);
	else if (!session->client.tls)
		refuse(session, 403, "a host with a credential is reached only over TLS", "use https://");
	else if (!tls_is_for(session->client.tls, site->host))
		refuse(session, 403, "the TLS server name is not the host that the connection is for",
		       "connect to the host that the request is for");
	else if (!site_prepare(site))
		refuse(session, 503, "a secret cannot be locked in memory", "raise the limit (ulimit -l)");
	else if (!swap_head(site, request, swap, &session->head))
		refuse(session, swap->status, swap->reason, swap->fix);
	else if (swap->github)
		ask_github(session);
	else
		forward(session, NULL);
}

static void refuse_malformed(struct session *session)
{
	AUTO_BUF struct buf reason = { 0 };
	if (session->exchange.answering) {
		session_close(session, STREAM_BROKEN);
		return;
	}
	/* The upstream may have had the front of the request; it never gets the end. */
	session_hang_up(session);
	buf_printf(&reason, "the request is malformed: %s", session->request.problem);
	refuse(session, session->request.too_large ? 431 : 400, buf_text(&reason), NULL);
}

static void send_body(struct session *session, struct span piece)
{
	const bool last = session->request.state == HTTP_DONE;
	buf_resize(&session->scratch, 0);
	if (last)
		swap_trailers(session->site, &session->request, &session->scratch);
	session_write_body(&session->upstream, session->request.framing, piece, last ? &session->scratch : NULL);
}

static void forward_body(struct session *session, struct span piece)
{
	struct exchange *const exchange = &session->exchange;
	size_t *const kept = &session->broker->kept;
	exchange->expects_continue = false;
	exchange->spent |= piece.len > 0 && (!session->swap.rotating || *kept + piece.len > KEPT_MAX);
	*kept -= exchange->kept.len;
	if (exchange->spent)
		buf_free(&exchange->kept);
	else
		buf_add(&exchange->kept, piece);
	*kept += exchange->kept.len;
	send_body(session, piece);
}

static bool read_request(struct session *session)
{
	struct stream *const client = &session->client;
	if (!stream_fill(client)) {
		if (client->end == STREAM_OPEN)
			return false;
		if (session->site && client->tls && tls_was_rejected(client->tls))
			record(session, NULL,
			       (struct audit_event){ .kind = AUDIT_FAULT,
						     .reason = "a client did not accept the sandbox's CA",
						     .fix = "have it trust $SSL_CERT_FILE" });
		session_close(session, session->request.started ? STREAM_BROKEN : STREAM_CLOSED);
		return true;
	}
	if (!session->request.started)
		session->swap.credential = NULL;
	const struct span piece = http_read(&session->request, &client->input);
	if (session->request.state == HTTP_BAD)
		refuse_malformed(session);
	else if (session->phase == PHASE_HEAD && session->request.state != HTTP_IN_HEAD)
		judge_head(session);
	else if (session->phase == PHASE_JUDGING)
		follow_github(session,
			      github_body(session->exchange.github, piece, session->request.state == HTTP_DONE));
	else if (session->phase == PHASE_FORWARDING)
		forward_body(session, piece);
	return true;
}

/* Only GraphQL needs a look-up, so the session's own upstream is the host to ask. */
static void send_look_up(struct session *session)
{
	const struct span query = session->exchange.look_up;
	AUTO_BUF struct buf head = { 0 };
	buf_printf(&head,
		   "POST /graphql HTTP/1.1\r\nHost: %s\r\nUser-Agent: ambit/" AMBIT_VERSION "\r\n"
		   "Accept-Encoding: identity\r\nContent-Type: application/json\r\nContent-Length: %zu\r\n",
		   session->site->authority, query.len);
	if (!swap_github_authorization(session->site, &session->swap, &head)) {
		request_looked_up(session, 0);
		return;
	}
	buf_add(&head, SPAN("\r\n"));
	stream_write(&session->upstream, buf_span(&head));
	stream_write(&session->upstream, query);
	http_begin(&session->response, HTTP_RESPONSE, false);
	session->phase = PHASE_LOOKING_UP;
}

static void send_request(struct session *session)
{
	struct exchange *const exchange = &session->exchange;
	struct swap *const swap = &session->swap;
	if (session->head.len == 0 && !swap_head(session->site, &session->request, swap, &session->head)) {
		refuse(session, swap->status, swap->reason, swap->fix);
		return;
	}
	buf_add(&session->head, exchange->expects_continue ? SPAN("Expect: 100-continue\r\n\r\n") : SPAN("\r\n"));
	stream_write(&session->upstream, buf_span(&session->head));
	buf_resize(&session->head, 0);
	session_write_body(&session->upstream, session->request.framing, exchange->judged, NULL);
	send_body(session, buf_span(&exchange->kept));
	http_begin(&session->response, HTTP_RESPONSE, span_is(session->request.method, "HEAD"));
	session->phase = PHASE_FORWARDING;
}

static bool send_when_verified(struct session *session)
{
	if (!session->verified) {
		session_dial(session);
		return false;
	}
	(session->exchange.look_up.len > 0 ? send_look_up : send_request)(session);
	return true;
}

/* A client that stops sending may still read. The upstream is told, as it would be without the broker. */
static bool pass_half_close(struct session *session)
{
	if (stream_fill(&session->client))
		return true;
	if (session->client.end != STREAM_OPEN && session->verified) {
		stream_shut(&session->upstream, session->client.end == STREAM_CLOSED);
		stream_set_patience(&session->upstream, HALF_CLOSED_PATIENCE_S);
	}
	return false;
}

static bool relay_frames(struct session *session)
{
	if (session->upstream.full || !pass_half_close(session))
		return false;
	stream_write(&session->upstream, session->client.input);
	session->client.input.len = 0;
	return true;
}

static bool drain(struct session *session)
{
	if (session->request.state == HTTP_IN_BODY && !session->exchange.expects_continue)
		return read_request(session);
	stream_write(&session->client, buf_span(&session->exchange.answer));
	session_end_exchange(session, session->exchange.keep_alive);
	return true;
}

bool request_step(struct session *session)
{
	switch (session->phase) {
	case PHASE_HEAD:
		return !session->client.full && read_request(session);
	case PHASE_JUDGING:
		return read_request(session);
	case PHASE_DRAINING:
		return drain(session);
	case PHASE_CONNECTING:
		return send_when_verified(session);
	case PHASE_FORWARDING:
		if (session->request.state != HTTP_DONE)
			return !session->upstream.full && read_request(session);
		pass_half_close(session);
		return false;
	case PHASE_WEBSOCKET:
		return relay_frames(session);
	default:
		return false;
	}
}
