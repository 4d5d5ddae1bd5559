#include "../unit/broker_drive.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!drive_websocket_holds(span_make(data, size), 1 + size % 23))
		abort();
	return 0;
}
