#include "sandbox/screen.h"

#define INTRODUCER "\033[?"

enum {
	CURSOR_VISIBLE = 25, /* the one mode that starts out set */
};

/* Cursor keys, the cursor, the other screen, mouse and focus reports, bracketed paste, held-back drawing. */
static const uint32_t modes[] = { 1, CURSOR_VISIBLE, 47, 1047, 1049, 1000, 1002, 1003, 1004, 1006, 2004, 2026 };

static void end_parameter(struct screen *screen, char end)
{
	for (size_t i = 0; i < COUNT(modes); i++) {
		const uint32_t bit = 1U << i;
		screen->named |= screen->number == modes[i] ? bit : 0;
		if ((screen->named & bit) && (end == 'h' || end == 'l'))
			screen->changed = (end == 'h') != (modes[i] == CURSOR_VISIBLE) ? screen->changed | bit
										       : screen->changed & ~bit;
	}
	screen->number = 0;
	if (end != ';') {
		screen->named = 0;
		screen->matched = end == INTRODUCER[0];
	}
}

void screen_watch(struct screen *screen, struct span output)
{
	for (size_t i = 0; i < output.len; i++) {
		const char c = output.ptr[i];
		screen->styled |= c == INTRODUCER[0];
		if (screen->matched < sizeof(INTRODUCER) - 1)
			screen->matched =
				(uint8_t)(c == INTRODUCER[screen->matched] ? screen->matched + 1 : c == INTRODUCER[0]);
		else if (char_is_digit(c))
			screen->number = screen->number * 10 + (uint32_t)(c - '0');
		else
			end_parameter(screen, c);
	}
}

void screen_reset(const struct screen *screen, struct buf *out)
{
	for (size_t i = 0; i < COUNT(modes); i++)
		if (screen->changed & (1U << i))
			buf_printf(out, INTRODUCER "%u%c", modes[i], modes[i] == CURSOR_VISIBLE ? 'h' : 'l');
	/* A full-screen program may also have changed how the keypad and modified keys are sent. */
	if (screen->changed)
		buf_add(out, SPAN("\033>\033[>4;0m\033[<u"));
	if (screen->styled)
		buf_add(out, SPAN("\033[0m"));
}

bool screen_has_suspend_key(struct span typed, char key)
{
	static const struct span spellings[] = { SPAN_INIT("\033[122;5"), SPAN_INIT("\033[27;5;122~") };
	for (size_t i = 0; i < COUNT(spellings); i++)
		if (memmem(typed.ptr, typed.len, spellings[i].ptr, spellings[i].len))
			return true;
	return memchr(typed.ptr, key, typed.len) != NULL;
}
