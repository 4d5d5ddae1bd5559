/* Stars out the secrets that a command knows, and so may put in a path or a name. Pure. */
#pragma once

#include "base/mem.h"

/* Starts as { 0 }. */
struct concealed {
	LIST(struct span) values;
};

/* Borrows `value`. */
void conceal_add(struct arena *arena, struct concealed *concealed, struct span value);
/* `text`, or a copy without those values and tokens of a known shape. With `cut`, it may end within a value. */
const char *conceal_text(struct arena *arena, const struct concealed *concealed, const char *text, bool cut);
