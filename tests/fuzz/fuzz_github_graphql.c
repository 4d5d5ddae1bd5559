/* The input is a document, then perhaps a "~" and its variables. */
#include "../unit/github_drive.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_BUF struct buf body = { 0 };
	struct span rest = span_make(data, size);
	const struct span query = span_cut(&rest, '~');
	drive_graphql_body(&body, query, rest.len > 0 ? arena_copy(&arena, rest) : NULL);
	AUTO_OUTCOME struct outcome narrow = drive(BOARD, &graphql_head, buf_span(&body), 64);
	AUTO_OUTCOME struct outcome wide = drive(ANYWHERE, &graphql_head, buf_span(&body), SIZE_MAX);
	if (narrow.forwarded && !wide.forwarded)
		abort();
	json_auto_t *refusal = json_loads(buf_text(&narrow.reply), 0, NULL);
	if (!narrow.forwarded && !json_is_string(json_object_get(refusal, "message")))
		abort();
	return 0;
}
