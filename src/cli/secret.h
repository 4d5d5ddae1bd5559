/* What the files of `ambit secret` share. */
#pragma once

#include "base/caller.h"
#include "vault/record.h"

/* Checks HOST[:PORT][/PATH], and gives it in the form that the store records. */
MUST_USE bool secret_parse_host(struct arena *arena, const char *text, const char **host, struct error *err);
/* The back end that --backend names or, given NULL, that the session offers. */
MUST_USE bool secret_choose_backend(const struct caller *caller, const char *flag, enum backend *backend,
				    struct error *err);

/* Reads a line from the terminal on stdin without showing it, and leaves the terminal as it was. */
MUST_USE bool secret_prompt(const char *name, struct buf *value, struct error *err);
int secret_migrate(struct caller *caller, const char *const *args);
