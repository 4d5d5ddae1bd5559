/* The command line of every command, from tables. */
#pragma once

#include "base/caller.h"
#include "policy/keys.h"
#include "policy/role.h"

/* A command's own flag. Exactly one of the three pointers is set. A table ends with { 0 }. */
struct flag {
	const char *name; /* without the dashes */
	bool *set;
	const char **value;
	struct strings *values;
};

/* Which policy flags a command takes; any other is refused. */
enum policy_flags {
	POLICY_FLAGS_NONE,
	POLICY_FLAGS_ENV,   /* --env and --reveal; no role */
	POLICY_FLAGS_HOSTS, /* --role, --manifest, --net, --allow, --deny, --offline; the tier defaults to $CB_NET */
	POLICY_FLAGS_ALL,
};

struct options {
	const char *command; /* "run", "secret set": for messages and --help */
	const struct flag *flags;
	enum policy_flags policy_flags;
	bool takes_command; /* flags end at the first other word; else they may stand anywhere */

	struct strings words; /* out: what is not a flag; `items` is never NULL, and ends with NULL */
	struct policy policy; /* out: the role merged with the flags, unless POLICY_FLAGS_NONE */
	int status;           /* out: what to exit with, when options_parse returns false */
};

/* Returns false once it has printed --help (status 0) or reported an error (EXIT_AMBIT). Says no warning itself. */
MUST_USE bool options_parse(struct options *options, struct caller *caller, const char *const *args);
/* Whether a command with these policy flags takes the flag of `key`. */
bool options_take_key(enum policy_flags flags, const struct key *key);
/* Where roles are looked up by name. `manifest` is the flag's value, or NULL. */
struct role_search options_role_search(const struct caller *caller, const char *manifest);

/* Prints the help of a command, or with NULL of ambit, to stdout. */
void help_print(const char *command);
/* Whether to colour what goes to `fd`: only on a terminal, and never under NO_COLOR. */
bool wants_colour(const struct caller *caller, int fd);
