#include "base/file.h"
#include "cli/secret.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

enum {
	/* The rest of a paste comes within this time, and no second key does. */
	PASTE_MS = 50,
};

static void erase_character(struct buf *value)
{
	size_t len = value->len;
	while (len > 0 && ((uint8_t)value->ptr[--len] & 0xc0) == 0x80)
		continue;
	buf_resize(value, len);
}

/* Edits the line itself, since the terminal's own editing silently cuts one at 4,095 bytes. */
static bool read_line(int signals, const cc_t *keys, struct buf *value, struct error *err)
{
	struct pollfd waits[] = { { .fd = STDIN_FILENO, .events = POLLIN }, { .fd = signals, .events = POLLIN } };
	bool ended = false;
	bool more = false;
	for (cc_t key = 0; TEMP_FAILURE_RETRY(poll(waits, COUNT(waits), ended ? PASTE_MS : -1)) != 0;) {
		if (waits[1].revents || read(STDIN_FILENO, &key, 1) != 1)
			return fail(err, NULL, "the prompt was interrupted, and nothing was stored");
		if (key == '\n' || key == '\r' || key == keys[VEOF])
			ended = true;
		else if (ended)
			more = true;
		else if (key == keys[VERASE] || key == '\b')
			erase_character(value);
		else if (key == keys[VKILL] || key == keys[VWERASE])
			buf_resize(value, 0);
		else if (value->len < RECORD_MAX)
			buf_add_char(value, (char)key);
	}
	if (memchr(buf_text(value), '\033', value->len))
		return fail(err, "enter it again; only Backspace and Ctrl-U edit it",
			    "an arrow or like key was pressed");
	return !more || fail(err, "give such a value on stdin, as in `< FILE`", "more than one line was pasted");
}

bool secret_prompt(const char *name, struct buf *value, struct error *err)
{
	struct termios before;
	sigset_t ending;
	sigset_t mask;
	sigemptyset(&ending);
	for (const int *number = (const int[]){ SIGINT, SIGQUIT, SIGTSTP, SIGTERM, SIGHUP, 0 }; *number; number++)
		sigaddset(&ending, *number);
	AUTO_FD int signals = signalfd(-1, &ending, SFD_CLOEXEC);
	if (signals < 0 || tcgetattr(STDIN_FILENO, &before) < 0)
		return fail_errno(err, NULL, "cannot use the terminal");
	struct termios hidden = before;
	hidden.c_lflag &= ~(tcflag_t)(ECHO | ECHONL | ICANON);
	hidden.c_cc[VMIN] = 1;
	hidden.c_cc[VTIME] = 0;
	/* A signal stays pending until the terminal is put back, and then takes its usual course. */
	sigprocmask(SIG_BLOCK, &ending, &mask);
	bool got = tcsetattr(STDIN_FILENO, TCSAFLUSH, &hidden) == 0 || fail_errno(err, NULL, "cannot hide the input");
	if (got) {
		fprintf(stderr, "Value of %s (not shown): ", name);
		got = read_line(signals, before.c_cc, value, err);
		tcsetattr(STDIN_FILENO, TCSAFLUSH, &before);
		fputc('\n', stderr);
	}
	sigprocmask(SIG_SETMASK, &mask, NULL);
	return got;
}
