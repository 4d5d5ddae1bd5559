/* What was moved out of one file, kept in the state. It holds no value, and is what entitles an undo to one. */
#pragma once

#include "base/caller.h"
#include "vault/record.h"

/* Starts as { 0 }. */
struct receipt {
	const char *path;
	struct buf text;
};

/* `file` is resolved. A file without a receipt gets an empty one. */
MUST_USE bool receipt_load(struct receipt *receipt, const struct caller *caller, const char *file, struct error *err);
void receipt_free(struct receipt *receipt);

/* Whether this very secret, not a later one of its name, came from this place in the file. */
bool receipt_has(const struct receipt *receipt, const char *name, const struct record *record, const char *place);
/* For a secret that was read back whole at `time`. */
void receipt_add(struct receipt *receipt, const char *name, const struct record *record, const char *place,
		 const char *time);
MUST_USE bool receipt_save(const struct receipt *receipt, const struct caller *caller, struct error *err);
MUST_USE bool receipt_remove(const struct receipt *receipt, struct error *err);
