#pragma once

#include "base/error.h"

/* If this machine's settings explain why a sandbox could not be built, puts the cause and fix in *err. False. */
bool diagnose(struct error *err);
