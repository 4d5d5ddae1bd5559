/* A role's text, from its front matter to the merge. `extends` is not followed, so no file is read. */
#include "policy/front.h"
#include "policy/merge.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const sources[] = { "r.md", "r.yaml" };
	for (size_t i = 0; i < COUNT(sources); i++) {
		AUTO_ARENA struct arena arena = { 0 };
		AUTO_BUF struct buf yaml = { 0 };
		struct fragment fragment = { .origin = { sources[i], 1 } };
		struct policy policy;
		struct node root;
		struct error err;
		policy_init(&policy, &arena);
		if (front_extract(sources[i], span_make(data, size), &yaml, &err) &&
		    document_parse(&arena, sources[i], buf_span(&yaml), &root, &err) &&
		    fragment_index(&arena, &fragment, &root, &err) && fragment_merge(&policy, &fragment, &err) &&
		    policy_finish(&policy, &err))
			continue;
		/* Every refusal has a file, a line and a fix. */
		const char *const place = err.message + strlen(sources[i]);
		if (!span_starts(span_of(err.message), span_of(sources[i])) || place[0] != ':' ||
		    !char_is_digit(place[1]) || !err.hint[0])
			abort();
	}
	return 0;
}
