/* The one merge, for roles and for the fragments under data/. */
#pragma once

#include "policy/document.h"
#include "policy/keys.h"

struct fragment {
	struct origin origin; /* with a line of 1, each value gets its own line */
	bool preset;          /* single values give way to the user's */
	const struct node *values[KEY_COUNT];
};

/* Finds our keys in a document. Refuses a repeated key, and in a user's file one that is nearly ours. */
MUST_USE bool fragment_index(struct arena *arena, struct fragment *fragment, const struct node *root,
			     struct error *err);
/* Applies all but `extends`. */
MUST_USE bool fragment_merge(struct policy *policy, const struct fragment *fragment, struct error *err);
