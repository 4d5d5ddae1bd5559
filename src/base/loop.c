#include "base/loop.h"

#include "base/file.h"

#include <errno.h>
#include <event2/event.h>
#include <unistd.h>

static void on_log(int severity, const char *message)
{
	if (severity >= EVENT_LOG_ERR)
		say("%s", message);
}

static void on_fatal(int code)
{
	(void)code;
	_exit(EXIT_AMBIT);
}

bool loop_new(struct event_base **out, struct error *err)
{
	if (!fd_raise_limit(NULL, err))
		return false;
	event_set_log_callback(on_log);
	event_set_fatal_callback(on_fatal);
	struct event_config *const config = event_config_new();
	if (!config)
		return fail_errno(err, NULL, "cannot start the event loop");
	event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV);
	event_config_require_features(config, EV_FEATURE_ET);
	*out = event_base_new_with_config(config);
	event_config_free(config);
	return *out || fail_errno(err, NULL, "cannot start the event loop");
}
