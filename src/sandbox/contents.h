/* Init starts before the plan is whole, so as to build the network meanwhile. This is how it learns the rest. */
#pragma once

#include "sandbox/sandbox.h"

MUST_USE bool contents_send(int channel, const struct sandbox_contents *contents, struct error *err);
MUST_USE bool contents_receive(int channel, struct arena *arena, struct sandbox_contents *contents, struct error *err);
