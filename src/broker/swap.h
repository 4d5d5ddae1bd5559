/* Judges a request's head, and writes the one that goes upstream, with real values in place of placeholders. */
#pragma once

#include "broker/range.h"
#include "broker/site.h"

struct swap {
	const struct site_credential *credential; /* one that the request names; NULL if it is anonymous */
	const struct site_credential *rotating;   /* one that is worth fetching again after a 401 */
	uint32_t generation;                      /* of its value */
	bool github;                              /* GitHub's rules must judge it too */
	bool websocket;
	struct range range;
	struct span content_type;
	struct span content_encoding;

	/* Of a refusal. */
	uint16_t status;
	char reason[384];
	const char *fix;
};

/* `site` is prepared. Appends the head, but for Expect and the closing empty line. If refused, `out` is not to be sent.
 */
MUST_USE bool swap_head(const struct site *site, const struct http *request, struct swap *swap, struct buf *out);
/* Appends the trailers that may go upstream. */
void swap_trailers(const struct site *site, const struct http *request, struct buf *out);
/* Appends the header that gives a look-up GitHub's current token. */
MUST_USE bool swap_github_authorization(const struct site *site, struct swap *swap, struct buf *out);
/* The target without its query. */
struct span swap_path(const struct http *request);
