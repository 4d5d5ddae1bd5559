#pragma once

#include "base/error.h"

struct event_base;

/* An event loop on epoll, whatever the environment says. Release it with event_base_free. */
MUST_USE bool loop_new(struct event_base **out, struct error *err);
