#include "gate/company.h"
#include "gate/head.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The input is a request, a reply, a proxy's URL and NO_PROXY. What is sent on parses to what was accepted. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_BUF struct buf request = { 0 };
	const char *const text = arena_copy(&arena, span_make(data, size));
	const char *const envp[] = { "HTTPS_PROXY=a:b@p.test", arena_printf(&arena, "NO_PROXY=%s", text), NULL };
	struct company_proxy proxy;
	char name[HOST_NAME_SIZE];
	char name_again[HOST_NAME_SIZE];
	uint16_t port = 0;
	uint16_t port_again = 0;
	if (!head_parse_connect(span_make(data, size), name, &port)) {
		memcpy(name, "10.0.0.1", sizeof("10.0.0.1"));
		port = (uint16_t)(1 + head_parse_status(span_make(data, size)));
	}
	const char *const url = company_proxy_for(&(struct caller){ .envp = envp }, name, port);
	if (!company_proxy_parse(text, &proxy) && !(url && company_proxy_parse(url, &proxy)))
		return 0;
	company_proxy_request(&proxy, name, port, &request);
	if (!head_parse_connect(buf_span(&request), name_again, &port_again) || strcmp(name, name_again) != 0 ||
	    port != port_again)
		abort();
	return 0;
}
