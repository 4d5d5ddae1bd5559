/* The way back: an upstream's response is checked, masked, and sent to the client. */
#include "broker/github.h"
#include "broker/session.h"

enum {
	LOOKED_UP_MAX = 256 * 1024,
};

/* RFC 9110 section 9.2.2. */
static bool is_idempotent(struct span method)
{
	static const struct span methods[] = { SPAN_INIT("GET"), SPAN_INIT("HEAD"),   SPAN_INIT("OPTIONS"),
					       SPAN_INIT("PUT"), SPAN_INIT("DELETE"), { 0 } };
	return http_name_in(method, methods);
}

static void send_again(struct session *session)
{
	session_hang_up(session);
	buf_free(&session->exchange.looked_up);
	session->exchange.may_be_stale = false;
	session->phase = PHASE_CONNECTING;
}

static void cut(struct session *session, const char *reason)
{
	link_record(
		&session->broker->link, NULL,
		&(struct audit_event){ .kind = AUDIT_FAULT, .subject = session->site->authority, .reason = reason });
	session_close(session, STREAM_BROKEN);
}

void response_fail(struct session *session, const char *problem, const char *fix)
{
	const enum phase phase = session->phase;
	AUTO_BUF struct buf reason = { 0 };
	session_hang_up(session);
	/* With no request under way, the next one dials again. */
	if (phase != PHASE_CONNECTING && phase != PHASE_LOOKING_UP && phase != PHASE_FORWARDING)
		return;
	buf_printf(&reason, "%s failed: %s", session->site->authority, problem);
	if (session->exchange.answering)
		cut(session, buf_text(&reason));
	else
		request_answer(session, AUDIT_FAULT, &(struct answer){ .status = 502, buf_text(&reason), fix });
}

static void pass_head(struct session *session)
{
	struct exchange *const exchange = &session->exchange;
	const struct http *const response = &session->response;
	const struct range *const range = &session->swap.range;
	const bool final = response->status >= 200;
	const bool too_new = response->framing == HTTP_CHUNKED && session->request.old;
	exchange->framing = range->trimmed ? HTTP_SIZED : too_new ? HTTP_UNTIL_CLOSE : response->framing;
	/* Whether a client that was never told to continue sends its body anyway cannot be known. */
	exchange->keep_alive =
		session->request.keep_alive && exchange->framing != HTTP_UNTIL_CLOSE && !exchange->expects_continue;
	exchange->expects_continue &= response->status != 100;
	exchange->answering = final;
	exchange->may_be_stale = false;
	buf_resize(&session->scratch, 0);
	if (final || !session->request.old)
		reply_head(&(struct reply){ session->site->mask, range, exchange->framing, exchange->keep_alive },
			   response, &session->scratch);
	stream_make_abortive(&session->client, exchange->framing == HTTP_UNTIL_CLOSE);
	stream_write(&session->client, buf_span(&session->scratch));
	session->phase = response->status == 101 ? PHASE_WEBSOCKET : PHASE_FORWARDING;
	if (!final)
		http_begin(&session->response, HTTP_RESPONSE, response->answers_head);
}

/* A 401 says that the request had no effect, so any method may be sent again. */
static void retry_or_pass(struct session *session)
{
	const bool renewed = session->response.status == 401 && session->swap.rotating &&
			     session->swap.rotating->generation != session->swap.generation;
	if (renewed && !session->exchange.spent)
		send_again(session);
	else if (session->exchange.look_up.len > 0)
		request_looked_up(session, session->response.status);
	else
		pass_head(session);
}

static void rotated(void *context, const char *problem, int fd)
{
	(void)problem, (void)fd;
	retry_or_pass(context);
	session_wake(context);
}

/* Even if this request cannot be sent again, the client's next try must find the new value. So a 401 waits for it. */
static void take_status(struct session *session)
{
	const struct site_credential *const rotating = session->swap.rotating;
	if (session->response.status != 401 || !rotating || session->exchange.rotated ||
	    rotating->generation != session->swap.generation) {
		retry_or_pass(session);
		return;
	}
	session->exchange.rotated = true;
	session->ask.done = rotated;
	session->phase = PHASE_WAITING;
	link_rotate(&session->broker->link, &session->ask, rotating->id);
}

static void take_head(struct session *session)
{
	struct swap *const swap = &session->swap;
	const char *const problem =
		reply_refuse(&session->response, swap->websocket, session->site->mask, &swap->range);
	if (problem)
		response_fail(session, problem, NULL);
	else
		take_status(session);
}

static void pass_body(struct session *session, struct span piece, bool last)
{
	struct exchange *const exchange = &session->exchange;
	const struct mask *const mask = session->site->mask;
	const struct span masked = mask_feed(mask, &exchange->masking, github_reply(exchange->github, piece), last);
	buf_resize(&session->scratch, 0);
	if (last && exchange->framing == HTTP_CHUNKED)
		reply_trailers(mask, &session->response, &session->scratch);
	session_write_body(&session->client, exchange->framing, range_trim(&session->swap.range, masked),
			   last ? &session->scratch : NULL);
}

