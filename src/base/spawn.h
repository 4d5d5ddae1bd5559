/* The only place that starts processes or runs programs. */
#pragma once

#include "base/buf.h"

#include <signal.h>
#include <sys/types.h>

/* Blocks every signal, as before starting a process that must run no handler. `before` may be NULL. */
MUST_USE bool spawn_hold_signals(sigset_t *before, struct error *err);

/*
 * Runs body(context) in a new process that exits with its result, and returns the pid, or -1 with errno set.
 * `flags` is 0; or CLONE_NEW* bits, while there is only one thread; or CLONE_VFORK, for a body that makes only system
 * calls and then spawn_replace.
 */
pid_t spawn_process(int flags, int (*body)(void *context), void *context);
/* Waits for a child. Returns its exit status, 128+N after signal N, or -1 with errno set. */
int spawn_wait(pid_t pid);
/* The same reading of a status that waitpid gave. */
int spawn_status(int wait_status);

/* Turns this process into argv[0], found as execvp would but on the PATH of `envp`. Returns errno on failure. */
int spawn_replace(const char *const *argv, const char *const *envp);
/* Says why spawn_replace failed. Returns 126 or 127, as env(1) does. */
int spawn_report(const char *command, int code);

struct spawn {
	const char *const *argv; /* argv[0] is an absolute path, from caller_program or caller_helper */
	const char *const *envp;
	/* What become descriptors 0 to 3. With -1, one of the first three is /dev/null. All others are closed. */
	int fds[4];
	bool detached; /* in a session of its own, out of reach of the terminal's signals */
};

/* Starts a program in "/", away from any work folder, with default signals. It dies with its parent. */
MUST_USE bool spawn_start(const struct spawn *spawn, pid_t *pid, struct error *err);

struct spawn_output {
	uint32_t timeout_ms;
	size_t limit;
	struct buf text; /* the caller frees it */
	int status;
};

/* Runs a program to its end and collects its stdout (fds[1] is ignored). Past the time or size limit, kills it. */
MUST_USE bool spawn_capture(const struct spawn *spawn, struct spawn_output *output, struct error *err);
