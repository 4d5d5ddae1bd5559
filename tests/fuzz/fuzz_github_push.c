#include "../unit/github_drive.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct span body = span_make(data, size);
	if (!drive_is_consistent(&push_head, body, 1 + size % 61) || !drive_is_consistent(&lfs_head, body, 64))
		abort();
	return 0;
}
