#include "env/dotenv.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Values lie within the file, in order, and never overlap. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct dotenv file = { .rest = span_make(data, size) };
	struct dotenv_entry entry;
	const char *const end = file.rest.ptr + size;
	uint32_t line = 0;
	for (const char *passed = file.rest.ptr; dotenv_next(&file, &entry); line = entry.line) {
		if (entry.value.ptr < passed || entry.value.ptr + entry.value.len > end || entry.line <= line ||
		    (entry.quote == '`' && dotenv_is_literal(&entry)))
			abort();
		passed = entry.value.ptr + entry.value.len;
	}
	return 0;
}
