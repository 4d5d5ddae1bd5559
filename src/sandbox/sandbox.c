/* The sandbox's life cycle, and the errands that the launcher runs inside it. */
#include "sandbox/sandbox.h"

#include "base/file.h"
#include "base/spawn.h"
#include "sandbox/diagnose.h"
#include "sandbox/init.h"
#include "sandbox/network.h"
#include "sandbox/protocol.h"
#include "sandbox/root.h"
#include "sandbox/terminal.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool open_channel(int *ours, int *theirs, struct error *err)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(err, NULL, "cannot make a channel to the sandbox");
	*ours = ends[0];
	*theirs = ends[1];
	return true;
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
	}
	return true;
}

bool sandbox_start(const struct sandbox_spec *spec, struct sandbox **out, struct error *err)
{
	struct sandbox *const sandbox = *out = mem_alloc(sizeof(*sandbox));
	*sandbox = (struct sandbox){ .spec = spec,
				     .caller_uid = geteuid(),
				     .caller_gid = getegid(),
				     .channel = -1,
				     .tty = -1,
				     .master = -1,
				     .namespaces = { -1, -1, -1, -1 } };
	AUTO_FD int ours = -1;
	sigset_t all;
	sigfillset(&all);
	if (!check_streams(err) || (spec->argv && !terminal_find(&sandbox->tty, err)) ||
	    !open_channel(&ours, &sandbox->channel, err))
		return false;
	if (sigprocmask(SIG_SETMASK, &all, &sandbox->caller_mask) < 0)
		return fail_errno(err, NULL, "cannot hold signals back");
	sandbox->init = spawn_process(CLONE_NEWUSER | CLONE_NEWPID, init_main, sandbox);
	fd_close(&sandbox->channel);
	sandbox->channel = fd_take(&ours);
	if (sandbox->init < 0)
		return fail_errno(err, "see `ambit doctor`", "cannot make a user namespace") || diagnose(err);
	/* Only now, since init must still own its files in /proc to map its user. */
	return prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0 || fail_errno(err, NULL, "cannot shield the launcher");
}

static bool receive_descriptors(int channel, enum sandbox_message type, int *const *places, size_t count,
				struct error *err)
{
	AUTO_WIRE struct wire message = { 0 };
	if (!protocol_receive(channel, &message, err))
		return false;
	if (message.type != type || message.fd_count != count)
		return fail(err, NULL, "the sandbox's first process sent a message out of turn");
	for (size_t i = 0; i < count; i++)
		*places[i] = fd_take(&message.fds[i]);
	return true;
}

bool sandbox_await(struct sandbox *sandbox, struct sandbox_sockets *sockets, struct error *err)
{
	const struct sandbox_spec *const spec = sandbox->spec;
	int *const ns = sandbox->namespaces;
	int *const network[] = { &ns[NS_INNER], &ns[NS_OUTER], &sockets->dns_udp, &sockets->dns_tcp };
	int *const ready[] = { &ns[NS_USER], &ns[NS_MOUNT], &sockets->refusals, &sandbox->master };
	sockets->listeners = arena_alloc(spec->plan->caller->arena, spec->port_count * sizeof(int));
	bool received = receive_descriptors(sandbox->channel, INIT_NETWORK, network, COUNT(network), err);
	for (size_t done = 0; received && done < spec->port_count;) {
		int *places[WIRE_FDS_MAX];
		size_t count = 0;
		while (count < COUNT(places) && done < spec->port_count)
			places[count++] = &sockets->listeners[done++];
		received = receive_descriptors(sandbox->channel, INIT_LISTENERS, places, count, err);
	}
	return (received && receive_descriptors(sandbox->channel, INIT_READY, ready, sandbox->tty < 0 ? 3 : 4, err)) ||
	       diagnose(err);
}

void sandbox_abort(struct sandbox *sandbox, const struct error *why)
{
	if (!sandbox->failed)
		sandbox->failure = *why;
	sandbox->failed = true;
	if (sandbox->init > 0)
		kill(sandbox->init, SIGKILL);
}

void sandbox_free(struct sandbox *sandbox)
{
	if (!sandbox)
		return;
	for (size_t i = 0; i < NS_COUNT; i++)
		fd_close(&sandbox->namespaces[i]);
	fd_close(&sandbox->channel);
	if (sandbox->init > 0) {
		kill(sandbox->init, SIGKILL);
		spawn_wait(sandbox->init);
	}
	fd_close(&sandbox->master);
	fd_close(&sandbox->tty);
	free(sandbox);
}

/* Init has no privileges left, and the launcher must stay in the host's namespaces: a child goes in for a moment. */
struct errand {
	const struct sandbox *sandbox;
	int namespace;
	int channel;
	const struct mount *mount; /* to cover; else a socket is wanted */
	int family;
	uint16_t port; /* to listen on, or 0 */
};

static int do_errand(void *context)
{
	const struct errand *const errand = context;
	const int *const ns = errand->sandbox->namespaces;
	struct error err;
	int fd = -1;
	bool done = (setns(ns[NS_USER], 0) == 0 && setns(ns[errand->namespace], 0) == 0) ||
		    fail_errno(&err, NULL, "cannot enter the sandbox");
	if (done && errand->mount) {
		done = root_cover(errand->mount, &err);
	} else if (done) {
		fd = errand->port > 0 ? network_listen(errand->namespace == NS_INNER, errand->family, errand->port)
				      : socket(errand->family, SOCK_STREAM | SOCK_NONBLOCK, 0);
		done = fd >= 0 || fail_errno(&err, NULL, "cannot open a socket in the sandbox");
	}
	return done && protocol_pass(errand->channel, INIT_READY, &fd, errand->mount ? 0 : 1, &err)
		       ? 0
		       : protocol_fail(errand->channel, &err);
}

static bool run_errand(struct errand errand, int *fd, struct error *err)
{
	AUTO_FD int ours = -1;
	if (!open_channel(&ours, &errand.channel, err))
		return false;
	const pid_t pid = spawn_process(0, do_errand, &errand);
	fd_close(&errand.channel);
	if (pid < 0)
		return fail_errno(err, NULL, "cannot start a process");
	const bool done = receive_descriptors(ours, INIT_READY, &fd, fd ? 1 : 0, err);
	spawn_wait(pid);
	return done;
}

static int fetch_socket(struct errand errand)
{
	struct error err;
	int fd = -1;
	if (!run_errand(errand, &fd, &err))
		errno = err.code;
	return fd;
}

int sandbox_open_listener(const struct sandbox *sandbox, bool loopback, int family, uint16_t port)
{
	return fetch_socket((struct errand){
		.sandbox = sandbox, .namespace = loopback ? NS_INNER : NS_OUTER, .family = family, .port = port });
}

int sandbox_open_inside(const struct sandbox *sandbox, int family)
{
	return fetch_socket((struct errand){ .sandbox = sandbox, .namespace = NS_INNER, .family = family });
}

bool sandbox_cover(const struct sandbox *sandbox, const struct mount *mount, struct error *err)
{
	return run_errand((struct errand){ .sandbox = sandbox, .namespace = NS_MOUNT, .mount = mount }, NULL, err);
}
