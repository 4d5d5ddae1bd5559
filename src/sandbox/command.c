#include "sandbox/command.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/spawn.h"
#include "sandbox/terminal.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	GRACE_MS = 2000, /* from SIGTERM to SIGKILL, once time has run out */
};

struct command {
	const struct sandbox *sandbox;
	int slave;
	pid_t pid;
	volatile int setup_errno; /* the child writes these two: it shares our memory until it runs the program */
	volatile int exec_errno;
	pid_t foreground; /* the group that has, or will again have, the terminal */
	bool terminal_taken;
	struct termios caller_modes;
	uint64_t deadline_ms; /* 0 for none */
	uint64_t continues;   /* how many were received */
	bool timed_out;
	bool stop_told; /* and not answered: a stopped launcher reads nothing, and init must never wait for it */
	int status;     /* -1 while it runs */
};

/*
 * Anyone may read /proc/1/cmdline. The kernel put the launcher's arguments and variables in one block, from argv[0] up
 * to the name of the program's file.
 */
static void forget_launcher(void)
{
	const size_t size = getauxval(AT_EXECFN) - (uintptr_t)program_invocation_name;
	explicit_bzero(program_invocation_name, size);
	memcpy(program_invocation_name, "ambit", size > 5 ? 5 : 0);
}

static int become_command(void *context)
{
	struct command *const command = context;
	if (setpgid(0, 0) < 0 || (command->terminal_taken && tcsetpgrp(command->slave, getpid()) < 0) ||
	    setrlimit(RLIMIT_NOFILE, &command->sandbox->caller_files) < 0 ||
	    sigprocmask(SIG_SETMASK, &command->sandbox->caller_mask, NULL) < 0)
		command->setup_errno = errno;
	else
		command->exec_errno = spawn_replace(command->sandbox->contents.argv, command->sandbox->contents.envp);
	return EXIT_AMBIT;
}

static bool start(struct command *command, struct error *err)
{
	command->foreground = command->pid = spawn_process(CLONE_VFORK, become_command, command);
	if (command->pid < 0 || (errno = command->setup_errno) != 0)
		return fail_errno(err, NULL, "cannot start the command");
	if (command->exec_errno != 0)
		command->status = spawn_report(command->sandbox->contents.argv[0], command->exec_errno);
	if (command->sandbox->spec.timeout_s > 0)
		command->deadline_ms = clock_ms() + (uint64_t)command->sandbox->spec.timeout_s * 1000;
	/* A stream that the command closes must be closed for whoever is at its other end. */
	close_range(STDIN_FILENO, STDERR_FILENO, 0);
	return true;
}

/* While the launcher does not hold the caller's terminal, the command is in the background of its own. */
static void resume(struct command *command)
{
	if (command->slave >= 0) {
		const pid_t current = tcgetpgrp(command->slave);
		if (current > 1)
			command->foreground = current;
		tcsetpgrp(command->slave, command->terminal_taken ? command->foreground : getpid());
	}
	kill(-command->pid, SIGCONT);
	kill(command->pid, SIGCONT);
}

static bool obey(struct command *command, struct wire *message, struct error *err)
{
	command->stop_told = false;
	if (message->type == LAUNCHER_SIGNAL) {
		const int number = (int)wire_get_number(message, NSIG - 1);
		if (wire_get_number(message, 1) == 0 || kill(-command->pid, number) < 0)
			kill(command->pid, number);
		return true;
	}
	command->continues++;
	const struct span modes = wire_get(message);
	command->terminal_taken = modes.len == sizeof(command->caller_modes);
	if (command->terminal_taken)
		memcpy(&command->caller_modes, modes.ptr, modes.len);
	if (command->pid == 0)
		return start(command, err);
	resume(command);
	return true;
}

static bool reap(struct command *command, int children)
{
	struct signalfd_siginfo signal;
	int status = 0;
	if (read(children, &signal, sizeof(signal)) < 0)
		return false;
	for (pid_t pid = 0; command->status < 0 && (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) != 0;) {
		if (pid < 0)
			return false;
		if (pid == command->pid && !WIFSTOPPED(status))
			command->status = spawn_status(status);
		else if (pid == command->pid && !command->stop_told &&
			 !protocol_send(command->sandbox->channel, INIT_STOPPED, (uint64_t)WSTOPSIG(status),
					command->continues))
			return false;
		command->stop_told |= pid == command->pid;
	}
	return true;
}

/* Milliseconds until the next call is due, or -1. */
static int keep_time(struct command *command)
{
	if (command->deadline_ms == 0)
		return -1;
	const uint64_t now_ms = clock_ms();
	if (now_ms >= command->deadline_ms) {
		kill(-1, command->timed_out ? SIGKILL : SIGTERM);
		kill(-1, SIGCONT);
		command->timed_out = true;
		command->deadline_ms = now_ms + GRACE_MS;
	}
	return command->deadline_ms - now_ms > INT_MAX ? INT_MAX : (int)(command->deadline_ms - now_ms);
}

static bool watch(struct command *command, struct error *err)
{
	sigset_t child;
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	AUTO_FD int children = signalfd(-1, &child, SFD_CLOEXEC);
	struct pollfd waits[] = { { .fd = command->sandbox->channel, .events = POLLIN },
				  { .fd = children, .events = POLLIN } };
	while (command->status < 0) {
		AUTO_WIRE struct wire message = { 0 };
		if (children < 0 || poll(waits, COUNT(waits), keep_time(command)) < 0 ||
		    (waits[1].revents && !reap(command, children)))
			return fail_errno(err, NULL, "cannot wait for the command");
		/* This fails when the launcher dies, however it dies; when init then ends, the kernel kills the rest.
		 */
		if (waits[0].revents && command->status < 0 &&
		    (!protocol_receive(waits[0].fd, &message, err) || !obey(command, &message, err)))
			return false;
	}
	return true;
}

/* A shell dies of SIGTERM at once, while the program that it started may have work to save. */
static void await_the_rest(const struct command *command)
{
	for (pid_t pid = 0; clock_ms() < command->deadline_ms && (pid = waitpid(-1, NULL, WNOHANG | __WALL)) >= 0;)
		if (pid == 0)
			poll(NULL, 0, 10);
}

bool command_supervise(const struct sandbox *sandbox, int slave, struct error *err)
{
	struct command command = { .sandbox = sandbox, .slave = slave, .status = sandbox->runs ? -1 : 0 };
	if (sandbox->runs)
		forget_launcher();
	const bool ended = watch(&command, err);
	if (ended && command.timed_out)
		await_the_rest(&command);
	/* The launcher looks over the work folder next, so nothing may be left to change it. */
	if (kill(-1, SIGKILL) < 0 && errno != ESRCH)
		return fail_errno(err, NULL, "cannot end what the command left running");
	while (waitpid(-1, NULL, __WALL) > 0) {
	}
	if (!ended && command.terminal_taken)
		terminal_restore(sandbox->tty, &command.caller_modes);
	return ended && (protocol_send(sandbox->channel, INIT_EXITED, (uint64_t)command.status, command.timed_out) ||
			 fail_errno(err, NULL, "cannot reach the launcher"));
}
