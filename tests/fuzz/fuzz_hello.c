#include "gate/hello.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Once the start of a stream has a verdict, nothing that follows changes it. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char name[HOST_NAME_SIZE];
	char early_name[HOST_NAME_SIZE];
	const enum hello whole = hello_parse(span_make(data, size), name);
	for (size_t len = 0; len < size; len += 1 + size / 16) {
		const enum hello early = hello_parse(span_make(data, len), early_name);
		if (early != HELLO_PARTIAL &&
		    (early != whole || (early == HELLO_WHOLE && strcmp(name, early_name) != 0)))
			abort();
	}
	return 0;
}
