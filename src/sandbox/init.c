/* Builds the sandbox from the inside, then gives up every privilege. What follows is in command.c. */
#include "sandbox/init.h"

#include "base/clock.h"
#include "base/confine.h"
#include "base/file.h"
#include "base/spawn.h"
#include "sandbox/command.h"
#include "sandbox/contents.h"
#include "sandbox/network.h"
#include "sandbox/protocol.h"
#include "sandbox/root.h"
#include "sandbox/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	SECOND_THREAD = 2, /* its id, in a new pid namespace */
	THREAD_END_MS = 10000,
};

/* What the second thread builds. */
struct files {
	struct sandbox *sandbox;
	struct landlock landlock;
	struct mounts mounts;
	int passed[5]; /* with INIT_READY */
	int slave;
	pthread_mutex_t turn; /* to speak to the launcher, which expects the network first */
	bool networked;
	pid_t thread_id;
	bool built;
	struct error err;
};

/* Of all that the launcher had open, only the standard streams, the channel and the terminal stay. */
static bool keep_descriptors(struct sandbox *sandbox)
{
	/* The terminal was opened first, so it has the lower number and neither move can close the other. */
	int *const kept[] = { &sandbox->tty, &sandbox->channel };
	int next = STDERR_FILENO + 1;
	for (size_t i = 0; i < COUNT(kept); i++) {
		if (*kept[i] < 0)
			continue;
		if (*kept[i] != next && dup3(*kept[i], next, O_CLOEXEC) < 0)
			return false;
		*kept[i] = next++;
	}
	return close_range((uint32_t)next, UINT_MAX, 0) == 0;
}

static bool map_identity(const struct sandbox *sandbox, struct error *err)
{
	struct arena *const arena = sandbox->arena;
	if (!file_write_setting(AT_FDCWD, "/proc/self/setgroups", "deny") ||
	    !file_write_setting(AT_FDCWD, "/proc/self/uid_map",
				arena_printf(arena, "%u %u 1", sandbox->spec.uid, sandbox->caller_uid)) ||
	    !file_write_setting(AT_FDCWD, "/proc/self/gid_map",
				arena_printf(arena, "%u %u 1", sandbox->spec.gid, sandbox->caller_gid)))
		return fail_errno(err, NULL, "cannot map the user into the sandbox");
	/* This process is a copy of the launcher: nothing inside may look into it. */
	if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
		return fail_errno(err, NULL, "cannot shield the sandbox's first process");
	return true;
}

static bool enter_namespaces(int passed[2], struct error *err)
{
	if (unshare(CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWUTS) < 0)
		return fail_errno(err, "raise the limits in /proc/sys/user", "cannot make the sandbox's namespaces");
	passed[NS_USER] = open("/proc/self/ns/user", O_RDONLY | O_CLOEXEC);
	passed[NS_MOUNT] = passed[NS_USER] < 0 ? -1 : open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
	return passed[NS_MOUNT] >= 0 || fail_errno(err, NULL, "cannot open the sandbox's namespaces");
}

static bool announce_files(struct files *files)
{
	const struct sandbox *const sandbox = files->sandbox;
	pthread_mutex_lock(&files->turn);
	const bool sent = files->networked && protocol_pass(sandbox->channel, INIT_READY, files->passed,
							    COUNT(files->passed) - (sandbox->tty < 0), &files->err);
	pthread_mutex_unlock(&files->turn);
	for (size_t i = 0; i < COUNT(files->passed); i++)
		fd_close(&files->passed[i]);
	return sent;
}

static void *build_files(void *context)
{
	struct files *const files = context;
	struct sandbox *const sandbox = files->sandbox;
	files->thread_id = gettid();
	if (!contents_receive(sandbox->channel, sandbox->arena, &sandbox->contents, &files->err))
		return NULL;
	sched_setaffinity(0, sizeof(sandbox->cpus), &sandbox->cpus);
	files->built =
		root_finish(&files->mounts, sandbox->spec.uid, &sandbox->contents, &files->passed[2], &files->err) &&
		(sandbox->tty < 0 ||
		 terminal_make_inside(sandbox->tty, &files->passed[4], &files->slave, &files->err)) &&
		announce_files(files);
	return NULL;
}

