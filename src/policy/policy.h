/* What a role and its flags declare, and the verdicts that follow. Decides, and never acts. */
#pragma once

#include "base/mem.h"
#include "base/table.h"

#include <sys/socket.h>

/* In each of these the zero value is the most closed one. */
enum net_tier {
	NET_NONE,
	NET_BOARD,
	NET_GIT,
	NET_OPEN,
};
enum creds_tier {
	CREDS_NONE,
	CREDS_BOARD,
	CREDS_GIT_WRITE,
};
enum access {
	ACCESS_HIDDEN,
	ACCESS_READ,
	ACCESS_WRITE,
};
enum profile {
	PROFILE_ANALYST,
	PROFILE_EXECUTOR,
	PROFILE_NESTED,
};

/* Where a grant comes from: a role file and line, or with line 0 a flag or a default ("--allow", "tier git"). */
struct origin {
	const char *source;
	uint32_t line;
};

struct entry {
	const char *text;
	struct origin origin;
};

struct entries {
	struct entry *items;
	size_t count;
};

enum host_kind {
	HOST_EXACT,
	HOST_SUFFIX,   /* *.name */
	HOST_ANY,      /* * */
	HOST_ADDRESS,  /* an IP literal */
	HOST_LOOPBACK, /* localhost:PORT, the host's own */
};

struct host_rule {
	enum host_kind kind;
	const char *name; /* lower case, no trailing dot, no "*.", no brackets */
	uint16_t port;
	struct origin origin;
};

/* One entry of `secrets`. */
struct grant {
	const char *name;
	const char *host; /* NULL until the store has told it */
	uint16_t port;
	const char *path;       /* a prefix, or NULL for any */
	const char *header;     /* or NULL for the usual credential headers */
	struct strings methods; /* upper case; empty for any */
	struct origin origin;
};

struct publication {
	uint16_t host_port;
	uint16_t port;
};

struct policy {
	struct arena *arena;
	const char *role;          /* as the user named it, or NULL */
	struct strings role_paths; /* the role files and manifest that were read, resolved */
	struct strings warnings;   /* "file:line: problem; fix" */

	enum net_tier net;
	bool offline;
	LIST(struct host_rule) allow; /* tiers and bundles expanded */
	LIST(struct host_rule) deny;
	LIST(struct publication) publish;

	enum creds_tier creds;
	struct entries repos;
	struct entries branches;
	bool merge;
	LIST(struct grant) secrets;

	struct entries env; /* NAME or NAME=VALUE */
	struct entries reveal;

	enum access fs_work;
	enum access fs_cbnet;
	struct entries read; /* as written: absolute, "~/...", or relative to the work folder */
	struct entries write;
	struct entries hide;
	const char *home; /* NULL, "temp" or a name */
	enum profile profile;
	const char *agent;  /* "claude", "codex", "gemini" or "none" */
	uint32_t timeout_s; /* 0 for none */
};

/* The zero value refuses. */
enum verdict {
	VERDICT_REFUSED,
	VERDICT_ALLOWED,
};

struct host_decision {
	enum verdict verdict;
	const struct host_rule *rule; /* the allow or deny rule that decided; NULL if none matched */
	char reason[384];             /* why, in words */
	char fix[384];                /* of a refusal: the flag or key that would allow it */
};

const char *net_tier_name(enum net_tier tier);
const char *creds_tier_name(enum creds_tier tier);

enum {
	HOST_NAME_SIZE = 256,
};

/* Checks a name or IP literal and writes the form that rules and logs use. */
MUST_USE bool host_normalize(struct span text, char name[HOST_NAME_SIZE]);
/* Parses HOST[:PORT] or [V6][:PORT], with no wildcard. *port is left alone if there is none. */
MUST_USE bool host_port_parse(struct span text, char name[HOST_NAME_SIZE], uint16_t *port);

/* Adds one `allow` entry, at any time. */
MUST_USE bool policy_allow(struct policy *policy, const char *entry, struct origin origin, struct error *err);
/* `name` is normalized. */
void policy_decide_host(const struct policy *policy, const char *name, uint16_t port, struct host_decision *decision);
/* Whether a name that a rule of this kind allowed may lead to `address`. NULL if so, else the reason. */
const char *policy_refuse_address(enum host_kind kind, const struct sockaddr *address);
