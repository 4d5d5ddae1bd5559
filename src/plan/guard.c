#include "plan/guard.h"

#include "base/file.h"
#include "plan/draft.h"
#include "plan/home.h"

struct guard {
	struct plan *plan;
	int lock;
	int home;
};

bool guard_begin(struct plan *plan, struct guard **out, struct error *err)
{
	const struct draft *const draft = plan->draft;
	const struct home home = { .name = draft->home_name, .role = draft->role, .work = plan->work };
	struct guard *const guard = arena_alloc(draft->arena, sizeof(*guard));
	*guard = (struct guard){ .plan = plan, .lock = -1, .home = -1 };
	if (!caller_record_writable(plan->caller, err) ||
	    (home.name && !home_open(plan->caller, &home, &guard->lock, &guard->home, err))) {
		guard_end(guard, NULL);
		return false;
	}
	*out = guard;
	return true;
}

int guard_home(const struct guard *guard)
{
	return guard->home;
}

bool guard_watch(struct guard *guard, struct event_base *base, struct audit *audit, const struct guard_hooks *hooks,
		 struct error *err)
{
	(void)guard, (void)base, (void)audit, (void)hooks, (void)err;
	return true;
}

void guard_end(struct guard *guard, struct audit *audit)
{
	(void)audit;
	if (!guard)
		return;
	fd_close(&guard->home);
	fd_close(&guard->lock);
}
