/* Init has no privileges left, and the launcher must stay in the host's namespaces: a child goes in for a moment. */
#include "base/file.h"
#include "base/spawn.h"
#include "sandbox/network.h"
#include "sandbox/protocol.h"
#include "sandbox/root.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>

struct errand {
	const struct sandbox *sandbox;
	int namespace;
	int channel;
	/* What to do: cover a path, or else bring back a folder, a listener (with a port) or a plain socket. */
	const struct mount *mount;
	const char *folder;
	uint16_t port;
	int family;
};

static bool bring_back(const struct errand *errand, struct error *err)
{
	const int fd = errand->folder     ? open(errand->folder, O_PATH | O_DIRECTORY | O_CLOEXEC)
		       : errand->port > 0 ? network_listen(errand->namespace == NS_INNER, errand->family, errand->port)
					  : socket(errand->family, SOCK_STREAM | SOCK_NONBLOCK, 0);
	return fd >= 0 ? protocol_pass(errand->channel, INIT_READY, &fd, 1, err)
		       : fail_errno(err, NULL, "cannot open it");
}

static int do_errand(void *context)
{
	const struct errand *const errand = context;
	const int *const ns = errand->sandbox->namespaces;
	struct error err;
	bool done = (setns(ns[NS_USER], 0) == 0 && setns(ns[errand->namespace], 0) == 0) ||
		    fail_errno(&err, NULL, "cannot enter the sandbox");
	if (done)
		done = errand->mount ? root_cover(errand->mount, &err) &&
					       protocol_pass(errand->channel, INIT_READY, NULL, 0, &err)
				     : bring_back(errand, &err);
	return done ? 0 : protocol_fail(errand->channel, &err);
}

static bool run_errand(struct errand errand, int *fd, struct error *err)
{
	AUTO_FD int ours = -1;
	if (!protocol_open(&ours, &errand.channel, err))
		return false;
	const pid_t pid = spawn_process(0, do_errand, &errand);
	fd_close(&errand.channel);
	if (pid < 0)
		return fail_errno(err, NULL, "cannot start a process");
	const bool done = protocol_take(ours, INIT_READY, &fd, fd ? 1 : 0, err);
	spawn_wait(pid);
	return done;
}

static int fetch(struct errand errand)
{
	struct error err;
	int fd = -1;
	if (!run_errand(errand, &fd, &err))
		errno = err.code;
	return fd;
}

int sandbox_open_listener(const struct sandbox *sandbox, bool loopback, int family, uint16_t port)
{
	return fetch((struct errand){
		.sandbox = sandbox, .namespace = loopback ? NS_INNER : NS_OUTER, .family = family, .port = port });
}

int sandbox_open_inside(const struct sandbox *sandbox, int family)
{
	return fetch((struct errand){ .sandbox = sandbox, .namespace = NS_INNER, .family = family });
}

int sandbox_open_folder(const struct sandbox *sandbox, const char *path)
{
	return fetch((struct errand){ .sandbox = sandbox, .namespace = NS_MOUNT, .folder = path });
}

bool sandbox_cover(const struct sandbox *sandbox, const struct mount *mount, struct error *err)
{
	return run_errand((struct errand){ .sandbox = sandbox, .namespace = NS_MOUNT, .mount = mount }, NULL, err);
}
