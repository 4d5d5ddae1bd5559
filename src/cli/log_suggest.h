/* A role that adds what a run was refused. */
#pragma once

#include "audit/reader.h"
#include "base/buf.h"
#include "base/table.h"

/* Starts as { 0 }. */
struct suggestion {
	struct arena arena;
	struct buf start; /* the keys that the run began with */
	struct strings hosts;
	struct strings lookups;
	struct strings notes;
	struct table seen;
};

void suggestion_add(struct suggestion *suggestion, const struct log_line *line);
void suggestion_write(const struct suggestion *suggestion, struct buf *out);
void suggestion_free(struct suggestion *suggestion);
