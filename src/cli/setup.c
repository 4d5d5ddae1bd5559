#include "cli/setup.h"

#include "cli/broker_link.h"
#include "cli/registries.h"

bool setup_begin(struct setup *setup, struct error *err)
{
	struct plan *const plan = &setup->plan;
	/* The plan comes first: it tells which places no program run on the host may come from. */
	if (!plan_begin(plan, setup->caller, setup->policy, setup->work, err) ||
	    !registries_resolve(setup->caller, setup->policy, plan, err) ||
	    !credentials_resolve(&setup->credentials, setup->policy, plan, setup->command[0], setup->launching, err))
		return false;
	plan_choose_user(plan, setup->policy->profile);
	return true;
}

bool setup_finish(struct setup *setup, struct error *err)
{
	struct plan *const plan = &setup->plan;
	if (setup->audit_path)
		plan_protect(plan, setup->audit_path, (struct origin){ "--audit", 0 });
	setup->environment.credentials = &setup->credentials;
	return (!setup->launching || broker_link_trust(plan, &setup->credentials, err)) &&
	       plan_finish(plan, setup->policy, setup->command[0], err) &&
	       environment_build(&setup->environment, setup->caller, setup->policy, plan, setup->launching, err);
}

void setup_free(struct setup *setup)
{
	environment_free(&setup->environment);
	credentials_free(&setup->credentials);
}
