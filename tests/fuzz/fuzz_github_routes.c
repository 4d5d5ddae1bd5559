/* The input is "METHOD TARGET". */
#include "../unit/github_drive.h"

#include "policy/github.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct github_head head = { .target = span_make(data, size) };
	head.method = span_cut(&head.target, ' ');
	for (const char *const *host = github_hosts; *host; host++) {
		head.host = *host;
		if (!drive_is_consistent(&head, SPAN("0000"), 1))
			abort();
	}
	return 0;
}
