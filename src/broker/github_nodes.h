/* Where the nodes that a mutation names belong. Their IDs are opaque, so GitHub is asked, once for each. */
#pragma once

#include "base/buf.h"
#include "policy/github.h"

enum {
	NODE_ID_MAX = 200,
	NODE_TARGETS_MAX = 100, /* in one request; also the most that GitHub looks up at once */
	NODE_CACHE_MAX = 4096,
};

enum node_kind {
	NODE_IN_REPOSITORY,
	NODE_IN_PROJECT,
};

struct target {
	enum node_kind kind;
	const char *id;
	bool cleared;
};

/* Starts as { 0 }; ends with arena_free. */
struct targets {
	struct arena arena;
	LIST(struct target) list;
	enum node_kind asked; /* the last look-up was for the uncleared targets of this kind */
};

/* The IDs found to be within the role's repos. Starts as { 0 }; ends with arena_free. */
struct node_cache {
	struct arena arena;
	struct table cleared;
};

MUST_USE bool targets_add(struct targets *targets, enum node_kind kind, struct span id,
			  struct github_decision *decision);
/* Writes the body of the next look-up. False if every target is cleared. */
bool targets_ask(struct targets *targets, const struct node_cache *cache, struct buf *query);
/* Clears the targets that were asked about, or refuses. */
MUST_USE bool targets_hear(struct targets *targets, struct node_cache *cache, const struct policy *policy,
			   uint16_t status, struct span reply, struct github_decision *decision);
