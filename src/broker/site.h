/* A run's credentials and rules, by the host that they go to. */
#pragma once

#include "base/secret.h"
#include "base/wire.h"
#include "broker/mask.h"
#include "policy/policy.h"

#include <openssl/types.h>

enum {
	SITE_VALUES_KEPT = 4,
};

struct site_credential {
	struct grant grant;
	uint32_t id; /* for BROKER_ROTATE */
	bool github;
	bool rotates;
	uint32_t generation;
	struct secret *values[SITE_VALUES_KEPT]; /* the current one, then earlier ones, which stay masked */
};

struct site {
	const char *host;
	uint16_t port;
	const char *authority; /* as in a Host header */
	bool github;
	LIST(struct site_credential) credentials;
	/* Both are made on first use. */
	struct mask *mask;
	X509 *certificate;
};

/* Starts as { 0 }. */
struct sites {
	struct arena arena;
	struct policy policy; /* only what GitHub's rules read */
	LIST(struct site *) all;
	uint32_t credential_count;
};

/* Takes a message that sets rules, a credential or a new value. *err is left alone if it is merely malformed. */
MUST_USE bool sites_take(struct sites *sites, struct wire *message, struct error *err);
/* NULL if no credential goes there. */
struct site *sites_find(const struct sites *sites, const char *host, uint16_t port);
/* Wipes the values. */
void sites_free(struct sites *sites);

/* Makes site->mask, unless it is there. */
MUST_USE bool site_prepare(struct site *site);
