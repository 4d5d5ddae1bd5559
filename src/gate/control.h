/* The control socket of a run, which lies in the state and so in no sandbox's view. */
#pragma once

#include "base/error.h"

enum control_message {
	CONTROL_ALLOW = 1, /* to the run: one `allow` entry */
	CONTROL_DONE,
	CONTROL_FAILED, /* message, hint */
};

/* Connects to the socket at `path`. -1 sets errno: ECONNREFUSED if its run is over. */
int control_connect(const char *path);
/* Asks the run to allow one more host, and waits for its answer. */
MUST_USE bool control_allow(int channel, const char *entry, struct error *err);
