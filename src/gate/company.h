/* The caller's HTTPS_PROXY and NO_PROXY. */
#pragma once

#include "base/buf.h"
#include "base/caller.h"
#include "policy/policy.h"

struct company_proxy {
	char name[HOST_NAME_SIZE];
	uint16_t port;
	struct span login; /* "user:password", percent-encoded; a part of the URL */
};

/* The URL of the proxy through which this host is to be reached, or NULL. */
const char *company_proxy_for(const struct caller *caller, const char *name, uint16_t port);
/* Accepts [http://][USER:PASSWORD@]HOST[:PORT][/]. */
MUST_USE bool company_proxy_parse(const char *url, struct company_proxy *proxy);
/* Appends the CONNECT request for a host. It may hold the password. */
void company_proxy_request(const struct company_proxy *proxy, const char *name, uint16_t port, struct buf *out);
