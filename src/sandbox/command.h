/* The rest of init's life: it starts the command, reaps, passes signals on, and keeps the time limit. */
#pragma once

#include "sandbox/protocol.h"

/* `slave` is the sandbox's terminal, or -1. Returns once the command has ended or the launcher has gone. */
MUST_USE bool command_supervise(const struct sandbox *sandbox, int slave, struct error *err);
