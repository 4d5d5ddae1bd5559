/* Finds a role, and merges it after those that it extends. */
#pragma once

#include "policy/policy.h"

enum {
	ROLE_SIZE_MAX = 1024 * 1024,
	ROLE_DEPTH_MAX = 16, /* roles in one chain of `extends` */
};

/* The folders whose roles/ is searched for a name, before the built-in roles. Either may be NULL. */
struct role_search {
	const char *manifest;
	const char *config;
};

/* `role` is a name, or a path: it holds a slash, or ends in .md, .yaml or .yml. */
MUST_USE bool role_load(struct policy *policy, const struct role_search *search, const char *role, struct error *err);
/* Lists a path that no sandbox may change. It goes in as named too, or a link on that way could be replaced. */
void role_note_path(struct policy *policy, const char *resolved, const char *named);
/* As role_load, for the content of a file named `source`. */
MUST_USE bool role_load_text(struct policy *policy, const struct role_search *search, const char *source,
			     struct span text, struct error *err);
