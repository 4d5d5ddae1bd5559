#include "broker/reply.h"

enum {
	PHRASE_MAX = 512,
};

/* A cookie that the real credential earned is a credential too. Alt-Svc offers a way round the broker. */
static const struct span dropped_headers[] = { SPAN_INIT("set-cookie"), SPAN_INIT("alt-svc"), { 0 } };
static const struct span untrimmed_headers[] = {
	SPAN_INIT("content-range"), SPAN_INIT("content-digest"), SPAN_INIT("content-md5"), { 0 }
};

const char *reply_refuse(const struct http *response, bool websocket, const struct mask *mask, struct range *range)
{
	struct span rest = http_headers(response);
	bool upgraded = false;
	for (struct http_field field; http_next_field(&rest, &field);) {
		if (span_equal_fold(field.name, SPAN("content-encoding")) && response->framing != HTTP_BODILESS &&
		    field.value.len > 0 && !span_equal_fold(field.value, SPAN("identity")))
			return "its reply is compressed though that was declined, and so cannot be masked";
		if (span_equal_fold(field.name, SPAN("sec-websocket-extensions")) && field.value.len > 0)
			return "it chose a WebSocket extension though none was offered";
		if (span_equal_fold(field.name, SPAN("upgrade")))
			upgraded = span_equal_fold(field.value, SPAN("websocket"));
	}
	if (response->status == 101 && !(websocket && upgraded))
		return "it switched to a protocol that was not asked for";
	return range_answer(range, response, mask_reach(mask))
		       ? NULL
		       : "its reply is another part than was asked for, and so cannot be masked";
}

/* Appends the fields, then masks all of `out` that follows `from`. */
static void add_masked_fields(const struct mask *mask, struct span rest, bool trimmed, size_t from, struct buf *out)
{
	struct masking masking = { 0 };
	for (struct http_field field; http_next_field(&rest, &field);)
		if (!http_is_hop_by_hop(field.name) && !http_name_in(field.name, dropped_headers) &&
		    !(trimmed && http_name_in(field.name, untrimmed_headers)))
			http_add_field(out, field.name, field.value);
	const struct span masked = mask_feed(mask, &masking, span_skip(buf_span(out), from), true);
	if (masking.out.len > 0)
		memcpy(out->ptr + from, masked.ptr, masked.len);
	masking_free(&masking);
}

static void end_head(bool keep_alive, struct buf *out)
{
	buf_add(out, keep_alive ? SPAN("Connection: keep-alive\r\n\r\n") : SPAN("Connection: close\r\n\r\n"));
}

void reply_head(const struct reply *reply, const struct http *response, struct buf *out)
{
	const bool trimmed = reply->range->trimmed;
	const bool beyond = trimmed && reply->range->left == 0;
	buf_add(out, SPAN("HTTP/1.1 "));
	http_add_number(out, beyond ? 416 : response->status, 10);
	buf_add_char(out, ' ');
	const size_t from = out->len;
	buf_add(out, beyond ? SPAN("Range Not Satisfiable") : buf_span(&response->line));
	buf_add(out, SPAN("\r\n"));
	add_masked_fields(reply->mask, http_headers(response), trimmed, from, out);
	if (response->status < 200) {
		buf_add(out, response->status == 101 ? SPAN("Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
						     : SPAN("\r\n"));
		return;
	}
	if (trimmed)
		range_describe(reply->range, out);
	else if (response->status != 204)
		http_add_framing(out, response, reply->framing);
	end_head(reply->keep_alive, out);
}

void reply_trailers(const struct mask *mask, const struct http *response, struct buf *out)
{
	add_masked_fields(mask, http_trailers(response), false, out->len, out);
}

/* git prints an error's body only if it is plain text; gh prints "message", and npm prints "error". */
static const char *add_explanation(const struct http *request, struct span message, struct buf *body)
{
	if (strstr(buf_text(&request->line), "/info/refs?service=git-")) {
		buf_add_printable(body, message);
		buf_add_char(body, '\n');
		return "text/plain; charset=utf-8";
	}
	buf_add(body, SPAN("{\"message\":"));
	buf_add_json(body, message);
	buf_add(body, SPAN(",\"error\":"));
	buf_add_json(body, message);
	buf_add(body, SPAN("}\n"));
	return "application/json";
}

void reply_answer(const struct http *request, const struct answer *answer, bool keep_alive, struct buf *out)
{
	AUTO_BUF struct buf message = { 0 };
	AUTO_BUF struct buf made = { 0 };
	const bool has_fix = answer->fix && answer->fix[0];
	buf_printf(&message, "ambit: %s%s%s", answer->reason, has_fix ? "; " : "", has_fix ? answer->fix : "");
	const char *const type =
		answer->content_type ? answer->content_type : add_explanation(request, buf_span(&message), &made);
	const struct span body = answer->content_type ? answer->body : buf_span(&made);
	/* Many clients show the reason phrase and nothing else. */
	buf_printf(out, "HTTP/1.1 %u ", answer->status);
	for (size_t i = 0; i < message.len && i < PHRASE_MAX; i++)
		buf_add_char(out, (char)(message.ptr[i] >= ' ' && message.ptr[i] <= '~' ? message.ptr[i] : '?'));
	buf_printf(out, "\r\nContent-Type: %s\r\nContent-Length: %zu\r\nCache-Control: no-store\r\n", type, body.len);
	if (answer->status == 401)
		buf_add(out, SPAN("WWW-Authenticate: Basic realm=\"ambit\"\r\n"));
	end_head(keep_alive, out);
	if (!span_is(request->method, "HEAD"))
		buf_add(out, body);
}
