/* The launcher while the command runs: it stands in for it towards the caller, in signals, stops and status. */
#include "base/file.h"
#include "base/spawn.h"
#include "sandbox/diagnose.h"
#include "sandbox/protocol.h"
#include "sandbox/terminal.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <sys/signalfd.h>
#include <unistd.h>

struct job {
	struct sandbox *sandbox;
	struct event_base *base;
	struct terminal *terminal; /* or NULL */
	struct event *typed;       /* on the terminal while it is not ours, if it is the command's input; or NULL */
	bool interrupted;          /* the terminal sent SIGINT */
	bool stop_passed_on;       /* a SIGTSTP for the launcher went to the command */
	bool has_terminal;         /* the command is in the foreground of its own */
	int status;                /* -1 until init has told it */
	bool timed_out;
	uint64_t continues; /* how many were sent */
};

static void lose_touch(struct job *job)
{
	struct error err;
	/* If init has gone, on_message learns why. */
	if (errno == EPIPE || errno == ECONNRESET)
		return;
	error_set(&err, errno, NULL, "cannot reach the sandbox's first process");
	sandbox_abort(job->sandbox, &err);
}

static void pass_signal(struct job *job, uint32_t number, bool to_group)
{
	if (!protocol_send(job->sandbox->channel, LAUNCHER_SIGNAL, number, to_group))
		lose_touch(job);
}

static void let_continue(struct job *job, const struct termios *modes)
{
	AUTO_BUF struct buf message = { 0 };
	job->has_terminal = modes != NULL;
	job->continues++;
	if (job->typed && !modes)
		event_add(job->typed, NULL);
	wire_begin(&message, LAUNCHER_CONTINUE);
	wire_put(&message, span_make(modes, modes ? sizeof(*modes) : 0));
	if (!wire_send(job->sandbox->channel, &message, NULL, 0))
		lose_touch(job);
}

static void resume(struct job *job)
{
	let_continue(job, job->terminal ? terminal_take(job->terminal, false) : NULL);
}

/* A program that polls its input gets no SIGTTIN, and so never asks for the keys: it gets a line that is left lying. */
static void on_typed(evutil_socket_t fd, short what, void *context)
{
	static const struct timeval patience = { .tv_usec = 200000 };
	struct job *const job = context;
	const int waits = job->has_terminal ? -1 : terminal_line_waits(job->terminal);
	(void)fd;
	if (waits >= 0 && what == EV_READ)
		event_base_once(job->base, -1, EV_TIMEOUT, on_typed, job, &patience);
	else if (waits > 0)
		let_continue(job, terminal_take(job->terminal, true));
	else if (waits == 0)
		event_add(job->typed, NULL);
}

/* Returns false if the kernel would not stop us, as when no shell is left to continue us. */
static bool stop_with(int number, bool whole_group)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, number);
	kill(whole_group ? 0 : getpid(), number);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	sigprocmask(SIG_BLOCK, &set, NULL);
	return sigpending(&set) == 0 && sigismember(&set, SIGCONT);
}

static void follow_stop(struct job *job, int number)
{
	if (job->terminal && !job->has_terminal && (number == SIGTTIN || number == SIGTTOU)) {
		const struct termios *const modes = terminal_take(job->terminal, true);
		if (modes) {
			let_continue(job, modes);
		} else if (!stop_with(number, false)) {
			pass_signal(job, SIGHUP, true);
			pass_signal(job, SIGCONT, true);
		}
	} else if (job->terminal || job->stop_passed_on) {
		/* Only a key that the user typed reaches the rest of our group: the command signals nothing outside. */
		const bool typed = job->terminal && terminal_release(job->terminal);
		job->stop_passed_on = false;
		if (!stop_with(SIGTSTP, typed))
			resume(job);
	}
}

static void on_signal(evutil_socket_t fd, short what, void *context)
{
	struct job *const job = context;
	struct signalfd_siginfo signal;
	(void)what;
	while (read(fd, &signal, sizeof(signal)) > 0) {
		job->stop_passed_on |= signal.ssi_signo == SIGTSTP;
		job->interrupted |= signal.ssi_signo == SIGINT && signal.ssi_code == SI_KERNEL;
		if (signal.ssi_signo == SIGCONT)
			resume(job);
		else if (signal.ssi_signo == SIGWINCH && job->terminal)
			terminal_resize(job->terminal);
		else /* What the terminal sends is for a whole group; what a process sends is for the command. */
			pass_signal(job, signal.ssi_signo, signal.ssi_code == SI_KERNEL || signal.ssi_signo == SIGTSTP);
	}
}

