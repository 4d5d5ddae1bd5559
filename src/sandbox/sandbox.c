/* The sandbox's life cycle. */
#include "sandbox/sandbox.h"

#include "base/file.h"
#include "base/spawn.h"
#include "sandbox/contents.h"
#include "sandbox/diagnose.h"
#include "sandbox/init.h"
#include "sandbox/protocol.h"
#include "sandbox/terminal.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Any other socket could be connected anew, and would still be in the host's network. */
static bool is_tied_to_its_peer(int fd)
{
	struct sockaddr peer = { 0 };
	int type = 0;
	return getpeername(fd, &peer, &(socklen_t){ sizeof(peer) }) == 0 && peer.sa_family == AF_UNIX &&
	       getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) }) == 0 && type != SOCK_DGRAM;
}

/* From an open folder, every path on the host can be reached. */
static bool check_streams(struct error *err)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		struct stat status;
		if (fstat(fd, &status) < 0)
			return fail_errno(err, NULL, "cannot look at the standard streams");
		if (S_ISDIR(status.st_mode))
			return fail(err, "redirect from a file, or show the folder with --read",
				    "descriptor %d is a folder", fd);
		if (S_ISSOCK(status.st_mode) && !is_tied_to_its_peer(fd))
			return fail(err, "put a pipe between, as in `cat | ambit run ... | cat`",
				    "descriptor %d is a socket in the host's network", fd);
	}
	return true;
}

/*
 * In a virtual machine the kernel passes over idle CPUs, and would run the launcher and both of init's threads in turn
 * on one. So init starts on another CPU, and its second thread on the launcher's, until the plan is sent.
 * Only speed depends on this.
 */
static void steer_init(struct sandbox *sandbox)
{
	cpu_set_t others;
	CPU_XOR(&others, &sandbox->cpus, &sandbox->launcher_cpu);
	sandbox->steered = sched_setaffinity(sandbox->init, sizeof(others), &others) == 0;
}

bool sandbox_start(struct arena *arena, bool runs, struct sandbox **out, struct error *err)
{
	struct sandbox *const sandbox = *out = mem_alloc(sizeof(*sandbox));
	*sandbox = (struct sandbox){ .arena = arena,
				     .runs = runs,
				     .caller_uid = geteuid(),
				     .caller_gid = getegid(),
				     .channel = -1,
				     .tty = -1,
				     .master = -1,
				     .run_folder = -1,
				     .namespaces = { -1, -1, -1, -1 } };
	AUTO_FD int ours = -1;
	if (!check_streams(err) || (runs && !terminal_find(&sandbox->tty, err)) ||
	    !protocol_open(&ours, &sandbox->channel, err))
		return false;
	if (sched_getaffinity(0, sizeof(sandbox->cpus), &sandbox->cpus) == 0)
		CPU_SET((size_t)sched_getcpu(), &sandbox->launcher_cpu);
	sandbox->init = spawn_process(CLONE_NEWUSER | CLONE_NEWPID, init_main, sandbox);
	fd_close(&sandbox->channel);
	sandbox->channel = fd_take(&ours);
	if (sandbox->init < 0)
		return fail_errno(err, "see `ambit doctor`", "cannot make a user namespace") || diagnose(err);
	steer_init(sandbox);
	/* Only now, since init must still own its files in /proc to map its user. */
	return prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0 || fail_errno(err, NULL, "cannot shield the launcher");
}

bool sandbox_specify(struct sandbox *sandbox, const struct sandbox_spec *spec, struct error *err)
{
	sandbox->spec = *spec;
	return spec_send(sandbox->channel, spec, err);
}

bool sandbox_fill(struct sandbox *sandbox, const struct sandbox_contents *contents, struct error *err)
{
	if (!spawn_hold_signals(NULL, err) || !fd_raise_limit(NULL, err) ||
	    !contents_send(sandbox->channel, contents, err))
		return false;
	if (sandbox->steered && sched_setaffinity(sandbox->init, sizeof(sandbox->cpus), &sandbox->cpus) < 0)
		return fail_errno(err, NULL, "cannot give the sandbox every CPU");
	/* The mounts need this CPU first. What the launcher has left to do fits in their pauses. */
	sched_yield();
	return true;
}

bool sandbox_await_network(struct sandbox *sandbox, struct sandbox_sockets *sockets, struct error *err)
{
	const struct sandbox_spec *const spec = &sandbox->spec;
	int *const ns = sandbox->namespaces;
	int *const network[] = { &ns[NS_INNER], &ns[NS_OUTER], &sockets->dns_udp, &sockets->dns_tcp, &sockets->knocks };
	sockets->listeners = arena_alloc(sandbox->arena, spec->port_count * sizeof(int));
	sockets->ports = spec->ports;
	sockets->port_count = spec->port_count;
	bool received = protocol_take(sandbox->channel, INIT_NETWORK, network, COUNT(network), err);
	for (size_t done = 0; received && done < spec->port_count;) {
		int *places[WIRE_FDS_MAX];
		size_t count = 0;
		while (count < COUNT(places) && done < spec->port_count)
			places[count++] = &sockets->listeners[done++];
		received = protocol_take(sandbox->channel, INIT_LISTENERS, places, count, err);
	}
	return received || diagnose(err);
}

bool sandbox_await_files(struct sandbox *sandbox, int *refusals, struct error *err)
{
	int *const ns = sandbox->namespaces;
	int *const ready[] = { &ns[NS_USER], &ns[NS_MOUNT], &sandbox->run_folder, refusals, &sandbox->master };
	return protocol_take(sandbox->channel, INIT_READY, ready, COUNT(ready) - (sandbox->tty < 0), err) ||
	       diagnose(err);
}

int sandbox_run_folder(const struct sandbox *sandbox)
{
	return sandbox->run_folder;
}

void sandbox_abort(struct sandbox *sandbox, const struct error *why)
{
	if (!sandbox->failed)
		sandbox->failure = *why;
	sandbox->failed = true;
	if (sandbox->init > 0)
		kill(sandbox->init, SIGKILL);
}

/* A shell ends its loop or script only if it gets SIGINT itself and its child dies of it. */
static void pass_interrupt_on(bool to_group)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	kill(to_group ? 0 : getpid(), SIGINT);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
}

void sandbox_free(struct sandbox *sandbox)
{
	if (!sandbox)
		return;
	protocol_let_go(sandbox);
	fd_close(&sandbox->channel);
	if (sandbox->init > 0) {
		kill(sandbox->init, SIGKILL);
		spawn_wait(sandbox->init);
	}
	fd_close(&sandbox->master);
	fd_close(&sandbox->tty);
	if (sandbox->interrupted)
		pass_interrupt_on(sandbox->interrupt_typed);
	free(sandbox);
}
