/* The sandbox, as the launcher sees it: build it, take its sockets, start the command, and wait. */
#pragma once

#include "plan/plan.h"

#include <signal.h>

struct event_base;
struct sandbox;

struct sandbox_spec {
	uid_t uid; /* inside */
	gid_t gid;
	enum profile profile;
	uint32_t timeout_s;
	const uint16_t *ports; /* to listen on, outside */
	size_t port_count;
	bool ipv6; /* route IPv6 addresses out too */
};

struct sandbox_contents {
	const struct mount *mounts;
	size_t mount_count;
	struct span card;
	const char *cwd;
	const char *const *argv;
	const char *const *envp;
};

/* All non-blocking, and the receiver's to close. */
struct sandbox_sockets {
	int dns_udp;
	int dns_tcp;
	int knocks;            /* a raw socket, which also sees what goes to a port with no listener */
	int *listeners;        /* one for each port, in sandbox_start's arena */
	const uint16_t *ports; /* the spec's */
	size_t port_count;
};

/* Starts init, which makes its namespaces in the background. Without `runs` it will build all and run nothing. */
MUST_USE bool sandbox_start(struct arena *arena, bool runs, struct sandbox **out, struct error *err);
/* Starts to build the network. */
MUST_USE bool sandbox_specify(struct sandbox *sandbox, const struct sandbox_spec *spec, struct error *err);
/* Starts to build the files. From here on, signals wait for sandbox_run. */
MUST_USE bool sandbox_fill(struct sandbox *sandbox, const struct sandbox_contents *contents, struct error *err);
MUST_USE bool sandbox_await_network(struct sandbox *sandbox, struct sandbox_sockets *sockets, struct error *err);
/* *refusals is the file /run/ambit/refusals.txt, open for writing, and the receiver's to close. */
MUST_USE bool sandbox_await_files(struct sandbox *sandbox, int *refusals, struct error *err);
/* Starts the command and runs the loop until nothing runs inside. *status is what `ambit run` exits with. */
MUST_USE bool sandbox_run(struct sandbox *sandbox, struct event_base *base, int *status, struct error *err);
/* Kills all that runs inside; sandbox_run then fails with `why`. */
void sandbox_abort(struct sandbox *sandbox, const struct error *why);
/* Kills what is left and waits for it. If Ctrl-C ended the command, it now ends the launcher. Accepts NULL. */
void sandbox_free(struct sandbox *sandbox);

/* After sandbox_await_files, these act inside it. Where they return a descriptor, -1 sets errno. */
int sandbox_open_listener(const struct sandbox *sandbox, bool loopback, int family, uint16_t port);
int sandbox_open_inside(const struct sandbox *sandbox, int family);
int sandbox_open_folder(const struct sandbox *sandbox, const char *path);
/* /run/ambit, which is writable only through this descriptor. Borrowed. */
int sandbox_run_folder(const struct sandbox *sandbox);
MUST_USE bool sandbox_cover(const struct sandbox *sandbox, const struct mount *mount, struct error *err);
