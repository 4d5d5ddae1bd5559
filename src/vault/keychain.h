/* The Secret Service, through the helper program ambit-keychain. Every call ends within a deadline. */
#pragma once

#include "base/caller.h"
#include "vault/record.h"

enum {
	KEYCHAIN_ANSWER_S = 10, /* for the service to answer */
	KEYCHAIN_PROMPT_S = 60, /* for the user to answer its unlock dialog */
};

/* The helper's exit statuses. It dies of SIGALRM at its deadline. */
enum keychain_status {
	KEYCHAIN_OK = 0,
	KEYCHAIN_ABSENT = 10, /* this session has no Secret Service */
	KEYCHAIN_LOCKED,
	KEYCHAIN_NO_ITEM,
	KEYCHAIN_NO_KEYRING,
	KEYCHAIN_FAILED, /* its output says why */
};

/* The keychain if the session has one, in whatever state; else the file store. Fails if that cannot be told. */
MUST_USE bool keychain_choose_backend(const struct caller *caller, enum backend *out, struct error *err);
/* Appends to `value`. */
MUST_USE bool keychain_load(const struct caller *caller, struct span item, struct buf *value, struct error *err);
MUST_USE bool keychain_save(const struct caller *caller, struct span item, struct span value, struct error *err);
/* An item that is gone already is no error. */
MUST_USE bool keychain_drop(const struct caller *caller, struct span item, struct error *err);
