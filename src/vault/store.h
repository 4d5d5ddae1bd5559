/* The store: a private folder in the state with one record for each name, whichever back end has the value. */
#pragma once

#include "base/caller.h"
#include "vault/record.h"

/* A record with the bytes that it borrows. Starts as { 0 }. */
struct stored {
	bool found;
	struct record record;
	struct buf bytes;
};

void stored_free(struct stored *stored);
#define AUTO_STORED __attribute__((cleanup(stored_free)))

/* Needs no lock. An absent name costs one failed open. */
MUST_USE bool store_find(const struct caller *caller, const char *name, struct stored *out, struct error *err);
/* Appends the value, from the record's back end. */
MUST_USE bool store_load(const struct caller *caller, const char *name, const struct record *record, struct buf *value,
			 struct error *err);
/* The stored names, sorted, in the caller's arena. */
MUST_USE bool store_list(const struct caller *caller, struct strings *names, struct error *err);

/* The right to change the store, which one process has at a time. */
struct store {
	const struct caller *caller;
	int folder;
	int lock;
};

// clang-format off
#define STORE_CLOSED { .folder = -1, .lock = -1 }
// clang-format on
MUST_USE bool store_open(struct store *store, const struct caller *caller, struct error *err);
void store_close(struct store *store);
#define AUTO_STORE __attribute__((cleanup(store_close)))

/*
 * Writes `value` (or a command), reads it back and compares. Only then does it take the place of an earlier one.
 * Takes the back end, host, header and any id from *record, and fills in the rest.
 */
MUST_USE bool store_put(const struct store *store, const char *name, struct record *record, struct span value,
			struct error *err);
MUST_USE bool store_remove(const struct store *store, const char *name, struct error *err);

/* The present time in UTC, as records and receipts have it. */
const char *store_date(struct arena *arena);
