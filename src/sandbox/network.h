/*
 * The sandbox's network: an inner namespace for the command, linked to an empty outer one in which every address is
 * local. Whatever the command dials therefore lands on a listener that the gate holds, or nowhere.
 */
#pragma once

#include "sandbox/sandbox.h"

/* Builds both, sends their sockets over `channel`, and leaves the thread in the inner one. `settings` is /proc/sys. */
MUST_USE bool network_build(const struct sandbox_spec *spec, int settings, int channel, struct error *err);
/* A non-blocking listener in the calling thread's namespace. -1 sets errno. */
int network_listen(bool loopback, int family, uint16_t port);
