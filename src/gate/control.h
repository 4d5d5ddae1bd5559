/* The control socket of a run, which lies in the state and so in no sandbox's view. */
#pragma once

#include "base/wire.h"

struct gate;

enum control_message {
	CONTROL_ALLOW = 1, /* to the run: one `allow` entry */
	CONTROL_DONE,
	CONTROL_FAILED, /* message, hint */
};

/* The run's side. */
MUST_USE bool control_open(struct gate *gate, struct error *err);
void control_answer(struct gate *gate, struct wire *request, struct buf *reply);

/* Connects to the socket at `path`. -1 sets errno: ECONNREFUSED if its run is over. */
int control_connect(const char *path);
/* Asks the run to allow one more host, and waits for its answer. */
MUST_USE bool control_allow(int channel, const char *entry, struct error *err);
