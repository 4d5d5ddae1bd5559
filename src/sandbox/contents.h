/* Init starts before the policy and the plan are known, to work meanwhile. This is how it learns them. */
#pragma once

#include "sandbox/sandbox.h"

MUST_USE bool contents_send(int channel, const struct sandbox_contents *contents, struct error *err);
MUST_USE bool contents_receive(int channel, struct arena *arena, struct sandbox_contents *contents, struct error *err);
MUST_USE bool spec_send(int channel, const struct sandbox_spec *spec, struct error *err);
MUST_USE bool spec_receive(int channel, struct arena *arena, struct sandbox_spec *spec, struct error *err);
