/* The sandbox's CA, and the certificates that it issues. */
#pragma once

#include "base/buf.h"

#include <openssl/types.h>

struct authority {
	EVP_PKEY *key;
	X509 *certificate;
	EVP_PKEY *leaf_key; /* the same for every host */
};

/* Makes a new CA and writes it to `folder`. Appends its certificate, in DER. */
MUST_USE bool authority_create(int folder, struct buf *certificate, struct error *err);
MUST_USE bool authority_load(int folder, struct authority *authority, struct error *err);
void authority_free(struct authority *authority);
/* A certificate for a host name or an IP literal, or NULL. */
X509 *authority_issue(const struct authority *authority, const char *host);
