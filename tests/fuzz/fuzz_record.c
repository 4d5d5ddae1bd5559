#include "vault/record.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* What parses is written out again with the same meaning. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_BUF struct buf text = { 0 };
	struct record first;
	struct record second;
	struct error err;
	if (!record_parse(span_make(data, size), &first, &err))
		return 0;
	record_write(&first, &text);
	if (!record_parse(buf_span(&text), &second, &err) || first.backend != second.backend ||
	    !span_equal(first.id, second.id) || !span_equal(first.host, second.host) ||
	    !span_equal(first.header, second.header) || !span_equal(first.body, second.body))
		abort();
	return 0;
}
