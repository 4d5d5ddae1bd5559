#pragma once

#include "base/error.h"

struct event_base;

/* An event loop on epoll, for as many descriptors as the hard limit allows. Release it with event_base_free. */
MUST_USE bool loop_new(struct event_base **out, struct error *err);
