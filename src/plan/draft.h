/* The plan while it is being built. Private to src/plan. */
#pragma once

#include "base/buf.h"
#include "plan/plan.h"
#include "plan/route.h"

/* Of the rules for one path, a later rank overrides an earlier one. */
enum rank {
	RANK_BASE,  /* the system, the home, the work folder, and what other parts add */
	RANK_OFFER, /* fills an empty place, and overrides nothing */
	RANK_GUARD, /* a cover that ambit chose; a role that names the path lifts it */
	RANK_MASK,  /* the same, for a secret */
	RANK_ROLE,
	RANK_FIXED, /* a cover that nothing lifts */
};

struct rule {
	struct mount mount;
	enum rank rank;
	bool cover; /* only narrows: void where no other rule shows `mount.source` at this path */
	size_t order;
};

struct repo {
	const char *top;    /* of the work tree; NULL if there is no repository to show */
	const char *gitdir; /* NULL if `.git` points to a folder that is not this tree's */
	const char *common; /* differs from `gitdir` in a linked worktree */
};

/* A file in a git directory that would redirect the host's git, if the command made it. */
struct redirect {
	const char *path;
	bool foreign; /* git itself never makes it here */
};

struct draft {
	struct arena *arena;
	struct router router;
	const char *home; /* the real one, resolved */
	const char *role;
	const char *home_name; /* of the private home; NULL for a temporary one */
	struct repo repo;
	struct strings forbidden; /* what no rule may show */
	LIST(struct rule) rules;
	struct table decided; /* path to mount, once settled */
	struct strings git_settings;
	LIST(struct redirect) redirects;
	struct strings runnable; /* patterns of the files that the host may run */
	struct strings masked;   /* untracked files that hold a secret */
	bool failed;             /* `error` holds the first failure, for plan_finish to return */
	struct error error;
};

/* rules.c */
void rule_add(struct plan *plan, enum rank rank, struct mount mount);
/* Narrows what other rules show of the host's `mount.path`. MOUNT_WRITE pins a folder. */
void rule_cover(struct plan *plan, enum rank rank, struct mount mount);
/* Covers where a route ends, and pins its links. */
void rule_cover_route(struct plan *plan, enum rank rank, enum mount_kind kind, const struct route *route,
		      struct origin origin);
void rule_offer_links(struct plan *plan, const struct route *route, struct origin origin);
/* The forbidden place that holds `path`, or NULL. */
const char *rule_forbids(const struct plan *plan, const char *path);
void rules_settle(struct plan *plan);
/* Keeps the first failure. */
void draft_fail(struct plan *plan, const struct error *err);

/* system.c */
void system_add(struct plan *plan);
void system_set_variables(struct plan *plan);
/* Reads one of the system's own files, and covers one with other text. */
MUST_USE bool system_read(const char *path, struct buf *text);
void system_replace(struct plan *plan, const char *path, struct span text);

/* toolchain.c */
void toolchains_add(struct plan *plan, const char *command);

/* repo.c */
void repo_find(struct plan *plan);
void repo_add(struct plan *plan, enum mount_kind kind);

/* gitsetup.c */
void git_setup_add(struct plan *plan);

/* workfiles.c */
void workfiles_add(struct plan *plan);
