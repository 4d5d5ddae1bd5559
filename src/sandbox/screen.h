/* Follows the modes that a program sets on the screen, so that they can be undone if it is killed. */
#pragma once

#include "base/buf.h"

/* Starts as { 0 }. */
struct screen {
	uint8_t matched; /* how much of "ESC [ ?" has been seen */
	bool styled;     /* some escape sequence went by */
	uint32_t number;
	uint32_t named;   /* the modes in the sequence being read, as bits */
	uint32_t changed; /* the modes that are not as they started */
};

void screen_watch(struct screen *screen, struct span output);
/* Appends what puts the screen back. */
void screen_reset(const struct screen *screen, struct buf *out);
/* Whether typed bytes hold the suspend key, as such or as Ctrl-Z in the extended keyboard protocols. */
bool screen_has_suspend_key(struct span typed, char key);
