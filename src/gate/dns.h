/* DNS messages (RFC 1035): one question in, at most one address out. */
#pragma once

#include "policy/policy.h"

enum {
	DNS_QUERY_MAX = 1232,
	DNS_REPLY_MAX = 12 + 255 + 4 + 12 + 16,
	DNS_A = 1,
	DNS_AAAA = 28,
};

enum dns_code {
	DNS_OK = 0,
	DNS_MALFORMED = 1,
	DNS_NO_SUCH_NAME = 3,
	DNS_NOT_IMPLEMENTED = 4,
};

struct dns_query {
	struct span echo;   /* the header, and the question if it is well-formed */
	enum dns_code code; /* the rest holds only with DNS_OK */
	uint16_t type;
	char name[HOST_NAME_SIZE]; /* normalized */
};

/* False if the message deserves no reply. */
MUST_USE bool dns_parse(struct span message, struct dns_query *query);
/* Answers with query->code and `address`: 4 or 16 bytes, or empty. Returns the length. */
size_t dns_reply(const struct dns_query *query, struct span address, uint8_t reply[DNS_REPLY_MAX]);
