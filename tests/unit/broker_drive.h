/* The properties of the broker's parsers, shared by the unit tests and the fuzz targets. */
#pragma once

#include "broker/protocol.h"
#include "broker/reply.h"
#include "broker/swap.h"
#include "broker/websocket.h"

#include <stdlib.h>

#define DRIVE_VALUE "made-up+7Qx/Lm2Vb9Kd4Rt6Yh1Zc8Wn3"
#define DRIVE_PLACEHOLDER "ambit_placeholder_KEY_not_a_secret"

/* The message that grants KEY for POST and GET under api.test/v1. */
static inline void drive_grant(struct buf *message, const char *value)
{
	wire_begin(message, BROKER_CREDENTIAL);
	wire_put(message, SPAN("KEY"));
	wire_put(message, SPAN("api.test"));
	wire_put_number(message, 443);
	wire_put(message, SPAN("/v1"));
	wire_put(message, SPAN(""));
	wire_put_number(message, false);
	wire_put_number(message, true);
	wire_put(message, span_of(value));
	wire_put(message, SPAN("GET"));
	wire_put(message, SPAN("POST"));
}

static inline const struct site *drive_site(void)
{
	static struct sites sites;
	AUTO_BUF struct buf grant = { 0 };
	struct wire message = { 0 };
	struct error err;
	if (sites.all.count > 0)
		return sites.all.items[0];
	drive_grant(&grant, DRIVE_VALUE);
	wire_open(&message, buf_span(&grant));
	if (!sites_take(&sites, &message, &err) || !site_prepare(sites.all.items[0]))
		abort();
	return sites.all.items[0];
}

static inline bool drive_has(struct span text, struct span part)
{
	return memmem(text.ptr, text.len, part.ptr, part.len) != NULL;
}

static inline void drive_mask(const struct mask *mask, struct span text, size_t step, struct buf *out)
{
	struct masking masking = { 0 };
	for (; text.len > 0; text = span_skip(text, step))
		buf_add(out, mask_feed(mask, &masking, span_head(text, step), false));
	buf_add(out, mask_feed(mask, &masking, SPAN(""), true));
	masking_free(&masking);
}

/* Cut anywhere, `text` gives the same, of the same length, with every place of `value` masked. */
static inline bool drive_mask_holds(const struct mask *mask, struct span value, struct span text, size_t step)
{
	AUTO_BUF struct buf whole = { 0 };
	AUTO_BUF struct buf cut = { 0 };
	drive_mask(mask, text, SIZE_MAX, &whole);
	drive_mask(mask, text, step, &cut);
	bool holds = whole.len == text.len && span_equal(buf_span(&whole), buf_span(&cut));
	for (size_t at = 0; holds && at < text.len; at++) {
		const size_t hidden = span_starts(span_skip(text, at), value) ? value.len : 0;
		holds = (whole.ptr[at] == text.ptr[at] || whole.ptr[at] == '*') &&
			(hidden == 0 || strspn(whole.ptr + at, "*") >= hidden);
	}
	return holds;
}

/* Reads one message. Returns what follows it. */
static inline struct span drive_http(struct http *http, enum llhttp_type type, struct span text, size_t step,
				     struct buf *body)
{
	http_begin(http, type, false);
	while (text.len > 0 && http->state < HTTP_DONE) {
		struct span input = span_head(text, step);
		const size_t offered = input.len;
		buf_add(body, http_read(http, &input));
		text = span_skip(text, offered - input.len);
	}
	return text;
}

static inline void drive_add_body(enum http_framing framing, struct span body, struct span trailers, struct buf *out)
{
	const bool chunked = framing == HTTP_CHUNKED;
	if (chunked && body.len > 0)
		buf_printf(out, "%zx\r\n", body.len);
	buf_add(out, body);
	if (chunked)
		buf_printf(out, "%s0\r\n%.*s\r\n", body.len > 0 ? "\r\n" : "", SPAN_ARG(trailers));
}

/* Whether `sent` is exactly one message, with the first line and the body of `original`. */
static inline bool drive_parses_to(struct span sent, const struct http *original, struct span body)
{
	struct http again = { 0 };
	AUTO_BUF struct buf found = { 0 };
	const struct span rest = drive_http(&again, original->parser.type, sent, SIZE_MAX, &found);
	const bool same = again.too_large ||
			  (again.state == HTTP_DONE && rest.len == 0 && span_equal(again.method, original->method) &&
			   again.status == original->status && span_equal(buf_span(&found), body) &&
			   (again.status != 0 || span_equal(buf_span(&again.line), buf_span(&original->line))));
	http_free(&again);
	return same;
}

