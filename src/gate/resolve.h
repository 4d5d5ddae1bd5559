/* The host's own resolver, asked on threads so that a slow answer delays nothing else, with a brief cache. */
#pragma once

#include "gate/address.h"

#include <sys/queue.h>

enum {
	ANSWER_MAX = 8,
};

struct answer {
	int error; /* for gai_strerror */
	size_t count;
	union address addresses[ANSWER_MAX]; /* in the order to try them */
};

/* Starts as { base }. */
struct resolver {
	struct event_base *base;
	LIST_HEAD(, lookup) lookups;
	size_t running;
};

struct question {
	void (*answered)(void *context, const struct answer *answer);
	void *context;
	struct lookup *lookup; /* while it waits */
	LIST_ENTRY(question) link;
};

/* May answer before it returns. A `listed` name, of which there are few, never waits for a thread to come free. */
void resolver_ask(struct resolver *resolver, const char *name, bool listed, struct question *question);
void resolver_cancel(struct question *question);
/* Puts an address that worked first in the cached answer. */
void resolver_prefer(struct resolver *resolver, const char *name, const union address *address);
/* Threads that still wait are left to end by themselves; they share nothing. */
void resolver_free(struct resolver *resolver);
