/* What the launcher and init share. */
#pragma once

#include "base/wire.h"
#include "sandbox/sandbox.h"

#include <sched.h>
#include <sys/resource.h>

enum sandbox_message {
	/* From init, before the command starts. */
	INIT_NETWORK,   /* descriptors: the inner and outer network namespaces, DNS over UDP and TCP, knocks */
	INIT_LISTENERS, /* descriptors: the next listeners, in the order of the ports */
	INIT_READY,     /* descriptors: the user and mount namespaces, /run/ambit, its refusals, perhaps a pty */
	/* From init, at any time. */
	INIT_FAILED,  /* errno, message, hint */
	INIT_STOPPED, /* the signal that stopped the command, and how many LAUNCHER_CONTINUE came before */
	INIT_EXITED,  /* status, whether time ran out; nothing runs inside any more */
	/* From the launcher. */
	LAUNCHER_SPEC,     /* the fields of spec_send; always the first */
	LAUNCHER_CONTENTS, /* descriptor: a file for contents_receive; always the second */
	LAUNCHER_CONTINUE, /* the terminal's modes to restore if the launcher has taken it, else nothing; also starts */
	LAUNCHER_SIGNAL,   /* the signal, whether it is for the command's whole group */
};

/* Namespaces, by descriptor. */
enum {
	NS_USER,
	NS_MOUNT,
	NS_INNER,
	NS_OUTER,
	NS_COUNT,
};

struct sandbox {
	struct arena *arena;
	bool runs;
	struct sandbox_spec spec;
	struct sandbox_contents contents; /* these three only in init */
	sigset_t caller_mask;
	struct rlimit caller_files;
	cpu_set_t cpus; /* the caller's; empty if it has too many to tell */
	cpu_set_t launcher_cpu;
	bool steered; /* init has all but that one */
	uid_t caller_uid;
	gid_t caller_gid;
	pid_t init;
	int channel;
	int tty; /* the caller's terminal, or -1 */
	int master;
	int namespaces[NS_COUNT];
	int run_folder;
	bool interrupted;     /* Ctrl-C ended the command */
	bool interrupt_typed; /* on the raw terminal, so nobody else got a signal */
	bool failed;
	struct error failure;
};

MUST_USE bool protocol_open(int *ours, int *theirs, struct error *err);
/* Sends a message of two numbers. */
MUST_USE bool protocol_send(int channel, enum sandbox_message type, uint64_t first, uint64_t second);
/*
 * Sends a message of descriptors alone. Call fd_raise_limit first: the kernel holds those in transit of all the user's
 * processes, and so of every other launch, against the sender's soft limit.
 */
MUST_USE bool protocol_pass(int channel, enum sandbox_message type, const int *fds, size_t count, struct error *err);
/* Sends INIT_FAILED. Returns EXIT_AMBIT. */
int protocol_fail(int channel, const struct error *err);
/* Receives the next message. False for INIT_FAILED too, with its content in *err. */
MUST_USE bool protocol_receive(int channel, struct wire *message, struct error *err);
/* Receives what protocol_pass sent, and puts each descriptor in its place. */
MUST_USE bool protocol_take(int channel, enum sandbox_message type, int *const *places, size_t count,
			    struct error *err);
/* Closes the namespaces and the folder that init passed. */
void protocol_let_go(struct sandbox *sandbox);
