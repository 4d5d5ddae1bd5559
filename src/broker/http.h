/* HTTP/1 messages, read with llhttp. What the broker sends on is written anew from these, never copied. */
#pragma once

#include "base/buf.h"

#include <llhttp.h>

enum {
	HTTP_HEAD_MAX = 64 * 1024, /* also for trailers, and for what stands between two chunks */
	HTTP_METHOD_MAX = 32,
};

enum http_framing {
	HTTP_BODILESS,
	HTTP_SIZED,
	HTTP_CHUNKED,
	HTTP_UNTIL_CLOSE,
};

enum http_state {
	HTTP_IN_HEAD,
	HTTP_IN_BODY,
	HTTP_DONE,
	HTTP_BAD,
};

/* Starts as { 0 }, and must not move after http_begin. */
struct http {
	enum http_state state;
	bool started;
	const char *problem; /* with HTTP_BAD */
	bool too_large;

	/* Once the head is read. */
	struct span method;
	uint16_t status;
	struct buf line; /* the target, or the reason phrase */
	enum http_framing framing;
	bool has_length; /* also where no body follows, as after HEAD */
	uint64_t length;
	bool old; /* HTTP/1.0 */
	bool keep_alive;
	bool upgrade;

	llhttp_t parser;
	bool answers_head;
	bool past_method;
	size_t method_len;
	char method_text[HTTP_METHOD_MAX];
	struct buf fields; /* name, NUL, value, NUL; the trailers follow the head's */
	size_t head_len;
	size_t overhead;
	char last;
	struct span piece;
};

struct http_field {
	struct span name;
	struct span value;
};

/* Expects a new message. */
void http_begin(struct http *http, enum llhttp_type type, bool answers_head);
void http_free(struct http *http);
/* Takes bytes from *input, up to the end of the head, of a chunk or of the message. Returns the body among them. */
struct span http_read(struct http *http, struct span *input);

struct span http_headers(const struct http *http);
struct span http_trailers(const struct http *http);
/* Takes the next field from what one of the two returned. */
bool http_next_field(struct span *rest, struct http_field *field);
/* The value of the first header of this name; `ptr` is NULL if there is none. */
struct span http_find(const struct http *http, struct span name);
/* Whether `name` is one of `names`, which an empty span ends. */
bool http_name_in(struct span name, const struct span *names);
/* Whether a field is about one connection or its framing, and so is never passed on. */
bool http_is_hop_by_hop(struct span name);

void http_add_field(struct buf *out, struct span name, struct span value);
void http_add_number(struct buf *out, uint64_t number, unsigned base);
/* The field that announces `framing` for the body of `http`. */
void http_add_framing(struct buf *out, const struct http *http, enum http_framing framing);
