/* The broker's end of its channel: what it asks of the supervisor, and what it reports. */
#pragma once

#include "audit/audit.h"
#include "base/wire.h"

#include <sys/queue.h>

enum {
	LINK_TALLIES = 256,
};

/* A question that waits for its reply. Set `done` and `context`; the rest starts as zero. */
struct ask {
	/* `problem` is "" if all went well. Takes `fd`, which is -1 unless one was dialled. */
	void (*done)(void *context, const char *problem, int fd);
	void *context;
	uint64_t id; /* 0 unless it is waiting */
	struct tally *tally;
	TAILQ_ENTRY(ask) next;
};

struct link {
	int channel;
	uint64_t last_id;
	TAILQ_HEAD(, ask) asks;
	struct buf fields;
	/* Recent events, by hash. A repeat of one that is in the log only adds to its count. */
	struct tally {
		struct buf fields;
		uint64_t since_id; /* the asks after this one are about `fields` */
		bool logged;
		uint64_t repeats;
	} tallies[LINK_TALLIES];
};

void link_init(struct link *link, int channel);
/* Reports what is still counted. */
void link_free(struct link *link);

void link_dial(struct link *link, struct ask *ask, const char *host, uint16_t port);
void link_rotate(struct link *link, struct ask *ask, uint32_t credential_id);
/* Returns whether the event is known to be in the log. If not, `ask` will be told, unless it is NULL. */
bool link_record(struct link *link, struct ask *ask, const struct audit_event *event);
void link_report_traffic(struct link *link, const char *subject, uint64_t sent, uint64_t received);
void link_report_repeats(struct link *link);
/* Accepts one that is not waiting. */
void link_cancel(struct link *link, struct ask *ask);

/* Takes a BROKER_REPLY. False if it is malformed. */
MUST_USE bool link_take_reply(struct link *link, struct wire *message);
