/* The caller's trust store: gathered once into a folder, and looked into by the broker. */
#pragma once

#include "base/buf.h"

#include <openssl/types.h>

/* Writes the files of broker/protocol.h. `sources` is SYSTEM, ADDED and the other files; NULL ends it. */
MUST_USE bool roots_write(int folder, struct span authority, const char *const *sources, struct error *err);
/* Makes `store` find the caller's roots, and only those. It opens no file later. */
MUST_USE bool roots_load(int folder, X509_STORE *store, struct error *err);
