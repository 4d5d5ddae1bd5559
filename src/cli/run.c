#include "base/file.h"
#include "base/loop.h"
#include "cli/broker_link.h"
#include "cli/card.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/setup.h"
#include "plan/guard.h"
#include "sandbox/sandbox.h"

#include <errno.h>
#include <event2/event.h>

#define LOG_HINT "free some space, or put it elsewhere with --audit FILE"

struct run {
	struct setup setup;
	struct guard *guard;
	struct sandbox *sandbox;
	struct event_base *base;
	struct audit *audit;
	struct gate *gate;
	struct broker_link *broker;
};

static bool is_brokered(void *context, const char *name, uint16_t port)
{
	return broker_link_is_brokered(((const struct run *)context)->broker, name, port);
}

static void hand_over(void *context, int client, const char *name, uint16_t port, const struct host_decision *refusal)
{
	broker_link_hand_over(((const struct run *)context)->broker, client, name, port, refusal);
}

static int open_listener(void *context, bool loopback, int family, uint16_t port)
{
	return sandbox_open_listener(((const struct run *)context)->sandbox, loopback, family, port);
}

static int open_inside(void *context, int family)
{
	return sandbox_open_inside(((const struct run *)context)->sandbox, family);
}

static bool cover(void *context, const struct mount *mount, struct error *err)
{
	return sandbox_cover(((const struct run *)context)->sandbox, mount, err);
}

static int run_folder(void *context)
{
	return sandbox_run_folder(((const struct run *)context)->sandbox);
}

static void abort_run(void *context, const struct error *err)
{
	sandbox_abort(((const struct run *)context)->sandbox, err);
}

static bool open_log(struct run *run, struct error *err)
{
	const struct setup *const setup = &run->setup;
	const struct policy *const policy = setup->policy;
	if (!audit_open(setup->caller, setup->audit_path, setup->plan.work, &run->audit, err))
		return false;
	const struct audit_event start = {
		.kind = AUDIT_START,
		.subject = path_leaf(setup->command[0]),
		.detail = arena_printf(
			setup->caller->arena, "role %s, net %s, creds %s", policy->role ? policy->role : "(none)",
			policy->offline ? "offline" : net_tier_name(policy->net), creds_tier_name(policy->creds)),
	};
	bool recorded = audit_record(run->audit, &start) && environment_record(&setup->environment, run->audit);
	for (size_t i = 0; recorded && i < setup->plan.findings.count; i++)
		recorded = audit_record(run->audit, &setup->plan.findings.items[i]);
	return recorded || fail(err, LOG_HINT, "cannot write the audit log");
}

static bool specify_sandbox(struct run *run, struct error *err)
{
	struct setup *const setup = &run->setup;
	uint16_t *ports = NULL;
	if (!setup_begin(setup, err))
		return false;
	const size_t port_count = gate_ports(setup->policy, setup->caller->arena, &ports);
	const struct sandbox_spec spec = {
		.uid = setup->plan.uid,
		.gid = setup->plan.gid,
		.profile = setup->policy->profile,
		.timeout_s = setup->policy->timeout_s,
		.ports = ports,
		.port_count = port_count,
		.ipv6 = gate_needs_ipv6(setup->policy),
	};
	return sandbox_specify(run->sandbox, &spec, err);
}

/* Runs while init builds the network. */
static bool fill_sandbox(struct run *run, struct error *err)
{
	struct setup *const setup = &run->setup;
	AUTO_BUF struct buf card = { 0 };
	if (!setup_finish(setup, err) || !guard_begin(&setup->plan, &run->guard, err))
		return false;
	if (setup->credentials.agent.name && guard_home(run->guard) >= 0)
		agent_seed(&setup->credentials.agent, &setup->plan, guard_home(run->guard));
	for (size_t i = 0; i < setup->policy->warnings.count; i++)
		say("%s", setup->policy->warnings.items[i]);
	card_write(setup, false, &card);
	const struct sandbox_contents contents = { setup->plan.mounts.items, setup->plan.mounts.count,
						   buf_span(&card),          setup->plan.cwd,
						   setup->command,           setup->environment.envp };
	/* A log that the sandbox might see must exist before it is covered; the usual one can wait. */
	return (!setup->audit_path || open_log(run, err)) && sandbox_fill(run->sandbox, &contents, err);
}

