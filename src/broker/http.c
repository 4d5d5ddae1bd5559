#include "broker/http.h"

enum {
	KEPT_CAPACITY = 8 * 1024,
};

static int add_to_line(llhttp_t *parser, const char *at, size_t len)
{
	buf_add(&((struct http *)parser->data)->line, span_make(at, len));
	return 0;
}

static int add_to_fields(llhttp_t *parser, const char *at, size_t len)
{
	buf_add(&((struct http *)parser->data)->fields, span_make(at, len));
	return memchr(at, '\0', len) ? -1 : 0;
}

static int end_field_part(llhttp_t *parser)
{
	buf_add_char(&((struct http *)parser->data)->fields, '\0');
	return 0;
}

static int end_head(llhttp_t *parser)
{
	((struct http *)parser->data)->state = HTTP_IN_BODY;
	return HPE_PAUSED;
}

static int take_piece(llhttp_t *parser, const char *at, size_t len)
{
	((struct http *)parser->data)->piece = span_make(at, len);
	return 0;
}

/* The pause is what keeps one call of the parser from finding two pieces. */
static int end_chunk(llhttp_t *parser)
{
	return ((struct http *)parser->data)->piece.len > 0 ? HPE_PAUSED : 0;
}

static int end_message(llhttp_t *parser)
{
	((struct http *)parser->data)->state = HTTP_DONE;
	return HPE_PAUSED;
}

static const llhttp_settings_t settings = {
	.on_url = add_to_line,
	.on_status = add_to_line,
	.on_header_field = add_to_fields,
	.on_header_field_complete = end_field_part,
	.on_header_value = add_to_fields,
	.on_header_value_complete = end_field_part,
	.on_headers_complete = end_head,
	.on_body = take_piece,
	.on_chunk_complete = end_chunk,
	.on_message_complete = end_message,
};

static struct buf emptied(struct buf *buf)
{
	if (buf->capacity > KEPT_CAPACITY)
		buf_free(buf);
	buf_resize(buf, 0);
	return *buf;
}

void http_begin(struct http *http, enum llhttp_type type, bool answers_head)
{
	const struct buf line = emptied(&http->line);
	const struct buf fields = emptied(&http->fields);
	*http = (struct http){ .method = SPAN(""), .line = line, .fields = fields, .answers_head = answers_head };
	llhttp_init(&http->parser, type, &settings);
	http->parser.data = http;
}

void http_free(struct http *http)
{
	buf_free(&http->line);
	buf_free(&http->fields);
}

struct span http_headers(const struct http *http)
{
	return span_head(buf_span(&http->fields), http->head_len);
}

struct span http_trailers(const struct http *http)
{
	return span_skip(buf_span(&http->fields), http->head_len);
}

bool http_next_field(struct span *rest, struct http_field *field)
{
	if (rest->len == 0)
		return false;
	field->name = span_cut(rest, '\0');
	field->value = span_trim(span_cut(rest, '\0'));
	return true;
}

struct span http_find(const struct http *http, struct span name)
{
	struct span rest = http_headers(http);
	for (struct http_field field; http_next_field(&rest, &field);)
		if (span_equal_fold(field.name, name))
			return field.value;
	return (struct span){ 0 };
}

bool http_name_in(struct span name, const struct span *names)
{
	for (; names->len > 0; names++)
		if (span_equal_fold(name, *names))
			return true;
	return false;
}

bool http_is_hop_by_hop(struct span name)
{
	static const struct span names[] = {
		SPAN_INIT("connection"),
		SPAN_INIT("content-length"),
		SPAN_INIT("transfer-encoding"),
		SPAN_INIT("keep-alive"),
		SPAN_INIT("upgrade"),
		SPAN_INIT("te"),
		SPAN_INIT("proxy-connection"),
		SPAN_INIT("http2-settings"),
		SPAN_INIT("proxy-authorization"),
		{ 0 },
	};
	return http_name_in(name, names);
}

static bool is_token(struct span text)
{
	for (size_t i = 0; i < text.len; i++)
		if (!char_is_alnum(text.ptr[i]) && text.ptr[i] != '-' && !strchr("!#$%&'*+.^_`|~", text.ptr[i]))
			return false;
	return text.len > 0;
}

static bool has_control(struct span text, bool blank_too)
{
	bool found = false;
	for (size_t i = 0; i < text.len; i++) {
		const uint8_t c = (uint8_t)text.ptr[i];
		found |= c == 0x7f || (blank_too ? c <= ' ' : c < ' ' && c != '\t');
	}
	return found;
}

/* Releases of llhttp differ in what they let pass, so all that is written out again is checked here. */
static const char *check_fields(struct span rest, size_t *codings)
{
	for (struct http_field field; http_next_field(&rest, &field);) {
		if (!is_token(field.name) || has_control(field.value, false))
			return "a header holds a character that is not allowed there";
		if (span_equal_fold(field.name, SPAN("transfer-encoding")) &&
		    (++*codings > 1 || !span_equal_fold(field.value, SPAN("chunked"))))
			return "its Transfer-Encoding is not just chunked";
	}
	return NULL;
}

/* RFC 9112 section 6.3. */
static enum http_framing find_framing(const struct http *http, bool chunked)
{
	const bool response = http->parser.type == HTTP_RESPONSE;
	if (response && (http->answers_head || http->status < 200 || http->status == 204 || http->status == 304))
		return HTTP_BODILESS;
	if (chunked)
		return HTTP_CHUNKED;
	if (http->has_length)
		return http->length > 0 ? HTTP_SIZED : HTTP_BODILESS;
	return response ? HTTP_UNTIL_CLOSE : HTTP_BODILESS;
}

