/* The sandbox's root: the plan's mounts with /dev and /proc, on nothing else. */
#pragma once

#include "sandbox/mounts.h"
#include "sandbox/sandbox.h"

/* In a new mount namespace, with a umask of 0: makes the root and its /proc, which need no plan. */
MUST_USE bool root_begin(struct mounts *mounts, struct error *err);
/*
 * Adds the rest, and leaves the host's root behind. `uid` is the user inside. `shared` gets /run/ambit and its
 * refusals.txt, both writable.
 */
MUST_USE bool root_finish(struct mounts *mounts, uid_t uid, const struct sandbox_contents *contents, int shared[2],
			  struct error *err);
/* In a running sandbox's mount namespace: applies one more rule, whose source is a path inside. */
MUST_USE bool root_cover(const struct mount *rule, struct error *err);
/* Whether `path` is one of the host's devices that every sandbox has. */
bool root_shows_device(const char *path);
