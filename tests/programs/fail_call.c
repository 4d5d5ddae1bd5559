/*
 * Usage: fail_call THREAD N PROGRAM [ARGUMENT...]
 * Runs ambit and fails, with EIO, the Nth system call of its launch in one thread: 0 is the launcher, and the others
 * count up as they appear. Says on stderr which call that was. Unlike strace, it counts each thread on its own.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	THREADS_MAX = 16,
};

/* Calls that no kernel fails, and those of the memory allocator, on which a sanitizer would abort. */
static bool is_spared(int number)
{
	static const int spared[] = { SYS_exit,
				      SYS_exit_group,
				      SYS_close,
				      SYS_getpid,
				      SYS_gettid,
				      SYS_getppid,
				      SYS_getuid,
				      SYS_geteuid,
				      SYS_getgid,
				      SYS_getegid,
				      SYS_umask,
				      SYS_futex,
				      SYS_rseq,
				      SYS_sched_yield,
				      SYS_set_robust_list,
				      SYS_rt_sigprocmask,
				      SYS_brk,
				      SYS_mmap,
				      SYS_munmap,
				      SYS_mprotect,
				      SYS_madvise,
				      SYS_sigaltstack,
				      SYS_sched_getaffinity,
				      SYS_clock_gettime };
	for (size_t i = 0; i < sizeof(spared) / sizeof(spared[0]); i++)
		if (spared[i] == number)
			return true;
	return false;
}

static int thread_number(unsigned id)
{
	static unsigned seen[THREADS_MAX];
	int at = 0;
	while (at < THREADS_MAX - 1 && seen[at] != 0 && seen[at] != id)
		at++;
	seen[at] = id;
	return at;
}

static void attend(int listener, int child, long thread, long countdown)
{
	bool in_main = false;
	bool launched = false;
	struct pollfd waits[] = { { .fd = listener, .events = POLLIN }, { .fd = child, .events = POLLIN } };
	while (poll(waits, 2, 30000) > 0 && !waits[1].revents) {
		struct seccomp_notif call = { 0 };
		if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
			continue;
		struct seccomp_notif_resp answer = { .id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE };
		const int number = thread_number(call.pid);
		in_main |= call.data.nr == SYS_fcntl && call.data.args[1] == F_GETFD;
		launched |= in_main && call.data.nr == SYS_execve;
		if (in_main && !launched && number == thread && !is_spared(call.data.nr) && --countdown == 0) {
			answer = (struct seccomp_notif_resp){ .id = call.id, .error = -EIO };
			fprintf(stderr, "failed call %d\n", call.data.nr);
		}
		ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
	}
	if (!waits[1].revents)
		errx(99, "it hangs");
}

int main(int argc, char **argv)
{
	struct sock_filter code = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);
	const struct sock_fprog filter = { 1, &code };
	int status = 0;
	if (argc < 4)
		errx(99, "usage: fail_call THREAD N PROGRAM [ARGUMENT...]");
	/* The child shares our descriptors until it runs the program, so its listener gets this number here too. */
	const int listener = dup(STDERR_FILENO);
	close(listener);
	const long pid = syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0);
	if (pid == 0) {
		prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
		if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter) ==
		    listener)
			execv(argv[3], argv + 3);
		err(99, "cannot run %s", argv[3]);
	}
	for (int waits = 0; waits < 100000 && fcntl(listener, F_GETFD) < 0; waits++)
		usleep(100);
	attend(listener, (int)syscall(SYS_pidfd_open, pid, 0), strtol(argv[1], NULL, 10), strtol(argv[2], NULL, 10));
	waitpid((pid_t)pid, &status, 0);
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
