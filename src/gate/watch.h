/* Events that are embedded in their owner and start zeroed. */
#pragma once

#include "base/error.h"

#include <event2/event.h>
#include <event2/event_struct.h>

static inline void watch_stop(struct event *event)
{
	if (event_initialized(event))
		event_del(event);
}

/* Calls back each time `fd` is ready, until stopped. Replaces what `event` waited for. */
MUST_USE static inline bool watch_fd(struct event *event, struct event_base *base, int fd, short what,
				     event_callback_fn ready, void *context)
{
	watch_stop(event);
	return event_assign(event, base, fd, (short)(what | EV_PERSIST), ready, context) == 0 &&
	       event_add(event, NULL) == 0;
}

/* Calls back once. Replaces what `event` waited for. */
static inline void watch_time(struct event *event, struct event_base *base, uint32_t delay_ms, event_callback_fn due,
			      void *context)
{
	const struct timeval delay = { delay_ms / 1000, (suseconds_t)(delay_ms % 1000) * 1000 };
	watch_stop(event);
	event_assign(event, base, -1, 0, due, context);
	event_add(event, &delay);
}
