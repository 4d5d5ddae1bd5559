/* What ambit knows of whoever started it. The caller's environment is read through this and nowhere else. */
#pragma once

#include "base/mem.h"

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

struct caller {
	struct arena *arena; /* lives as long as the process */
	const char *const *envp;
	/* All absolute. They may hold links, and need not exist. */
	const char *home;
	const char *config;      /* $XDG_CONFIG_HOME/ambit: roles */
	const char *state;       /* $XDG_STATE_HOME/ambit: all that ambit stores; no sandbox sees it */
	struct strings writable; /* resolved paths that this run's sandbox can write */
};

/* The first value of `name` in a NULL-terminated list of NAME=VALUE, or NULL. */
const char *variables_get(const char *const *envp, const char *name);

void caller_init(struct caller *caller, struct arena *arena, const char *const *envp);
/* A variable's value; NULL if it is unset or empty. */
const char *caller_get(const struct caller *caller, const char *name);
/* The absolute path in `variable`, else `fallback` under the home, as the XDG rules say. */
const char *caller_folder(const struct caller *caller, const char *variable, const char *fallback);
/* Opens the folder `name` in the state, making it if need be. */
MUST_USE bool caller_open_state(const struct caller *caller, const char *name, int *out, struct error *err);
/* The path of one of ambit's helper programs, such as "ambit-broker". */
MUST_USE bool caller_helper(const struct caller *caller, const char *name, const char **path, struct error *err);

/* Records caller->writable in the state, so that later runs distrust those places too. */
MUST_USE bool caller_record_writable(const struct caller *caller, struct error *err);
/* Whether no sandbox, now or before, could write the absolute `path`, or any link on the way to it. */
bool caller_trusts(const struct caller *caller, const char *path);
/* Finds a program to run on the host, in the trusted folders of PATH alone. NULL if there is none. */
const char *caller_program(const struct caller *caller, const char *name);
/* The environment for such a program: the caller's, with only the trusted folders on PATH. */
const char *const *caller_host_environment(const struct caller *caller);
