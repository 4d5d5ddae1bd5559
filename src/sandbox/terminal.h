/* The command never has the caller's terminal. It gets one of its own, and the launcher relays between the two. */
#pragma once

#include "base/error.h"

#include <termios.h>

struct event_base;
struct terminal;

/* Opens the terminal that one of the standard streams is; *tty is -1 if none is. */
MUST_USE bool terminal_find(int *tty, struct error *err);
/* For init: makes the sandbox's terminal, takes it as its own, and puts it in each stream that was the caller's. */
MUST_USE bool terminal_make_inside(int tty, int *master, int *slave, struct error *err);
/* Puts `modes` back, unless someone else has changed the terminal since terminal_take. */
void terminal_restore(int tty, const struct termios *modes);

/* Starts relaying output. Borrows the descriptors. */
MUST_USE bool terminal_new(struct event_base *base, int tty, int master, struct terminal **out, struct error *err);
/* Shows what is left and gives the terminal back; after a violent end, also resets the screen. Accepts NULL. */
void terminal_free(struct terminal *terminal, bool violent);

/*
 * In the foreground, makes the caller's terminal raw and relays its input; returns the modes to restore, or NULL.
 * In a pipeline another program may want the keys, so there it waits until the command has `asked` for them.
 */
const struct termios *terminal_take(struct terminal *terminal, bool asked);
/* Returns whether the suspend key was typed since terminal_take. */
bool terminal_release(struct terminal *terminal);
/* Whether the last that was typed is the interrupt key. */
bool terminal_interrupted(const struct terminal *terminal);
/* 1 if, in the foreground, a whole line waits that nobody reads; -1 if the terminal is gone. */
int terminal_line_waits(const struct terminal *terminal);
void terminal_resize(const struct terminal *terminal);
