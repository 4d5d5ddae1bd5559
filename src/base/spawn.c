#include "base/spawn.h"

#include "base/caller.h"
#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

bool spawn_hold_signals(sigset_t *before, struct error *err)
{
	sigset_t all;
	sigfillset(&all);
	return sigprocmask(SIG_SETMASK, &all, before) == 0 || fail_errno(err, NULL, "cannot hold signals back");
}

pid_t spawn_process(int flags, int (*body)(void *context), void *context)
{
	// NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork): see the header
	const pid_t pid = flags == CLONE_VFORK ? vfork()
			  : flags == 0         ? fork()
					       : (pid_t)syscall(SYS_clone, flags | SIGCHLD, 0, 0, 0, 0);
	if (pid == 0)
		_exit(body(context));
	// NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
	return pid;
}

int spawn_status(int wait_status)
{
	return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

int spawn_wait(pid_t pid)
{
	int status = 0;
	return TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 ? -1 : spawn_status(status);
}

/* Given a path with a slash, execvpe searches nothing, but still hands a script without "#!" to the shell. */
static int run_file(const char *path, const char *const *argv, const char *const *envp)
{
	execvpe(path, (char *const *)argv, (char *const *)envp);
	return errno;
}

int spawn_replace(const char *const *argv, const char *const *envp)
{
	if (strchr(argv[0], '/'))
		return run_file(argv[0], argv, envp);
	const char *const search = variables_get(envp, "PATH");
	int worst = ENOENT;
	for (struct span rest = span_of(search ? search : DEFAULT_PATH); rest.len > 0 && argv[0][0];) {
		const struct span entry = span_cut(&rest, ':');
		const struct span folder = entry.len > 0 ? entry : SPAN(".");
		char path[PATH_MAX];
		if ((size_t)snprintf(path, sizeof(path), "%.*s/%s", SPAN_ARG(folder), argv[0]) >= sizeof(path))
			continue;
		const int code = run_file(path, argv, envp);
		if (code != ENOENT && code != ENOTDIR && code != ELOOP && code != EACCES)
			return code;
		/* A folder that cannot be searched does not make a missing command a forbidden one. */
		if (code == EACCES && access(path, F_OK) == 0)
			worst = EACCES;
	}
	return worst;
}

int spawn_report(const char *command, int code)
{
	say("cannot run %s: %s", command, code == ENOENT ? "command not found" : strerror(code));
	return code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

struct start {
	const struct spawn *spawn;
	pid_t parent;
	int report; /* takes errno if the program does not start */
};

static bool place_descriptors(const int wanted[4])
{
	int moved[4];
	/* First out of the way, so that placing one cannot close another. */
	for (int i = 0; i < 4; i++) {
		const int fd = wanted[i] >= 0 ? wanted[i] : open("/dev/null", O_RDWR | O_CLOEXEC);
		moved[i] = fcntl(fd, F_DUPFD_CLOEXEC, 4);
	}
	for (int i = 0; i < 4; i++)
		if (dup2(moved[i], i) < 0)
			return false;
	return close_range(wanted[3] >= 0 ? 4 : 3, UINT_MAX, CLOSE_RANGE_CLOEXEC) == 0;
}

static int start_program(void *context)
{
	const struct start *const start = context;
	const int report = fcntl(start->report, F_DUPFD_CLOEXEC, 4);
	sigset_t none;
	sigemptyset(&none);
	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	const bool ready = prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == start->parent &&
			   (!start->spawn->detached || setsid() >= 0) && chdir("/") == 0 &&
			   place_descriptors(start->spawn->fds) && sigprocmask(SIG_SETMASK, &none, NULL) == 0;
	const int code = ready ? spawn_replace(start->spawn->argv, start->spawn->envp) : errno;
	return fd_write(report, span_make(&code, sizeof(code))) ? EXIT_CANNOT_RUN : EXIT_AMBIT;
}

bool spawn_start(const struct spawn *spawn, pid_t *pid, struct error *err)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return fail_errno(err, NULL, "cannot run %s", spawn->argv[0]);
	AUTO_FD int reader = ends[0];
	AUTO_FD int writer = ends[1];
	struct start start = { spawn, getpid(), writer };
	/* No handler of ours may run in the child, which borrows our memory. */
	sigset_t before;
	if (!spawn_hold_signals(&before, err))
		return false;
	*pid = spawn_process(CLONE_VFORK, start_program, &start);
	int code = *pid < 0 ? errno : 0;
	sigprocmask(SIG_SETMASK, &before, NULL);
	if (*pid > 0 && read(reader, &code, sizeof(code)) > 0)
		spawn_wait(*pid);
	errno = code;
	return code == 0 || fail_errno(err, NULL, "cannot run %s", spawn->argv[0]);
}

/* Reads until the program ends; the end of its output would not do, since a daemon may keep the pipe. */
static bool collect(const char *name, int pidfd, int reader, struct spawn_output *output, struct error *err)
{
	const uint64_t deadline_ms = clock_ms() + output->timeout_ms;
	struct pollfd waits[] = { { .fd = pidfd, .events = POLLIN }, { .fd = reader, .events = POLLIN } };
	for (uint64_t now_ms = clock_ms(); now_ms < deadline_ms; now_ms = clock_ms()) {
		if (poll(waits, COUNT(waits), (int)(deadline_ms - now_ms)) < 0 && errno != EINTR)
			return fail_errno(err, NULL, "cannot wait for %s", name);
		if (fd_read(reader, output->limit - output->text.len, &output->text))
			waits[1].fd = -1;
		else if (errno != EAGAIN)
			return fail_errno(err, NULL, "cannot take the output of %s", name);
		if (waits[0].revents)
			return true;
	}
	errno = ETIMEDOUT;
	return fail_errno(err, NULL, "%s gave no answer in %u s", name, output->timeout_ms / 1000);
}

bool spawn_capture(const struct spawn *spawn, struct spawn_output *output, struct error *err)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail_errno(err, NULL, "cannot run %s", spawn->argv[0]);
	AUTO_FD int reader = ends[0];
	AUTO_FD int writer = ends[1];
	struct spawn piped = *spawn;
	pid_t pid = 0;
	piped.fds[1] = writer;
	if (!spawn_start(&piped, &pid, err))
		return false;
	fd_close(&writer);
	AUTO_FD int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	const bool ended = pidfd >= 0 && fcntl(reader, F_SETFL, O_NONBLOCK) == 0
				   ? collect(spawn->argv[0], pidfd, reader, output, err)
				   : fail_errno(err, NULL, "cannot wait for %s", spawn->argv[0]);
	if (!ended)
		kill(spawn->detached ? -pid : pid, SIGKILL);
	output->status = spawn_wait(pid);
	return ended;
}
