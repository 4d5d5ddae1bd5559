/*
 * libambit builds a child's environment from empty, so that the child gets none of its parent's secrets.
 * It never reads or changes the process's own environment, never prints or exits, and is thread-safe.
 * See libambit(3).
 */
#ifndef AMBIT_H
#define AMBIT_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __GNUC__
#define AMBIT_PUBLIC __attribute__((visibility("default"), warn_unused_result))
#define AMBIT_PUBLIC_VOID __attribute__((visibility("default")))
#else
#define AMBIT_PUBLIC
#define AMBIT_PUBLIC_VOID
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Each list ends with NULL, and may itself be NULL. Of the lists that give a variable, the lowest here wins. */
struct ambit_request {
	const char *const *source;  /* NAME=VALUE: the parent's environment */
	const char *const *secrets; /* NAME: in `source`, a secret whatever it looks like */
	const char *const *values;  /* more secrets, such as those from a keychain, of which no copy may pass */
	const char *const *trusted; /* NAME=VALUE: the launcher's own settings, which are not checked */
	const char *const *pass;    /* NAME passes a variable and NAME=VALUE sets one; neither may hold a secret */
	const char *const *reveal;  /* the same two forms, for secrets that the child must have */
	bool sandboxed;             /* the child has its own network and files: no proxy, CA or scratch folder passes */
};

/* The rule that speaks for a variable. */
enum ambit_rule {
	AMBIT_UNLISTED,  /* none */
	AMBIT_MALFORMED, /* none: the entry has no "=", or a secret for a name. Its name is given as "" */
	AMBIT_REPEATED,  /* none: an earlier entry has this name */
	AMBIT_LISTED,    /* the reviewed list */
	AMBIT_TRUSTED,
	AMBIT_ASKED, /* `pass` */
	AMBIT_REVEALED,
};

/* Never holds a value. */
struct ambit_variable {
	const char *name;
	const char *reason; /* in words */
	enum ambit_rule rule;
	bool passed;
	bool secret; /* withheld as a secret */
};

struct ambit_result {
	char **envp; /* for execve or posix_spawn; NULL unless ambit_build gave AMBIT_OK */
	const struct ambit_variable *variables;
	size_t variable_count;
	const struct ambit_variable *const *findings; /* those of `variables` that are secret */
	size_t finding_count;
};

enum ambit_status {
	AMBIT_OK,
	AMBIT_SECRET,  /* a variable that was asked for holds a secret; see the findings */
	AMBIT_INVALID, /* an entry of `trusted`, `pass` or `reveal` has no name, or one of `trusted` no value */
	AMBIT_NO_MEMORY,
};

/* *result is set for AMBIT_OK and AMBIT_SECRET, and is NULL otherwise. It borrows nothing from `request`. */
AMBIT_PUBLIC enum ambit_status ambit_build(const struct ambit_request *request, struct ambit_result **result);
/* Looks for leaks in a finished environment: any secret that `request` does not reveal gives AMBIT_SECRET. */
AMBIT_PUBLIC enum ambit_status ambit_check(const struct ambit_request *request, const char *const *envp,
					   struct ambit_result **result);
/* Wipes the values. Accepts NULL. */
AMBIT_PUBLIC_VOID void ambit_free(struct ambit_result *result);

#ifdef __cplusplus
}
#endif

#endif
