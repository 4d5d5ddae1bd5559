/* Secrets that a command prints, such as `op read ...`. */
#pragma once

#include "base/buf.h"
#include "base/caller.h"

/* Refuses a command that names a place which a sandbox can write, or could. */
MUST_USE bool command_check_trust(const struct caller *caller, struct span command, struct error *err);
/* Runs it on the host, where it may ask the user on the terminal, and appends what it prints. */
MUST_USE bool command_load(const struct caller *caller, struct span command, struct buf *value, struct error *err);
