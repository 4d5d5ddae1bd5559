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
	const char *bundle;                /* the bundle that it came through, without the @, or NULL */
	bool port_implied;                 /* no port was written */
	const struct host_rule *same_name; /* an earlier rule for this name on another port */
};

struct bundle {
	const char *name; /* without the @ */
	struct origin origin;
	bool filled; /* it has a host */
};

/* Each rule once, in the order given. */
struct host_rules {
	struct host_rule *items;
	size_t count;
	struct table index;
	LIST(struct bundle) bundles; /* those that were named */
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
	struct origin origin;
};

enum key_id {
#define KEY(id, ...) KEY_##id,
#include "policy/keys.def"
#undef KEY
	KEY_COUNT,
};

struct policy {
	struct arena *arena;
	const char *role;          /* as the user named it, or NULL */
	struct strings role_paths; /* the manifest and role files: resolved, then as named */
	struct strings warnings;   /* "file:line: problem; fix" */
	/* What last set each key. `source` is NULL for a default. */
	struct origin origins[KEY_COUNT];

	enum net_tier net;
	bool offline;
	struct host_rules allow; /* tiers and bundles expanded */
	struct host_rules deny;
	struct host_rules quiet; /* hosts whose refusal is no news */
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
	const char *agent;  /* "claude", "codex", "gemini" or "none"; NULL to go by the command's name */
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
	bool quiet;                   /* a refusal to leave out of the summary */
};

/* Sets the defaults. Then come the role (policy/role.h), the flags (policy/keys.h) and policy_finish. */
void policy_init(struct policy *policy, struct arena *arena);
/* Adds the hosts of the network tier, and warns of keys that do not fit together. */
MUST_USE bool policy_finish(struct policy *policy, struct error *err);
/*
 * Merges a fragment under data/, such as "agents/codex.yaml", at any time. Its lists are added; a single value counts
 * only where the user set none. It may also list hosts under `quiet`. Other keys are ignored.
 */
MUST_USE bool policy_merge_data(struct policy *policy, const char *file, struct origin origin, struct error *err);
void policy_warn(struct policy *policy, struct origin origin, const char *format, ...) PRINTF(3, 4);
/* "file:line", the flag, or "default". */
const char *origin_format(struct arena *arena, struct origin origin);

const char *net_tier_name(enum net_tier tier);
const char *creds_tier_name(enum creds_tier tier);
const char *profile_name(enum profile profile);

enum {
	HOST_NAME_SIZE = 256,
	HOST_TEXT_SIZE = HOST_NAME_SIZE + 16,
	HTTPS_PORT = 443,
	POLICY_LIST_MAX = 65536, /* entries under one key */
	POLICY_PUBLISH_MAX = 256,
	POLICY_SECRETS_MAX = 1024,
};

/* Plain decimal from 1 to 65535. */
MUST_USE bool port_parse(struct span text, uint16_t *port);
/* Checks a name or IP literal and writes the form that rules and logs use. */
MUST_USE bool host_normalize(struct span text, char name[HOST_NAME_SIZE]);
/* Parses HOST[:PORT] or [V6][:PORT], with no wildcard. *port is left alone if there is none. */
MUST_USE bool host_port_parse(struct span text, char name[HOST_NAME_SIZE], uint16_t *port);
/* HOST_EXACT, HOST_ADDRESS or HOST_LOOPBACK (localhost, 127.0.0.1 and ::1), for a normalized name. */
enum host_kind host_kind_of(const char *name);
/* The reverse of host_port_parse, which leaves out port 443. Returns `text`. */
const char *host_port_format(const char *name, uint16_t port, char text[HOST_TEXT_SIZE]);
/* A rule as a role would have it. Returns `text`. */
const char *host_rule_format(const struct host_rule *rule, char text[HOST_TEXT_SIZE]);
/* Adds one entry, in the syntax of `allow`, to one of the policy's three sets. */
MUST_USE bool host_rules_add(struct policy *policy, struct host_rules *rules, struct span entry, struct origin origin,
			     struct error *err);
/* The most specific rule that covers a normalized name and port, or NULL. */
const struct host_rule *host_rules_find(const struct host_rules *rules, const char *name, uint16_t port);

/* Whether `allow` or `deny` names a bundle, such as "npm", directly or through the tier. */
bool policy_names_bundle(const struct policy *policy, const char *bundle);
/* Gives a bundle one more HOST[:PORT], in whichever of `allow` and `deny` name it. */
MUST_USE bool policy_fill_bundle(struct policy *policy, const char *bundle, const char *host, struct error *err);

/* Adds one `allow` entry, at any time. */
MUST_USE bool policy_allow(struct policy *policy, const char *entry, struct origin origin, struct error *err);
/* `name` is normalized. */
void policy_decide_host(const struct policy *policy, const char *name, uint16_t port, struct host_decision *decision);
/* Whether one of the allow rules has any effect, given `deny`, `offline` and the address rules. */
bool policy_rule_holds(const struct policy *policy, const struct host_rule *rule);
/* A name that the rule covers. For a wildcard, no narrower rule covers it. Returns `text` or the rule's name. */
const char *host_rule_sample(const struct host_rule *rule, char text[HOST_TEXT_SIZE]);
/* An allow rule for `name` on some port that is not denied, or NULL. */
const struct host_rule *policy_find_port(const struct policy *policy, const char *name);
/* The verdict on an allowed port of `name` if it has one, else on port 443. For DNS, which knows no port. */
void policy_decide_name(const struct policy *policy, const char *name, struct host_decision *decision);
/* Whether `deny` lists this address and its port as an IP literal: no name may then lead there. */
bool policy_denies_address(const struct policy *policy, const struct sockaddr *address);
/* Whether a name that a rule of this kind allowed may lead to `address`. NULL if so, else the reason. */
const char *policy_refuse_address(enum host_kind kind, const struct sockaddr *address);
