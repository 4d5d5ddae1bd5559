#pragma once

#include "cli/options.h"
#include "cli/setup.h"

/* Builds what a run with these options would get, and says its warnings or its error. Free `setup` either way. */
MUST_USE bool explain_setup(struct setup *setup, struct options *options);
