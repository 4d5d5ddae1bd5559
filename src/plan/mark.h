/* What one run must tell later ones about a path: an empty file in the state, named by a hash. */
#pragma once

#include "base/caller.h"

enum mark_kind {
	MARK_GITDIR, /* a work tree and its git directory were seen to belong together, before a sandbox could lie */
	MARK_MASKED, /* a file with a secret was untracked */
	MARK_ABSENT, /* a file that would redirect git was missing when a run began that has not ended */
};

struct mark {
	enum mark_kind kind;
	const char *subject;
};

bool mark_exists(const struct caller *caller, struct mark mark);
/* Sets the mark, and holds it for as long as *held is open. The caller closes that, on failure too. */
MUST_USE bool mark_set(const struct caller *caller, struct mark mark, int *held, struct error *err);
/* Takes the mark away, unless another run holds it too. */
void mark_release(const struct caller *caller, struct mark mark, int held);
