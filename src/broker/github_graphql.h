/* Holds every operation of a GraphQL document to the role, and finds the nodes that its mutations would change. */
#pragma once

#include "broker/github_nodes.h"

#include <jansson.h>

enum {
	GRAPHQL_DEPTH_MAX = 64,
	GRAPHQL_DEFINITION_STEPS = 100, /* an operation, fragment or variable takes memory, so it counts for more */
	GRAPHQL_STEPS_MAX = 500000,     /* tokens and values, with fragments and variables counted at each use */
};

/* `variables` is an object or NULL. Adds to *targets unless the role may write anywhere. */
MUST_USE bool graphql_check(const struct policy *policy, struct span document, json_t *variables,
			    struct targets *targets, struct github_decision *decision);
