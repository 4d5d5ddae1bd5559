#include "sandbox/terminal.h"

#include "base/file.h"
#include "sandbox/screen.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	DRAIN_MS = 5000, /* how long a terminal that takes no output may hold up the end */
};

/* One direction. It reads only when all that it read before has been written. */
struct pump {
	struct terminal *terminal;
	int from;
	int to;
	struct event *readable;
	struct event *writable;
	struct span pending;
	char bytes[4096];
};

struct terminal {
	int tty;
	int master;
	bool alone; /* not in a pipeline */
	bool asked;
	bool taken;
	bool suspend_typed;
	bool interrupt_typed;
	struct termios caller_modes;
	struct screen screen;
	struct pump input;
	struct pump output;
};

bool terminal_find(int *tty, struct error *err)
{
	*tty = -1;
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		char path[32];
		if (!isatty(fd))
			continue;
		/* Opened anew, so that making it non-blocking touches nobody else. After su, only /dev/tty can be. */
		snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
		*tty = open(tcgetsid(fd) >= 0 ? "/dev/tty" : path, O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
		return *tty >= 0 ||
		       fail_errno(err, "redirect the command's input and output", "cannot open the terminal");
	}
	return true;
}

static bool is_foreground(int tty)
{
	const pid_t group = tcgetpgrp(tty);
	return group < 0 || group == getpgrp();
}

static void copy_size(int tty, int master)
{
	struct winsize size;
	if (ioctl(tty, TIOCGWINSZ, &size) == 0)
		ioctl(master, TIOCSWINSZ, &size);
}

