/* The server name in a TLS ClientHello (RFC 8446 section 4.1.2, RFC 6066 section 3). */
#pragma once

#include "policy/policy.h"

enum {
	HELLO_MAX = 32 * 1024, /* with its record headers */
};

enum hello {
	HELLO_BAD,
	HELLO_PARTIAL,
	HELLO_WHOLE,
};

/* `stream` is all that the client has sent. Of a whole hello it gives the normalized name, or "" if there is none. */
enum hello hello_parse(struct span stream, char name[HOST_NAME_SIZE]);
