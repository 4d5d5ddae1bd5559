/* The running broker: what all its connections share. */
#pragma once

#include "broker/link.h"
#include "broker/site.h"
#include "broker/tls.h"

struct broker {
	struct event_base *base;
	struct tls tls;
	struct sites sites;
	struct github *github; /* made on first use */
	struct link link;
	LIST_HEAD(, session) sessions;
	size_t session_count;
	size_t session_limit;
	size_t kept; /* bytes of request bodies, in case they must be sent again */
	struct error failure;
	bool failed;
};

/* Reads the folder of broker/protocol.h. *broker starts as { 0 }; `channel` must block. */
MUST_USE bool broker_open(struct broker *broker, const char *folder, int channel, struct error *err);
/* Serves until the channel ends. It opens nothing. */
MUST_USE bool broker_serve(struct broker *broker, struct error *err);
/* Cuts every connection, reports what is left, and wipes the secrets. */
void broker_close(struct broker *broker);
