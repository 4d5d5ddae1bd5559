/* TLS on both sides of the broker. */
#pragma once

#include "broker/authority.h"

/* Starts as { 0 }. */
struct tls {
	SSL_CTX *context;
	struct authority authority;
};

/* Reads all the files that the broker will ever need. */
MUST_USE bool tls_load(struct tls *tls, const char *folder, struct error *err);
void tls_free(struct tls *tls);

/* A server that answers as `host`. *certificate is made if it is NULL, and is the caller's. NULL on failure. */
SSL *tls_accept(const struct tls *tls, const char *host, X509 **certificate);
/* A client whose handshake fails unless the caller's trust store vouches for `host`. NULL on failure. */
SSL *tls_connect(const struct tls *tls, const char *host);
/* Whether the client named `host`, or named none. */
bool tls_is_for(const SSL *server, const char *host);
/* Whether the client broke off the handshake with an alert. */
bool tls_was_rejected(const SSL *server);
/* Why the upstream's certificate was not accepted, or NULL. */
const char *tls_distrust(const SSL *client);
