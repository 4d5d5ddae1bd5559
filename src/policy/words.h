/* What people type: near misses, and how to quote it back to them. */
#pragma once

#include "base/mem.h"

/* The slips between two words: a letter added, dropped, changed or swapped. Case is none, nor is - for _. */
size_t word_slips(struct span a, struct span b);
/* Takes the next entry of a comma-separated list from *rest, trimmed. Empty ones are skipped. */
bool word_next(struct span *rest, struct span *word);
/* Without the pair of quotes around it, if it has one. */
struct span word_unquote(struct span text);
/* Whether `text` is not empty, and holds only ASCII letters, digits and the characters of `extra`. */
bool word_made_of(struct span text, const char *extra);
bool word_is_variable(struct span text);
/* `text` in quotes for a message: cut short, and without anything that may be a secret. */
const char *word_quote(struct arena *arena, struct span text);
