/* Carries out mount rules by descriptor, so that no link can redirect one. */
#pragma once

#include "base/table.h"
#include "plan/plan.h"
#include "sandbox/landlock.h"

struct mounts {
	struct arena *arena;
	const struct landlock *landlock; /* is granted what is mounted writable */
	int stage;                       /* one tmpfs that holds every file and folder of ambit's own making */
	int root;                        /* what a rule's path is relative to */
	uint32_t made;                   /* how many things the stage holds */
	struct table places;             /* by path: how to make a mount point below it */
};

/* Mounts the stage, where it hides nothing that a rule could name. */
MUST_USE bool mounts_open_stage(struct mounts *mounts, struct error *err);
/* Makes `root` a new, empty, read-only folder. */
MUST_USE bool mounts_make_root(struct mounts *mounts, struct error *err);
MUST_USE bool mounts_apply(struct mounts *mounts, const struct mount *rule, struct error *err);
/* Mounts a new instance of a file system of the kernel's, with writable files. `option` is a KEY and VALUE, or NULL. */
MUST_USE bool mounts_add_instance(struct mounts *mounts, const char *type, const char *const option[2],
				  const char *path, struct error *err);
/* Mounts an empty, read-only folder, and returns a descriptor through which it can be filled. -1 sets errno. */
int mounts_add_folder(struct mounts *mounts, const char *path);
/* Returns the new file, open for writing. -1 sets errno. */
int mounts_make_file(int folder, const char *name, mode_t mode, struct span text);
