/* Events in words, for people and for the agent inside. */
#pragma once

#include "audit/audit.h"
#include "base/buf.h"
#include "base/table.h"

/* Events that differ only in their numbers. */
struct tally {
	struct audit_event event; /* with the numbers that are not yet in the log */
	uint64_t total;
	uint64_t written_ms; /* when its last line was written; 0 if none was */
	struct tally *next;
};

/* Appends one line, without its newline and not yet escaped. */
void summary_describe(const struct audit_event *event, struct buf *out);
/* Says what the user should know of a run that has ended. */
void summary_say(const struct tally *tallies, const char *run_id);
/* Adds a refusal to `recent`, dropping the oldest to keep it short, and makes the file `fd` a copy of that. */
void summary_share(const struct audit_event *event, struct buf *recent, int fd);
