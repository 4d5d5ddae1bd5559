#include "../unit/broker_drive.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* The secret is the first line. */
	struct span text = span_make(data, size);
	const struct span value = span_head(span_cut(&text, '\n'), 200);
	struct mask *const mask = mask_new(&value, 1);
	if (!mask || !drive_mask_holds(mask, value, text, 1 + size % 61))
		abort();
	mask_free(mask);
	return 0;
}
