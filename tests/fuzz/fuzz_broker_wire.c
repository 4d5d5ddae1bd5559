#include "../unit/broker_drive.h"
#include "broker/link.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_BUF struct buf grant = { 0 };
	struct sites sites = { 0 };
	struct wire message = { 0 };
	struct link link;
	struct error err;
	link_init(&link, -1);
	drive_grant(&grant, DRIVE_VALUE);
	wire_open(&message, buf_span(&grant));
	if (!sites_take(&sites, &message, &err) || !site_prepare(sites.all.items[0]))
		abort();
	wire_open(&message, span_make(data, size));
	const bool taken =
		message.type == BROKER_REPLY ? link_take_reply(&link, &message) : sites_take(&sites, &message, &err);
	if (taken && !wire_done(&message))
		abort();
	link_free(&link);
	sites_free(&sites);
	return 0;
}