static void on_message(evutil_socket_t fd, short what, void *context)
{
	struct job *const job = context;
	AUTO_WIRE struct wire message = { 0 };
	struct error err;
	(void)what;
	const bool received = protocol_receive(fd, &message, &err);
	const int number = (int)wire_get_number(&message, UINT8_MAX);
	if (received && message.type == INIT_STOPPED) {
		/* A stop that crossed our word to continue is over already. */
		if (wire_get_number(&message, UINT64_MAX) == job->continues)
			follow_stop(job, number);
		return;
	}
	if (received) {
		job->timed_out = wire_get_number(&message, 1);
		job->status = job->timed_out ? EXIT_TIMEOUT : number;
	} else {
		diagnose(&err);
		sandbox_abort(job->sandbox, &err);
	}
	event_base_loopbreak(job->base);
}

static int open_signals(void)
{
	static const int taken[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,  SIGUSR1, SIGUSR2,
				     SIGALRM, SIGTSTP, SIGCONT, SIGWINCH, SIGABRT, SIGPWR };
	sigset_t set;
	sigemptyset(&set);
	for (size_t i = 0; i < COUNT(taken); i++)
		sigaddset(&set, taken[i]);
	return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

/* A stream that the command closes must be closed for whoever is at its other end. */
static bool let_go_of_streams(void)
{
	AUTO_FD int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	return dup2(null, STDIN_FILENO) >= 0 && dup2(null, STDOUT_FILENO) >= 0;
}

static bool run_loop(struct job *job, struct error *err)
{
	struct sandbox *const sandbox = job->sandbox;
	AUTO_FD int signals = open_signals();
	if (signals < 0)
		return fail_errno(err, NULL, "cannot take signals");
	struct event *const signalled = event_new(job->base, signals, EV_READ | EV_PERSIST, on_signal, job);
	struct event *const messaged = event_new(job->base, sandbox->channel, EV_READ | EV_PERSIST, on_message, job);
	if (job->terminal && isatty(STDIN_FILENO))
		job->typed = event_new(job->base, sandbox->tty, EV_READ, on_typed, job);
	bool ran = event_add(signalled, NULL) == 0 && event_add(messaged, NULL) == 0 &&
		   (!sandbox->runs || let_go_of_streams());
	if (ran) {
		resume(job);
		ran = event_base_dispatch(job->base) == 0;
	}
	ran = ran || fail_errno(err, NULL, "cannot wait for events");
	event_free(signalled);
	event_free(messaged);
	if (job->typed)
		event_free(job->typed);
	return ran;
}

/* What is due already comes before the command, such as covering a file that was replaced during the launch. */
static bool catch_up(struct event_base *base, struct error *err)
{
	return event_base_loop(base, EVLOOP_ONCE | EVLOOP_NONBLOCK) >= 0 ||
	       fail_errno(err, NULL, "cannot wait for events");
}

bool sandbox_run(struct sandbox *sandbox, struct event_base *base, int *status, struct error *err)
{
	struct job job = { .sandbox = sandbox, .base = base, .status = -1 };
	if (!catch_up(base, err) ||
	    (sandbox->tty >= 0 && !terminal_new(base, sandbox->tty, sandbox->master, &job.terminal, err)) ||
	    !run_loop(&job, err))
		sandbox_abort(sandbox, err);
	/* So that init takes them down as it ends, while the launcher has other work. */
	protocol_let_go(sandbox);
	if (sandbox->failed) {
		/* Init ends only after all the others have. */
		spawn_wait(sandbox->init);
		sandbox->init = 0;
		*err = sandbox->failure;
	}
	sandbox->interrupt_typed = job.terminal && terminal_interrupted(job.terminal);
	sandbox->interrupted = job.status == 128 + SIGINT && (job.interrupted || sandbox->interrupt_typed);
	terminal_free(job.terminal, sandbox->failed || job.timed_out || job.status > 128);
	if (job.timed_out)
		say("the time limit of %u s ended the command; raise it with --timeout", sandbox->spec.timeout_s);
	*status = job.status;
	return !sandbox->failed;
}
