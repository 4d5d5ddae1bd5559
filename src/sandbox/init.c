/* Builds the sandbox from the inside, then gives up every privilege. What follows is in command.c. */
#include "sandbox/init.h"

#include "base/confine.h"
#include "base/file.h"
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
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

struct network_job {
	const struct sandbox *sandbox;
	int inner;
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
	const struct plan *const plan = sandbox->spec->plan;
	struct arena *const arena = plan->caller->arena;
	if (!file_write_setting("/proc/self/setgroups", "deny") ||
	    !file_write_setting("/proc/self/uid_map", arena_printf(arena, "%u %u 1", plan->uid, sandbox->caller_uid)) ||
	    !file_write_setting("/proc/self/gid_map", arena_printf(arena, "%u %u 1", plan->gid, sandbox->caller_gid)))
		return fail_errno(err, NULL, "cannot map the user into the sandbox");
	/* This process is a copy of the launcher: nothing inside may look into it. */
	if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
		return fail_errno(err, NULL, "cannot shield the sandbox's first process");
	return true;
}

static void *build_network(void *context)
{
	struct network_job *const job = context;
	job->built = network_build(job->sandbox->spec, job->sandbox->channel, &job->inner, &job->err);
	return NULL;
}

static bool build_files(struct sandbox *sandbox, const struct landlock *landlock, int passed[3], struct error *err)
{
	if (unshare(CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWUTS) < 0)
		return fail_errno(err, "raise the limits in /proc/sys/user", "cannot make the sandbox's namespaces");
	passed[NS_USER] = open("/proc/self/ns/user", O_RDONLY | O_CLOEXEC);
	passed[NS_MOUNT] = passed[NS_USER] < 0 ? -1 : open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
	if (passed[NS_MOUNT] < 0)
		return fail_errno(err, NULL, "cannot open the sandbox's namespaces");
	return contents_receive(sandbox->channel, sandbox->spec->plan->caller->arena, &sandbox->contents, err) &&
	       root_build(sandbox->spec->plan, &sandbox->contents, landlock, &passed[2], err);
}

/* The network takes as long as the files, so a thread builds it meanwhile. */
static bool build(struct sandbox *sandbox, const struct landlock *landlock, int *slave, struct error *err)
{
	struct network_job job = { .sandbox = sandbox, .inner = -1 };
	int passed[] = { -1, -1, -1, -1 };
	pthread_t thread;
	errno = pthread_create(&thread, NULL, build_network, &job);
	if (errno != 0)
		return fail_errno(err, NULL, "cannot start a thread");
	const bool built = map_identity(sandbox, err) && build_files(sandbox, landlock, passed, err) &&
			   (sandbox->tty < 0 || terminal_make_inside(sandbox->tty, &passed[3], slave, err));
	pthread_join(thread, NULL);
	if (built && !job.built)
		*err = job.err;
	if (!built || !job.built)
		return false;
	if (setns(job.inner, CLONE_NEWNET) < 0)
		return fail_errno(err, NULL, "cannot enter the sandbox's network");
	const bool sent = protocol_pass(sandbox->channel, INIT_READY, passed, sandbox->tty < 0 ? 3 : 4, err);
	fd_close(&job.inner);
	for (size_t i = 0; i < COUNT(passed); i++)
		fd_close(&passed[i]);
	return sent;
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

static bool prepare(struct sandbox *sandbox, int *slave, struct error *err)
{
	static const char *const filters[] = {
		[PROFILE_ANALYST] = "analyst", [PROFILE_EXECUTOR] = "executor", [PROFILE_NESTED] = "nested"
	};
	struct landlock landlock = { .ruleset = -1 };
	const enum profile profile = sandbox->spec->profile;
	if (!protocol_hold_signals(&sandbox->caller_mask, err) || !fd_raise_limit(&sandbox->caller_files, err))
		return false;
	/* A pid namespace does not stop kill(0, ...); a session of its own does. */
	if (!keep_descriptors(sandbox) || setsid() < 0)
		return fail_errno(err, NULL, "cannot part from the launcher");
	/* Landlock forbids mounts, which are what `nested` is for. */
	return (profile == PROFILE_NESTED || landlock_begin(&landlock, err)) && build(sandbox, &landlock, slave, err) &&
	       landlock_enforce(&landlock, err) && drop_capabilities(err) &&
	       confine_system_calls(filters[profile], err);
}

int init_main(void *context)
{
	struct sandbox *const sandbox = context;
	struct error err;
	int slave = -1;
	return prepare(sandbox, &slave, &err) && command_supervise(sandbox, slave, &err)
		       ? 0
		       : protocol_fail(sandbox->channel, &err);
}