static const char *take_head(struct http *http)
{
	const llhttp_t *const parser = &http->parser;
	const bool request = parser->type == HTTP_REQUEST;
	size_t codings = 0;
	http->head_len = http->fields.len;
	http->overhead = 0;
	http->method = span_make(http->method_text, http->method_len);
	http->status = parser->status_code;
	http->has_length = parser->flags & F_CONTENT_LENGTH;
	http->length = parser->content_length;
	http->old = parser->http_minor == 0;
	http->upgrade = parser->upgrade;
	const char *const problem = check_fields(http_headers(http), &codings);
	if (problem)
		return problem;
	if (parser->http_major != 1 || parser->http_minor > 1)
		return "it is neither HTTP/1.0 nor HTTP/1.1";
	if (has_control(buf_span(&http->line), request) || (!request && (http->status < 100 || http->status > 999)))
		return "its first line is malformed";
	if ((codings > 0) != ((parser->flags & F_CHUNKED) != 0) || (codings > 0 && (http->has_length || http->old)))
		return "the length of its body is ambiguous";
	http->framing = find_framing(http, codings > 0);
	http->keep_alive = http->framing != HTTP_UNTIL_CLOSE && !(parser->flags & F_CONNECTION_CLOSE) &&
			   (!http->old || (parser->flags & F_CONNECTION_KEEP_ALIVE));
	if (http->framing == HTTP_BODILESS)
		http->state = HTTP_DONE;
	return NULL;
}

/* Whether each line of a head ends in CRLF and none is folded (RFC 9112 sections 2.2 and 5.2). */
static bool has_plain_lines(struct http *http, struct span bytes)
{
	bool plain = true;
	char last = http->last;
	for (size_t i = 0; i < bytes.len; last = bytes.ptr[i++]) {
		const char c = bytes.ptr[i];
		plain &= (last == '\r') == (c == '\n') && (last != '\n' || (c != ' ' && c != '\t'));
	}
	http->last = last;
	return plain;
}

/*
 * llhttp takes only the methods that its release knows, so the method is read here and llhttp is told another.
 * It must be in capitals, as all registered ones are: a server that ignores case would take "trace" for TRACE.
 */
static bool take_method(struct http *http, struct span *rest)
{
	for (; rest->len > 0 && rest->ptr[0] != ' '; *rest = span_skip(*rest, 1)) {
		const char c = rest->ptr[0];
		if (http->method_len == 0 && (c == '\r' || c == '\n'))
			continue;
		if (http->method_len == HTTP_METHOD_MAX || ((c < 'A' || c > 'Z') && c != '-' && c != '_'))
			return false;
		http->method_text[http->method_len++] = c;
	}
	http->past_method = rest->len > 0;
	const bool connect = span_is(span_make(http->method_text, http->method_len), "CONNECT");
	const struct span told = connect ? SPAN("CONNECT") : SPAN("GET");
	return !http->past_method ||
	       (http->method_len > 0 && llhttp_execute(&http->parser, told.ptr, told.len) == HPE_OK);
}

static const char *parse(struct http *http, struct span *input)
{
	const bool in_head = http->state == HTTP_IN_HEAD;
	struct span rest = *input;
	if (http->parser.type == HTTP_REQUEST && !http->past_method && !take_method(http, &rest))
		return "it does not start with a method, of up to 32 capital letters";
	const llhttp_errno_t result = llhttp_execute(&http->parser, rest.ptr, rest.len);
	if (result != HPE_OK && result != HPE_PAUSED)
		return llhttp_get_error_reason(&http->parser);
	const size_t taken = result == HPE_OK ? input->len : (size_t)(llhttp_get_error_pos(&http->parser) - input->ptr);
	llhttp_resume(&http->parser);
	if (in_head && http->parser.type == HTTP_REQUEST && !has_plain_lines(http, span_head(*input, taken)))
		return "a line is folded, or does not end in CRLF";
	*input = span_skip(*input, taken);
	http->overhead += taken - http->piece.len;
	http->too_large = http->overhead > HTTP_HEAD_MAX;
	if (http->too_large)
		return "its head or trailers are over the limit of 64 KiB";
	if (http->piece.len > 0)
		http->overhead = 0;
	if (in_head)
		return http->state == HTTP_IN_HEAD ? NULL : take_head(http);
	return http->state == HTTP_DONE ? check_fields(http_trailers(http), &(size_t){ 1 }) : NULL;
}

struct span http_read(struct http *http, struct span *input)
{
	http->started = true;
	http->piece = SPAN("");
	http->problem = parse(http, input);
	if (!http->problem)
		return http->piece;
	http->state = HTTP_BAD;
	return SPAN("");
}

void http_add_field(struct buf *out, struct span name, struct span value)
{
	const size_t len = name.len + value.len + 4;
	char *at = mempcpy(buf_reserve(out, len), name.ptr, name.len);
	at = mempcpy(mempcpy(at, ": ", 2), value.ptr, value.len);
	at[0] = '\r';
	at[1] = '\n';
	buf_resize(out, out->len + len);
}

void http_add_number(struct buf *out, uint64_t number, unsigned base)
{
	char digits[20];
	size_t at = sizeof(digits);
	do
		digits[--at] = "0123456789abcdef"[number % base];
	while ((number /= base) > 0);
	buf_add(out, span_make(digits + at, sizeof(digits) - at));
}

void http_add_framing(struct buf *out, const struct http *http, enum http_framing framing)
{
	if (framing == HTTP_CHUNKED) {
		buf_add(out, SPAN("Transfer-Encoding: chunked\r\n"));
	} else if (http->has_length) {
		buf_add(out, SPAN("Content-Length: "));
		http_add_number(out, http->length, 10);
		buf_add(out, SPAN("\r\n"));
	}
}
