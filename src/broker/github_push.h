/* The ref commands at the start of a push (gitprotocol-pack(5)), and the report that refuses them. */
#pragma once

#include "base/buf.h"
#include "policy/github.h"

enum {
	PUSH_COMMANDS_MAX = 20000,
	PUSH_BYTES_MAX = 4 * 1024 * 1024, /* before the pack */
};

enum push_state {
	PUSH_MALFORMED,
	PUSH_INCOMPLETE,
	PUSH_REFUSED,
	PUSH_ALLOWED,
};

/* Starts as { 0 }. */
struct push {
	size_t offset; /* of the first line not yet read */
	size_t commands;
	bool in_certificate;
	bool refused;
	bool wants_report;
	bool wants_sideband;
};

/* Reads on in `body`, which is all of it so far. *decision gets the first refusal. */
enum push_state push_read(struct push *push, const struct policy *policy, struct span body,
			  struct github_decision *decision);
/* Writes the reply to a push that push_read found refused or malformed. */
void push_report(const struct push *push, const struct policy *policy, struct span body, enum push_state state,
		 const struct github_decision *decision, struct buf *out);
