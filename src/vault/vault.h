/* Custody of secrets. Keychain code runs in a helper program, and only when a secret is kept there. */
#pragma once

#include "base/caller.h"
#include "base/secret.h"

#include <sys/types.h>

/* What the store knows of a name. Strings are in the caller's arena. */
struct vault_entry {
	const char *name;    /* NULL if it is not stored */
	const char *host;    /* HOST[:PORT][/PATH], or NULL */
	const char *header;  /* the header that a migrated file sends it in, or NULL for the usual ones */
	const char *backend; /* "keychain", "file" or "command" */
};

/* Reads no value and starts no program. */
MUST_USE bool vault_describe(const struct caller *caller, const char *name, struct vault_entry *entry,
			     struct error *err);

enum vault_source {
	VAULT_NOWHERE,
	VAULT_ENVIRONMENT,
	VAULT_CREDENTIALS_DIRECTORY,
	VAULT_STORE,
	VAULT_COMMAND, /* worth fetching again after a 401 */
};

/* Where vault_fetch would find `name`. Reads no stored value and starts no program. */
MUST_USE bool vault_locate(const struct caller *caller, const char *name, enum vault_source *source, struct error *err);
/* Looks in the caller's environment, $CREDENTIALS_DIRECTORY, then the store. *out is NULL if it is nowhere. */
MUST_USE bool vault_fetch(const struct caller *caller, const char *name, struct secret **out, struct error *err);
/* Tries the keychain within a deadline. Returns a few words on its state, for `ambit doctor`. */
const char *vault_keychain_state(const struct caller *caller);

enum {
	VAULT_COMMAND_TIMEOUT_MS = 60 * 1000,
};

/* A run of a secret's command that nobody has to block on. */
struct vault_refresh {
	pid_t pid;
	int ended; /* turns readable when the command ends */
	int output;
};

/* Starts the command of a VAULT_COMMAND secret, away from the terminal. Leaves nothing in the caller's arena. */
MUST_USE bool vault_refresh_start(const struct caller *caller, const char *name, struct vault_refresh *refresh,
				  struct error *err);
/* Call it once after a good start: when `ended` is readable, at the timeout, or to cancel. Kills what still runs. */
MUST_USE bool vault_refresh_finish(struct vault_refresh *refresh, struct secret **out, struct error *err);
