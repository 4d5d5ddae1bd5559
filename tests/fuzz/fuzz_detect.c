/* The detector on the whole input, then the filter on its lines; a line that starts with + is asked for. */
#include "base/mem.h"
#include "env/ambit.h"
#include "env/detect.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool holds)
{
	if (!holds)
		abort();
}

static void detect(struct span text)
{
	struct detection detection;
	char placeholder[PLACEHOLDER_SIZE];
	if (detect_value(text, &detection))
		require(detection.found.len > 0 && detection.found.ptr >= text.ptr &&
			detection.found.ptr + detection.found.len <= text.ptr + text.len);
	detect_name(text);
	require(placeholder_name(text).len <= text.len);
	placeholder_make(SPAN("NAME"), text, placeholder);
	require(!detect_value(span_of(placeholder), NULL) && span_is(placeholder_name(span_of(placeholder)), "NAME"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct strings source = { 0 };
	struct strings pass = { 0 };
	detect(span_make(data, size));
	for (struct span rest = span_make(data, size); rest.len > 0;) {
		struct span line = span_cut(&rest, '\n');
		struct strings *const list = span_eat(&line, SPAN("+")) ? &pass : &source;
		strings_add(&arena, list, arena_copy(&arena, line));
	}
	const struct ambit_request request = { .source = source.items, .pass = pass.items };
	struct ambit_result *built = NULL;
	struct ambit_result *checked = NULL;
	/* What one call builds, the other finds clean. */
	if (ambit_build(&request, &built) == AMBIT_OK)
		require(ambit_check(&request, (const char *const *)built->envp, &checked) == AMBIT_OK);
	ambit_free(built);
	ambit_free(checked);
	return 0;
}