static void take_look_up(struct session *session, struct span piece)
{
	const struct http *const response = &session->response;
	buf_add(&session->exchange.looked_up, piece);
	if (session->exchange.looked_up.len > LOOKED_UP_MAX) {
		response_fail(session, "its reply is too large", NULL);
	} else if (response->state == HTTP_DONE && response->status < 200) {
		http_begin(&session->response, HTTP_RESPONSE, false);
	} else if (response->state == HTTP_DONE) {
		if (!response->keep_alive)
			session_hang_up(session);
		take_status(session);
	}
}

static void take_end(struct session *session)
{
	const struct exchange *const exchange = &session->exchange;
	const struct http *const response = &session->response;
	const enum stream_end end = session->upstream.end;
	const bool looking_up = session->phase == PHASE_LOOKING_UP;
	/* A server may close an idle connection just as a request sets out. It may also have acted on it. */
	const bool stale = !response->started && exchange->may_be_stale && !session->upstream.closing;
	if (stale && (looking_up || (is_idempotent(session->request.method) && !exchange->spent))) {
		send_again(session);
	} else if (stale) {
		/* The client sees what it would have seen without the broker, and has its own rule for that. */
		cut(session, "it closed a kept-alive connection without a reply");
	} else if (response->framing != HTTP_UNTIL_CLOSE || end == STREAM_BROKEN) {
		response_fail(session, "the connection ended before the reply was complete", NULL);
	} else if (looking_up) {
		session_hang_up(session);
		take_status(session);
	} else {
		pass_body(session, SPAN(""), true);
		session_close(session, end);
	}
}

static bool read_response(struct session *session)
{
	struct http *const response = &session->response;
	if (!stream_fill(&session->upstream)) {
		if (session->upstream.end == STREAM_OPEN)
			return false;
		take_end(session);
		return true;
	}
	const bool in_head = response->state == HTTP_IN_HEAD;
	const struct span piece = http_read(response, &session->upstream.input);
	if (response->state == HTTP_BAD) {
		AUTO_BUF struct buf problem = { 0 };
		buf_printf(&problem, "its reply is malformed: %s", response->problem);
		response_fail(session, buf_text(&problem), NULL);
	} else if (session->phase == PHASE_LOOKING_UP) {
		take_look_up(session, piece);
	} else if (!in_head) {
		pass_body(session, piece, response->state == HTTP_DONE);
	} else if (response->state != HTTP_IN_HEAD) {
		take_head(session);
	}
	return true;
}

/* Whether the upstream has closed, or has sent what nobody asked for. */
static bool is_spoilt(struct stream *upstream)
{
	return stream_fill(upstream) || upstream->end != STREAM_OPEN;
}

/* A server may answer before it has the whole request, and read on or not. */
static bool finish(struct session *session)
{
	const bool reusable = session->response.keep_alive && !session->upstream.deaf && !session->upstream.closing;
	if (session->swap.range.left > 0) {
		response_fail(session, "its reply is shorter than its Content-Range", NULL);
	} else if (session->request.state == HTTP_DONE && !session->upstream.full) {
		if (!reusable)
			session_hang_up(session);
		session_end_exchange(session, session->exchange.keep_alive);
	} else if (!session->exchange.keep_alive) {
		session_close(session, STREAM_CLOSED);
	} else if (!reusable || is_spoilt(&session->upstream)) {
		session_hang_up(session);
		session->phase = PHASE_DRAINING;
	} else {
		return false;
	}
	return true;
}

static bool relay_frames(struct session *session)
{
	struct stream *const upstream = &session->upstream;
	if (!stream_fill(upstream)) {
		if (upstream->end == STREAM_OPEN)
			return false;
		session_close(session, upstream->end);
		return true;
	}
	AUTO_BUF struct buf frames = { 0 };
	const bool good = websocket_feed(&session->websocket, session->site->mask, upstream->input, &frames);
	upstream->input.len = 0;
	stream_write(&session->client, buf_span(&frames));
	if (!good)
		cut(session, "it sent a malformed WebSocket frame");
	return true;
}

bool response_step(struct session *session)
{
	switch (session->phase) {
	case PHASE_FORWARDING:
		if (session->response.state == HTTP_DONE)
			return finish(session);
		return !session->client.full && read_response(session);
	case PHASE_LOOKING_UP:
		return read_response(session);
	case PHASE_WEBSOCKET:
		return !session->client.full && relay_frames(session);
	case PHASE_WAITING:
		return false;
	default:
		if (!is_spoilt(&session->upstream))
			return false;
		session_hang_up(session);
		return true;
	}
}
