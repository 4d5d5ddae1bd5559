/* The keys of a role, which are also the policy flags: their table, and what a value of each does. */
#pragma once

#include "policy/policy.h"

enum key_form {
	FORM_CHOICE, /* one of the words in `value` */
	FORM_SWITCH, /* true or false; the flag needs no value */
	FORM_TEXT,
	FORM_LIST,
	FORM_TEXTS, /* a list whose entries may hold commas */
};

struct setting;

struct key {
	const char *name;
	const char *flag; /* without the dashes, or NULL */
	enum key_form form;
	const char *value;
	bool (*set)(struct policy *policy, const struct setting *setting, struct error *err);
	const char *help;
};

/* By enum key_id. */
extern const struct key keys[KEY_COUNT];

/* The key with this name, in any letter case and with - for _. NULL if there is none. */
const struct key *key_find(struct span name);
/* The key that `name` is one slip away from, or NULL. */
const struct key *key_near(struct span name);

static inline bool key_is_list(const struct key *key)
{
	return key->form == FORM_LIST || key->form == FORM_TEXTS;
}

enum unknown_choice {
	UNKNOWN_FAILS,
	UNKNOWN_CLOSES, /* to the most closed choice, with a warning */
};

/* Sets a single value, or adds one entry to a list. The caller puts the origin before an error. */
MUST_USE bool key_set(struct policy *policy, const struct key *key, struct span text, struct origin origin,
		      enum unknown_choice unknown, struct error *err);
