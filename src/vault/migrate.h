/* Moves a file's secrets into the store, and back. At every moment each is whole in at least one of the two. */
#pragma once

#include "vault/receipt.h"
#include "vault/scan.h"
#include "vault/store.h"
#include "vault/target.h"

/* What becomes of one slot. */
struct move {
	const char *host; /* in, for migration_store: where the secret may go; NULL leaves it alone */
	const char *name; /* out: its name in the store, if it was moved or restored */
	enum backend backend;
};

struct migration {
	const struct caller *caller;
	bool dry_run;
	struct store store;
	struct target target;
	struct scan scan;
	struct receipt receipt;
	struct move *moves; /* one for each slot */
};

// clang-format off
#define MIGRATION_INIT(caller_, dry_run_) \
	{ .caller = (caller_), .dry_run = (dry_run_), .store = STORE_CLOSED, .target = TARGET_CLOSED }
// clang-format on
/* Reads and scans the file. */
MUST_USE bool migration_open(struct migration *migration, const char *path, struct error *err);
void migration_close(struct migration *migration);
#define AUTO_MIGRATION __attribute__((cleanup(migration_close)))

/* Stores each secret that has a host, reads it back, writes the receipt, and only then replaces it in the file. */
MUST_USE bool migration_store(struct migration *migration, enum backend backend, struct error *err);
/* Puts the value back for each placeholder that the receipt vouches for. The store keeps it too. */
MUST_USE bool migration_undo(struct migration *migration, struct error *err);
/* The stored secret that was moved from a slot which now holds its placeholder, or NULL. */
const char *migration_vouches(const struct migration *migration, size_t index);
