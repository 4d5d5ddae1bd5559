/* What a client is sent: an upstream's response with the secrets masked, or an answer of the broker's own. */
#pragma once

#include "broker/mask.h"
#include "broker/range.h"

/* How a response is passed on. */
struct reply {
	const struct mask *mask;
	const struct range *range;
	enum http_framing framing;
	bool keep_alive;
};

/* Why a response cannot be passed on, or NULL. `websocket` is whether one was asked for. Sets up `range`. */
const char *reply_refuse(const struct http *response, bool websocket, const struct mask *mask, struct range *range);
/* Appends the whole head. */
void reply_head(const struct reply *reply, const struct http *response, struct buf *out);
void reply_trailers(const struct mask *mask, const struct http *response, struct buf *out);

struct answer {
	uint16_t status;
	const char *reason;
	const char *fix; /* or NULL */
	/* If this is NULL, the body is made from the reason and the fix. */
	const char *content_type;
	struct span body;
};

/* Appends a whole response to `request`, which may be malformed. */
void reply_answer(const struct http *request, const struct answer *answer, bool keep_alive, struct buf *out);