/* Runs while init builds the files. */
static bool prepare_supervisor(struct run *run, struct error *err)
{
	struct setup *const setup = &run->setup;
	const struct gate_hooks gate_hooks = { run, is_brokered, hand_over, open_listener, open_inside };
	const struct guard_hooks guard_hooks = { run, cover, run_folder, abort_run };
	if (!loop_new(&run->base, err) || (!run->audit && !open_log(run, err)) ||
	    !guard_watch(run->guard, run->base, &guard_hooks, err))
		return false;
	run->gate = gate_new(run->base, setup->caller, setup->policy, run->audit, &gate_hooks);
	run->broker =
		broker_link_new(run->base, setup->caller, setup->policy, &setup->credentials, run->gate, run->audit);
	return true;
}

/* A temporary home exists only inside. */
static bool seed_temporary_home(const struct run *run, struct error *err)
{
	const struct setup *const setup = &run->setup;
	if (!setup->credentials.agent.name || guard_home(run->guard) >= 0)
		return true;
	AUTO_FD int home = sandbox_open_folder(run->sandbox, setup->caller->home);
	if (home < 0)
		return fail_errno(err, NULL, "cannot open the temporary home");
	agent_seed(&setup->credentials.agent, &setup->plan, home);
	return true;
}

static bool connect_sandbox(struct run *run, struct error *err)
{
	struct sandbox_sockets sockets;
	int refusals = -1;
	if (!sandbox_await_network(run->sandbox, &sockets, err) ||
	    !gate_serve_dns(run->gate, sockets.dns_udp, sockets.dns_tcp, err) ||
	    !gate_serve_knocks(run->gate, sockets.knocks, err))
		return false;
	for (size_t i = 0; i < sockets.port_count; i++)
		if (!gate_serve_port(run->gate, sockets.listeners[i], sockets.ports[i], err))
			return false;
	if (!sandbox_await_files(run->sandbox, &refusals, err))
		return false;
	audit_share_refusals(run->audit, refusals);
	return gate_start(run->gate, err) && seed_temporary_home(run, err);
}

/* By now nothing runs inside but init, which takes the namespaces down meanwhile. */
static void finish(struct run *run, int status, bool quiet)
{
	broker_link_free(run->broker);
	gate_free(run->gate);
	guard_end(run->guard, run->audit);
	audit_close(run->audit, status, quiet);
	if (run->base)
		event_base_free(run->base);
	setup_free(&run->setup);
	sandbox_free(run->sandbox);
}

int command_run(struct caller *caller, const char *const *args)
{
	struct run run = { .setup = { .caller = caller, .launching = true } };
	bool quiet = false;
	const struct flag flags[] = {
		{ "quiet", .set = &quiet },
		{ "work", .value = &run.setup.work },
		{ "audit", .value = &run.setup.audit_path },
		{ 0 },
	};
	struct options options = {
		.command = "run", .flags = flags, .policy_flags = POLICY_FLAGS_ALL, .takes_command = true
	};
	struct error err;
	int status = EXIT_AMBIT;
	/* First of all, since init has work that needs no policy. A mistake in the options is still told first. */
	const bool started = sandbox_start(caller->arena, true, &run.sandbox, &err);
	const bool parsed = options_parse(&options, caller, args);
	if (!parsed || options.words.count == 0) {
		if (parsed)
			say("there is no command to run; name one, as in `ambit run -- make`");
		sandbox_free(run.sandbox);
		return parsed ? EXIT_AMBIT : options.status;
	}
	run.setup.policy = &options.policy;
	run.setup.command = options.words.items;
	if (!started || !specify_sandbox(&run, &err) || !fill_sandbox(&run, &err) || !prepare_supervisor(&run, &err) ||
	    !connect_sandbox(&run, &err) || !sandbox_run(run.sandbox, run.base, &status, &err))
		status = error_report(&err);
	else
		gate_finish(run.gate);
	finish(&run, status, quiet);
	return status;
}
