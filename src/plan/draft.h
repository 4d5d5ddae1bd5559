/* The plan while it is being built. Private to src/plan. */
#pragma once

#include "base/buf.h"
#include "plan/gitconfig.h"
#include "plan/mark.h"
#include "plan/plan.h"
#include "plan/route.h"

enum {
	GIT_TIMEOUT_MS = 10000,
};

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
	struct git_settings settings;
};

/* A file in a git directory that would redirect the host's git, if the command made it. */
struct redirect {
	const char *path;
	bool foreign; /* git itself never makes it here */
};

/* A guarded git directory, in which git-lfs could not install its hook. */
struct lfs_gitdir {
	const char *path;
	bool has_lfs; /* it has been seen to use it */
};

/* A file that a git config leads to, or with a `pattern` the files in a folder. */
struct runnable {
	const char *path;
	const char *pattern;
};

/* One look at the work folder, which lists each folder once. Starts with a router alone. */
struct scan {
	struct router *router;
	struct table folders;
};

struct draft {
	struct arena *arena;
	struct router router; /* its first failure is what plan_finish returns */
	const char *home;     /* the real one, resolved */
	const struct policy *policy;
	const char *home_name; /* of the private home; NULL for a temporary one */
	struct repo repo;
	struct strings forbidden; /* what no rule may show */
	struct strings unwanted;  /* what the role hides */
	LIST(struct rule) rules;
	struct table decided;        /* path to mount, once settled */
	struct strings git_settings; /* the parts of git's settings file inside */
	struct strings branches;     /* that those give something to pull */
	struct span git_settings_text;
	LIST(struct lfs_gitdir) lfs_gitdirs;
	LIST(struct redirect) redirects;
	LIST(struct runnable) runnable;
	struct strings runnable_found;
	LIST(struct mark) marks;       /* for the guard to set */
	LIST(struct mark) spent_marks; /* and to take away */
};

/* rules.c */
void rule_add(struct plan *plan, enum rank rank, struct mount mount);
/* Narrows what other rules show of the host's `mount.path`. MOUNT_WRITE pins a folder. */
void rule_cover(struct plan *plan, enum rank rank, struct mount mount);
/* Covers where a route ends, and pins its links. */
void rule_cover_route(struct plan *plan, enum rank rank, enum mount_kind kind, const struct route *route,
		      struct origin origin);
void rule_pin_links(struct plan *plan, enum rank rank, const struct route *route, struct origin origin);
void rule_offer_links(struct plan *plan, const struct route *route, struct origin origin);
/* The forbidden place that holds `path`, or NULL. */
const char *rule_forbids(const struct plan *plan, const char *path);
void rules_settle(struct plan *plan);
/* Adds a mount as it is, after those that are settled. */
void rules_append(struct plan *plan, struct mount mount);

/* system.c */
void system_add(struct plan *plan);
void system_set_variables(struct plan *plan);
/* Reads one of the system's own files, and covers one with other text. */
MUST_USE bool system_read(struct plan *plan, const char *path, struct buf *text);
void system_replace(struct plan *plan, const char *path, struct span text);

/* etc.c */
void etc_hide_private(struct plan *plan);

/* toolchain.c */
void toolchains_add(struct plan *plan, const char *command);

/* repo.c. With `writable`, the git directory joins caller->writable. */
void repo_find(struct plan *plan, bool writable);
/* Whether `path` lies in caller->writable. */
bool repo_is_writable(const struct plan *plan, const char *path);
/* Whether an entry in worktrees/ belongs to a work tree that only the host can have made. */
bool repo_is_worktree_elsewhere(struct plan *plan, struct router *afresh, const char *entry);
MUST_USE bool repo_read_config(struct plan *plan, const char *path, struct git_settings *out);
/* What follows `prefix` in a one-line file, or NULL. */
const char *repo_read_line(struct plan *plan, struct arena *arena, const char *path, struct span prefix);

/* gitguard.c. `kind` is how the work folder is shown. */
void git_guard_add(struct plan *plan, enum mount_kind kind);

/* gitsetup.c. Once the rules are settled. */
void git_setup_add(struct plan *plan);
/* Appends a setting as a config file has it. */
void git_setup_format(struct buf *out, const char *key, struct span value);
/* Rewrites the settings in the sandbox's run folder, if a change of branch or the use of LFS calls for it. */
void git_setup_follow(struct plan *plan, int run_folder);

/* gitlfs.c. Gives git the hook that LFS needs, wherever it lacks it. Returns whether that added settings. */
bool git_lfs_follow(struct plan *plan, int run_folder);

/* runnable.c */
/* Adds the files below `folder` that match. Each part of `pattern` may hold one "*". */
void scan_pattern(struct scan *scan, const char *folder, struct span pattern, struct strings *found);
struct strings scan_runnable(struct scan *scan, const struct plan *plan);

/* workfiles.c */
void workfiles_add(struct plan *plan);
/* Covers the file at `path` with its masked text, if it holds a secret. */
void workfiles_mask(struct plan *plan, const char *path, mask_function *mask);
/* Whether a settled mount covers a file that git inside should pass over. */
bool workfiles_is_covered(const struct mount *mount);
/* Once the rules are settled: adds a finding for each mask that holds. */
void workfiles_report(struct plan *plan);
