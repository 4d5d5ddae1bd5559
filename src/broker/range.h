/*
 * Byte ranges (RFC 9110 section 14). A secret that a server has stored could be fetched in parts too short to be
 * recognised. So more is asked for on both sides, and the margins are cut off after masking.
 */
#pragma once

#include "broker/http.h"

/* Starts as { 0 }. */
struct range {
	bool asked;
	bool suffix; /* the final `last` bytes */
	uint64_t first;
	uint64_t last;

	/* Set by range_answer for a partial response. */
	bool trimmed;
	uint64_t skip;
	uint64_t left;  /* 0 from the start if the range lies past the end */
	uint64_t total; /* UINT64_MAX if unknown */
};

/* Appends the Range header to send in place of `value`. Leaving it out gets the whole, which clients must accept. */
void range_ask(struct range *range, struct span value, size_t margin, struct buf *out);
/* Whether a response is whole, or has the margins that make it safe to pass on. */
MUST_USE bool range_answer(struct range *range, const struct http *response, size_t margin);
/* Appends the fields that describe what will be left of a trimmed response. */
void range_describe(const struct range *range, struct buf *out);
/* What the client gets of the next piece of the body. */
struct span range_trim(struct range *range, struct span piece);
