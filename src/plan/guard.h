/* What a run does on the host around its plan: it holds the private home, and guards the work folder. */
#pragma once

#include "plan/plan.h"

struct event_base;
struct guard;

struct guard_hooks {
	void *context;
	/* Mounts one rule of the plan in the running sandbox, over whatever is at its path now. */
	bool (*cover)(void *context, const struct mount *mount, struct error *err);
	/* A borrowed descriptor through which the sandbox's PLAN_RUN_FOLDER can be written. */
	int (*run_folder)(void *context);
	/* Ends the run, because a barrier has gone. */
	void (*abort)(void *context, const struct error *err);
};

/* Before the sandbox is built: makes and locks the private home, and mends what a killed run left. */
MUST_USE bool guard_begin(struct plan *plan, struct guard **out, struct error *err);
/* The private home on the host, or -1 for a temporary one. Borrowed, and untrusted: follow no link in it. */
int guard_home(const struct guard *guard);
/* While the sandbox is being built: starts to watch covered files. Copies `hooks`. */
MUST_USE bool guard_watch(struct guard *guard, struct event_base *base, const struct guard_hooks *hooks,
			  struct error *err);
/* Once nothing runs inside: sets aside and records what the host would run, then frees. Both may be NULL. */
void guard_end(struct guard *guard, struct audit *audit);
