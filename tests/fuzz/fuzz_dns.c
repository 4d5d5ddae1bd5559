#include "gate/dns.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A reply fits its buffer, and is never itself answered. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct dns_query query;
	uint8_t reply[DNS_REPLY_MAX];
	if (!dns_parse(span_make(data, size), &query))
		return 0;
	const size_t len = dns_reply(&query, query.code == DNS_OK ? SPAN("sixteen bytes...") : SPAN(""), reply);
	if (len > sizeof(reply) || dns_parse(span_make(reply, len), &query))
		abort();
	return 0;
}
