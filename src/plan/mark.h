/* What one run must tell later ones about a path: an empty file in the state, named by a hash. */
#pragma once

#include "plan/route.h"

enum mark_kind {
	MARK_GITDIR, /* a work tree and its git directory were seen to belong together, before a sandbox could lie */
	MARK_MASKED, /* a file with a secret was untracked */
	MARK_ABSENT, /* a file that would redirect git was missing when a run began that has not ended */
	MARK_REMOTE, /* a repository had this remote by the user's own doing */
	MARK_OPEN, /* its time is when a sandbox could last write the path; the far future, until that run has ended */
};

struct mark {
	enum mark_kind kind;
	const char *subject;
};

bool mark_exists(struct router *router, struct mark mark);
/* Sets the mark, and holds it for as long as *held is open. The caller closes that, on failure too. */
MUST_USE bool mark_set(const struct caller *caller, struct mark mark, int *held, struct error *err);
/* Whether the file at `path` has changed since any sandbox could write it. */
bool mark_is_fresh(struct router *router, const char *path);
void mark_remove(const struct caller *caller, struct mark mark);
/* Unless another run holds it too: takes the mark away, or gives a MARK_OPEN its time. */
void mark_release(const struct caller *caller, struct mark mark, int held);