/* Appends all that would go upstream for a whole request. False if that is not what was checked. */
static inline bool drive_request(struct span text, size_t step, struct buf *sent)
{
	struct http request = { 0 };
	struct swap swap;
	AUTO_BUF struct buf body = { 0 };
	AUTO_BUF struct buf trailers = { 0 };
	bool holds = true;
	drive_http(&request, HTTP_REQUEST, text, step, &body);
	if (request.state == HTTP_DONE && swap_head(drive_site(), &request, &swap, sent)) {
		buf_add(sent, SPAN("\r\n"));
		swap_trailers(drive_site(), &request, &trailers);
		drive_add_body(request.framing, buf_span(&body), buf_span(&trailers), sent);
		holds = drive_parses_to(buf_span(sent), &request, buf_span(&body)) &&
			(swap.credential || !drive_has(buf_span(sent), SPAN(DRIVE_VALUE)) ||
			 drive_has(text, SPAN("made-up")) || request.framing == HTTP_CHUNKED);
	} else {
		buf_resize(sent, 0);
	}
	http_free(&request);
	return holds;
}

/* The same for a response, to a request for bytes 100 to 199. */
static inline bool drive_response(struct span text, size_t step, struct buf *sent)
{
	const struct mask *const mask = drive_site()->mask;
	struct http response = { 0 };
	struct range range = { .asked = true, .first = 100, .last = 199 };
	AUTO_BUF struct buf body = { 0 };
	AUTO_BUF struct buf masked = { 0 };
	AUTO_BUF struct buf trailers = { 0 };
	bool holds = true;
	drive_http(&response, HTTP_RESPONSE, text, step, &body);
	if (response.state == HTTP_DONE && !reply_refuse(&response, false, mask, &range)) {
		const struct reply reply = { mask, &range, range.trimmed ? HTTP_SIZED : response.framing, true };
		reply_head(&reply, &response, sent);
		reply_trailers(mask, &response, &trailers);
		drive_mask(mask, buf_span(&body), step, &masked);
		drive_add_body(reply.framing, range_trim(&range, buf_span(&masked)), buf_span(&trailers), sent);
		holds = !drive_has(buf_span(sent), SPAN(DRIVE_VALUE)) &&
			(range.trimmed || drive_parses_to(buf_span(sent), &response, buf_span(&masked)));
	}
	http_free(&response);
	return holds;
}

/* `drive` is one of the two above. */
static inline bool drive_http_holds(bool (*drive)(struct span, size_t, struct buf *), struct span text, size_t step)
{
	AUTO_BUF struct buf whole = { 0 };
	AUTO_BUF struct buf cut = { 0 };
	return drive(text, SIZE_MAX, &whole) && drive(text, step, &cut) && span_equal(buf_span(&whole), buf_span(&cut));
}

/* Appends each whole data message that the client would get, and a NUL. Returns whether the frames were accepted. */
static inline bool drive_websocket(struct span frames, size_t step, struct buf *messages)
{
	struct websocket socket = { 0 };
	AUTO_BUF struct buf sent = { 0 };
	bool good = true;
	for (; good && frames.len > 0; frames = span_skip(frames, step))
		good = websocket_feed(&socket, drive_site()->mask, span_head(frames, step), &sent);
	websocket_free(&socket);
	size_t whole = 0;
	for (struct span rest = buf_span(&sent); rest.len > 0;) {
		const uint8_t *const header = (const uint8_t *)rest.ptr;
		const size_t extra = header[1] == 127 ? 8 : header[1] == 126 ? 2 : 0;
		size_t len = extra > 0 ? 0 : header[1];
		for (size_t i = 0; i < extra; i++)
			len = len << 8 | header[2 + i];
		if (2 + extra + len > rest.len)
			abort();
		if (!(header[0] & 0x08))
			buf_add(messages, span_make(header + 2 + extra, len));
		if ((header[0] & 0x88) == 0x80) {
			buf_add_char(messages, '\0');
			whole = messages->len;
		}
		rest = span_skip(rest, 2 + extra + len);
	}
	buf_resize(messages, whole);
	return good;
}

static inline bool drive_websocket_holds(struct span frames, size_t step)
{
	AUTO_BUF struct buf whole = { 0 };
	AUTO_BUF struct buf cut = { 0 };
	return drive_websocket(frames, SIZE_MAX, &whole) == drive_websocket(frames, step, &cut) &&
	       span_equal(buf_span(&whole), buf_span(&cut)) && !drive_has(buf_span(&whole), SPAN(DRIVE_VALUE));
}