static bool start_thread(pthread_t *thread, struct files *files, struct error *err)
{
	/* Mapping a heap for the thread would take longer than all its allocations. */
	mallopt(M_ARENA_MAX, 1);
	errno = pthread_create(thread, NULL, build_files, files);
	if (errno != 0)
		return fail_errno(err, NULL, "cannot start a thread");
	/* Given a thread that has ended, pthread_setaffinity_np would pin this one, and with it the command. */
	sched_setaffinity(SECOND_THREAD, sizeof(cpu_set_t), &files->sandbox->launcher_cpu);
	return true;
}

/* A join returns early in the thread's exit, while its folder in /proc still shows the host's network. */
static bool await_thread_end(pid_t thread_id, struct error *err)
{
	const uint64_t deadline_ms = clock_ms() + THREAD_END_MS;
	while (tgkill(getpid(), thread_id, 0) == 0) {
		if (clock_ms() > deadline_ms)
			return fail(err, "detach any debugger", "the thread that built the sandbox has not ended");
		sched_yield();
	}
	return errno == ESRCH || fail_errno(err, NULL, "cannot wait for the thread that built the sandbox");
}

static bool drop_capabilities(struct error *err)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	const struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };
	/* With the bounding set empty, not even uid 0 gains one by running a program. EINVAL follows the last. */
	int capability = 0;
	while (prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0)
		capability++;
	if (errno != EINVAL || capability <= CAP_CHECKPOINT_RESTORE || syscall(SYS_capset, &header, none) < 0)
		return fail_errno(err, NULL, "cannot drop capabilities");
	return true;
}

/*
 * Capabilities and filters belong to a thread. So this one, which will start the command, builds the network and gives
 * up its privileges while the other mounts and the launcher gets ready.
 */
static bool build(struct files *files, struct error *err)
{
	static const char *const filters[] = {
		[PROFILE_ANALYST] = "analyst", [PROFILE_EXECUTOR] = "executor", [PROFILE_NESTED] = "nested"
	};
	const struct sandbox *const sandbox = files->sandbox;
	pthread_t thread;
	/* The threads share their root, so from here on this one can rely on no path. */
	AUTO_FD int settings = open("/proc/sys", O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (settings < 0)
		return fail_errno(err, NULL, "cannot open /proc/sys");
	const mode_t mask = umask(0);
	files->mounts = (struct mounts){ .arena = sandbox->arena, .landlock = &files->landlock };
	pthread_mutex_lock(&files->turn);
	if (!root_begin(&files->mounts, err) || !start_thread(&thread, files, err))
		return false;
	files->networked = network_build(&sandbox->spec, settings, sandbox->channel, err);
	pthread_mutex_unlock(&files->turn);
	const bool confined =
		files->networked && drop_capabilities(err) && confine_system_calls(filters[sandbox->spec.profile], err);
	pthread_join(thread, NULL);
	umask(mask);
	if (confined && !files->built)
		*err = files->err;
	return confined && files->built && await_thread_end(files->thread_id, err);
}

static bool prepare(struct files *files, struct error *err)
{
	struct sandbox *const sandbox = files->sandbox;
	if (!spawn_hold_signals(&sandbox->caller_mask, err) || !fd_raise_limit(&sandbox->caller_files, err))
		return false;
	/* A pid namespace does not stop kill(0, ...); a session of its own does. */
	if (!keep_descriptors(sandbox) || setsid() < 0)
		return fail_errno(err, NULL, "cannot part from the launcher");
	if (!enter_namespaces(files->passed, err) ||
	    !spec_receive(sandbox->channel, sandbox->arena, &sandbox->spec, err) || !map_identity(sandbox, err))
		return false;
	/* Landlock forbids mounts, which are what `nested` is for. */
	return (sandbox->spec.profile == PROFILE_NESTED || landlock_begin(&files->landlock, err)) &&
	       build(files, err) && landlock_enforce(&files->landlock, err);
}

int init_main(void *context)
{
	struct files files = { context, .landlock = { .ruleset = -1 }, .passed = { -1, -1, -1, -1, -1 }, .slave = -1,
			       .turn = PTHREAD_MUTEX_INITIALIZER };
	struct error err;
	return prepare(&files, &err) && command_supervise(files.sandbox, files.slave, &err)
		       ? 0
		       : protocol_fail(files.sandbox->channel, &err);
}
