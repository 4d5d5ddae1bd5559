/* The sandbox's root: the plan's mounts with /dev and /proc, on nothing else. */
#pragma once

#include "sandbox/landlock.h"
#include "sandbox/sandbox.h"

/* In a new mount namespace: builds the root and leaves the host's behind. */
MUST_USE bool root_build(const struct plan *plan, const struct sandbox_contents *contents,
			 const struct landlock *landlock, int *refusals, struct error *err);
/* In a running sandbox's mount namespace: applies one more rule, whose source is a path inside. */
MUST_USE bool root_cover(const struct mount *rule, struct error *err);
/* Whether `path` is one of the host's devices that every sandbox has. */
bool root_shows_device(const char *path);
