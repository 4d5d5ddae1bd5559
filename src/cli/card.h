/* The role card: what `explain` prints, and what the agent finds in /run/ambit. It holds no value of any variable. */
#pragma once

#include "base/buf.h"
#include "cli/setup.h"

enum card_section {
	CARD_SETTINGS,
	CARD_FILES,
	CARD_HOSTS,
	CARD_CREDENTIALS,
	CARD_VARIABLES,
	CARD_SECTIONS,
};

struct card_row {
	const char *grant; /* one word, such as "read" or "deny" */
	const char *subject;
	struct origin origin;
	bool routine; /* every run has it, so the text may cut it short */
};

struct card_rows {
	struct card_row *items;
	size_t count;
};

/* Fills `sections`, which starts zeroed. */
void card_collect(const struct setup *setup, struct arena *arena, struct card_rows sections[CARD_SECTIONS]);
/* Where a mount comes from: for one that a key such as fs_work rules, where that key was set. */
struct origin card_mount_origin(const struct policy *policy, const struct mount *mount);
/* A grant's methods, host and path, as in "GET,POST api.example.com/v1". */
const char *card_grant_uses(struct arena *arena, const struct grant *grant);

/* About one screen: long lists are cut short. */
void card_write(const struct setup *setup, bool colour, struct buf *out);
/* Every row. */
void card_write_json(const struct setup *setup, struct buf *out);