bool terminal_make_inside(int tty, int *master, int *slave, struct error *err)
{
	const int unlocked = 0;
	*master = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
	*slave = *master < 0 || ioctl(*master, TIOCSPTLCK, &unlocked) < 0
			 ? -1
			 : ioctl(*master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
	bool made = *slave >= 0 && ioctl(*slave, TIOCSCTTY, 0) == 0;
	for (int fd = STDIN_FILENO; made && fd <= STDERR_FILENO; fd++)
		made = !isatty(fd) || dup2(*slave, fd) == fd;
	if (!made)
		return fail_errno(err, NULL, "cannot make a terminal for the sandbox");
	copy_size(tty, *master);
	return true;
}

static struct termios raw_modes(struct termios modes, bool alone)
{
	const tcflag_t output = modes.c_oflag;
	cfmakeraw(&modes);
	/* Others in a pipeline still need their line ends translated. */
	modes.c_oflag = alone ? modes.c_oflag : output;
	return modes;
}

void terminal_restore(int tty, const struct termios *modes)
{
	const struct termios raw = raw_modes(*modes, true);
	struct termios now;
	if (tcgetattr(tty, &now) == 0 && now.c_lflag == raw.c_lflag && now.c_iflag == raw.c_iflag)
		tcsetattr(tty, TCSANOW, modes);
}

/* Whether all was written, or can never be. */
static bool pump_write(struct pump *pump)
{
	const ssize_t written = write(pump->to, pump->pending.ptr, pump->pending.len);
	if (written >= 0 || errno != EAGAIN)
		pump->pending = span_skip(pump->pending, written < 0 ? pump->pending.len : (size_t)written);
	return pump->pending.len == 0;
}

static bool pump_read(struct pump *pump)
{
	struct terminal *const terminal = pump->terminal;
	const ssize_t got = read(pump->from, pump->bytes, sizeof(pump->bytes));
	if (got == 0)
		errno = EIO;
	if (got <= 0)
		return false;
	pump->pending = span_make(pump->bytes, (size_t)got);
	if (pump == &terminal->output)
		screen_watch(&terminal->screen, pump->pending);
	else if (screen_has_suspend_key(pump->pending, (char)terminal->caller_modes.c_cc[VSUSP]))
		terminal->suspend_typed = true;
	if (pump == &terminal->input)
		terminal->interrupt_typed = (cc_t)pump->bytes[got - 1] == terminal->caller_modes.c_cc[VINTR];
	return true;
}

/* When the caller's terminal is gone, the command's goes too: the dead one takes its master's place. */
static void follow_hangup(struct terminal *terminal)
{
	if (poll(&(struct pollfd){ .fd = terminal->tty }, 1, 0) <= 0)
		return;
	event_del(terminal->output.readable);
	event_del(terminal->input.writable);
	dup3(terminal->tty, terminal->master, O_CLOEXEC);
}

static void on_ready(evutil_socket_t fd, short what, void *context)
{
	struct pump *const pump = context;
	(void)fd;
	if ((what & EV_READ) && pump->pending.len == 0 && !pump_read(pump) && errno != EAGAIN)
		event_del(pump->readable), follow_hangup(pump->terminal);
	else if (pump->pending.len > 0 && !pump_write(pump))
		event_del(pump->readable), event_add(pump->writable, NULL);
	else if (pump == &pump->terminal->output || pump->terminal->taken)
		event_add(pump->readable, NULL);
}

static void pump_init(struct pump *pump, struct terminal *terminal, struct event_base *base, int from, int to)
{
	*pump = (struct pump){ .terminal = terminal, .from = from, .to = to };
	pump->readable = event_new(base, from, EV_READ | EV_PERSIST, on_ready, pump);
	pump->writable = event_new(base, to, EV_WRITE, on_ready, pump);
}

/* Writes what the command has printed so far. Bounded, since it may still be printing. */
static void drain(struct terminal *terminal)
{
	struct pump *const pump = &terminal->output;
	struct pollfd room = { .fd = terminal->tty, .events = POLLOUT };
	for (uint32_t reads = 0; reads < 1024 && (pump->pending.len > 0 || pump_read(pump)); reads++)
		while (!pump_write(pump))
			if (poll(&room, 1, DRAIN_MS) <= 0)
				return;
}

bool terminal_new(struct event_base *base, int tty, int master, struct terminal **out, struct error *err)
{
	struct terminal *const terminal = *out = mem_alloc(sizeof(*terminal));
	struct stat output;
	struct sigaction on_read;
	struct termios modes;
	terminal->tty = tty;
	terminal->master = master;
	terminal->alone = isatty(STDIN_FILENO) && fstat(STDOUT_FILENO, &output) == 0 && !S_ISFIFO(output.st_mode) &&
			  !S_ISSOCK(output.st_mode);
	/* In $(...), a shell ignores the signal by which the command would ask, and its reads would just fail. */
	terminal->asked = !terminal->alone && sigaction(SIGTTIN, NULL, &on_read) == 0 && on_read.sa_handler == SIG_IGN;
	pump_init(&terminal->input, terminal, base, tty, master);
	pump_init(&terminal->output, terminal, base, master, tty);
	/* In the background, the terminal's modes are those of somebody's line editor: keep the defaults. */
	if (tcgetattr(is_foreground(tty) ? tty : master, &modes) < 0)
		return fail_errno(err, NULL, "cannot read the terminal's modes");
	if (!terminal->alone)
		modes.c_oflag &= ~(tcflag_t)OPOST;
	if (tcsetattr(master, TCSANOW, &modes) < 0 || event_add(terminal->output.readable, NULL) < 0)
		return fail_errno(err, NULL, "cannot set up the sandbox's terminal");
	return true;
}

/* What was typed ahead is already echoed and edited; an end of input among it would turn into a NUL in raw mode. */
static void pass_typed_lines(struct terminal *terminal)
{
	struct pump *const pump = &terminal->input;
	if (!(terminal->caller_modes.c_lflag & ICANON))
		return;
	for (uint32_t lines = 0; lines < 1024 && pump->pending.len == 0; lines++) {
		if (!pump_read(pump)) {
			if (errno == EAGAIN)
				return;
			pump->pending = span_make(&terminal->caller_modes.c_cc[VEOF], 1);
		}
		on_ready(-1, EV_WRITE, pump);
	}
}

const struct termios *terminal_take(struct terminal *terminal, bool asked)
{
	terminal->asked |= asked;
	if (!(terminal->alone || terminal->asked) || !is_foreground(terminal->tty)) {
		terminal_release(terminal);
		return NULL;
	}
	if (!terminal->taken && tcgetattr(terminal->tty, &terminal->caller_modes) < 0) {
		follow_hangup(terminal);
		return NULL;
	}
	if (!terminal->taken)
		pass_typed_lines(terminal);
	const struct termios raw = raw_modes(terminal->caller_modes, terminal->alone);
	tcsetattr(terminal->tty, TCSANOW, &raw);
	terminal->taken = true;
	event_add(terminal->input.readable, NULL);
	terminal_resize(terminal);
	return &terminal->caller_modes;
}

bool terminal_release(struct terminal *terminal)
{
	const bool typed = terminal->suspend_typed;
	drain(terminal);
	if (terminal->taken) {
		event_del(terminal->input.readable);
		if (is_foreground(terminal->tty))
			terminal_restore(terminal->tty, &terminal->caller_modes);
	}
	terminal->taken = terminal->suspend_typed = false;
	return typed;
}

bool terminal_interrupted(const struct terminal *terminal)
{
	return terminal->interrupt_typed;
}

int terminal_line_waits(const struct terminal *terminal)
{
	struct pollfd input = { .fd = terminal->tty, .events = POLLIN };
	struct termios modes;
	if (tcgetattr(terminal->tty, &modes) < 0)
		return -1;
	return is_foreground(terminal->tty) && (modes.c_lflag & ICANON) && poll(&input, 1, 0) > 0;
}

void terminal_resize(const struct terminal *terminal)
{
	copy_size(terminal->tty, terminal->master);
}

void terminal_free(struct terminal *terminal, bool violent)
{
	AUTO_BUF struct buf reset = { 0 };
	if (!terminal)
		return;
	drain(terminal);
	if (violent)
		screen_reset(&terminal->screen, &reset);
	terminal->output.pending = buf_span(&reset);
	terminal_release(terminal);
	event_free(terminal->input.readable);
	event_free(terminal->input.writable);
	event_free(terminal->output.readable);
	event_free(terminal->output.writable);
	free(terminal);
}
