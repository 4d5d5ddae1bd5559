/* What the look-ups for npm and pip share. */
#pragma once

#include "base/buf.h"
#include "plan/plan.h"

enum {
	CONFIG_MAX = 1024 * 1024,
};

struct registry_lookup {
	const struct caller *caller;
	struct policy *policy;
	const char *bundle; /* with the @ */
};

struct registry {
	const char *host; /* as `allow` takes it */
	const char *url;  /* with no user, password or query */
};

void registry_warn(const struct registry_lookup *lookup, const char *subject, const char *problem);
/* caller_trusts, with a warning if not. */
bool registry_trusts(const struct registry_lookup *lookup, const char *path);
/* Whether `text` means the same in a URL, an .npmrc and a variable. */
bool registry_is_plain(struct span text);
/* Parses the value of the setting `key`, or warns. */
MUST_USE bool registry_read(const struct registry_lookup *lookup, struct span key, struct span url,
			    struct registry *out);
MUST_USE bool registry_allow(const struct registry_lookup *lookup, const struct registry *registry, struct error *err);

/* A place in an INI file. Starts with `rest` alone. */
struct ini {
	struct span rest;
	struct span section;
	struct span key;
	struct span value;
};

/* A file that cannot be read has no settings. */
struct ini ini_open(const char *path, struct buf *content);
/* Goes to the next setting. With `folds`, as in Python, ":" may stand for "=" and indented lines continue a value. */
bool ini_next(struct ini *ini, bool folds);

MUST_USE bool registry_resolve_npm(const struct registry_lookup *lookup, struct plan *plan, struct error *err);
MUST_USE bool registry_resolve_pip(const struct registry_lookup *lookup, struct plan *plan, struct error *err);
