/*
 * The state's folder of runs. Each has ID.WORK.jsonl, its log or a link to it, and while it lasts ID.WORK.sock.
 * IDs sort by time, and WORK is a hash of the work folder, so the names are the whole index.
 */
#pragma once

#include "base/caller.h"

#define RUNS_FOLDER "runs"
#define RUNS_LOG ".jsonl"
#define RUNS_CONTROL ".sock"

enum {
	RUNS_KEPT = 500,
	RUN_ID_LEN = 21,
};

/* For reading: makes nothing. With -1, runs_list finds nothing. */
int runs_open(const struct caller *caller);
/* The ID.WORK of a run. */
const char *runs_stem(struct arena *arena, const char *id, const char *work);
/* The names that end in `suffix`, newest first. With `id`, or else `work`, only those of that run or folder. */
struct strings runs_list(struct arena *arena, int folder, const char *suffix, const char *id, const char *work);
/* A path to `name` in `folder` that fits sun_path, however long the state's path is. */
const char *runs_short_path(struct arena *arena, int folder, const char *name);
/* Whether a run still writes to this log. */
bool runs_is_live(int log);
/* Removes the runs that have ended, but for the newest RUNS_KEPT. A link goes; the file behind it stays. */
void runs_prune(int folder);
