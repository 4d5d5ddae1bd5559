/* What the sandbox's file system and extra variables will be. Building a plan changes nothing on the host. */
#pragma once

#include "audit/audit.h"
#include "base/buf.h"
#include "policy/policy.h"

#include <sys/types.h>

/* Holds the role card, the recent refusals and the CA. Read-only inside. */
#define PLAN_RUN_FOLDER "/run/ambit"

enum mount_kind {
	MOUNT_HIDE,    /* an empty, read-only file or folder in place of what is there */
	MOUNT_READ,    /* the host's `source`, read-only with all below it */
	MOUNT_WRITE,   /* the host's `source` */
	MOUNT_HOME,    /* the same, but mount points may be made in it, and what is in their way is renamed aside */
	MOUNT_SCRATCH, /* a private, empty, writable folder */
	MOUNT_TEXT,    /* a read-only file that holds `text`; it may cover a link */
	MOUNT_LINK,    /* a link to `source`; only where mount points may be made */
};

/* Fills `out` with `text` less its secrets, and returns whether there were any. */
typedef bool mask_function(struct span text, struct buf *out);

/*
 * `path` and a host `source` are absolute and hold no link: the sandbox opens both by descriptor, following none.
 * Below MOUNT_READ and MOUNT_WRITE nothing is created, so `path` must exist there.
 */
struct mount {
	enum mount_kind kind;
	const char *path;
	const char *source;
	struct span text;
	bool optional; /* left out if `source` or `path` is missing; else that stops the launch */
	struct origin origin;
	const char *covered; /* the host path that it lies on, if it narrows another mount; else NULL */
	bool pin;            /* grants nothing: it only keeps a folder or link from being replaced */
	mask_function *mask; /* what to check the file with, should the host replace it */
};

struct plan {
	struct caller *caller;
	const char *work; /* resolved */
	const char *cwd;  /* where the command starts */
	uid_t uid;        /* who the command is, inside */
	gid_t gid;
	/* After plan_finish: in the order to mount them. The sandbox adds /dev and /proc itself. */
	LIST(struct mount) mounts;
	struct strings variables;    /* NAME=VALUE that ambit sets inside; the role's `env` overrides them */
	struct strings github_repos; /* owner/name of the work tree's GitHub remotes */
	LIST(struct audit_event) findings;
	struct draft *draft; /* private */
};

/* First: finds the work folder (NULL: the current one) and its repository, and fills caller->writable. */
MUST_USE bool plan_begin(struct plan *plan, struct caller *caller, const struct policy *policy, const char *work,
			 struct error *err);

/* Between plan_begin and plan_finish, other parts add what they need. Strings are borrowed. */
void plan_add(struct plan *plan, struct mount mount);
/* Shows a host path read-only, with the links that lead to it, if it exists and no sandbox can have planted it. */
void plan_show(struct plan *plan, const char *path, struct origin origin);
void plan_set(struct plan *plan, const char *name, const char *value);
/* A git setting inside, such as "credential.https://github.com.helper". */
void plan_git_config(struct plan *plan, const char *key, const char *value);
/* Keeps the command from changing a host path that some rule may show, as for the role file and the log. */
void plan_protect(struct plan *plan, const char *path, struct origin origin);

/* Once the profile is final. Root with no capability could not make the user namespaces that `nested` is for. */
void plan_choose_user(struct plan *plan, enum profile profile);

/* Last: adds the system, home, toolchains, work folder and the role's paths. `command` (argv[0]) may be NULL. */
MUST_USE bool plan_finish(struct plan *plan, const struct policy *policy, const char *command, struct error *err);

/* The rule that decides a path inside, or NULL if none shows it. */
const struct mount *plan_decide(const struct plan *plan, const char *path);
