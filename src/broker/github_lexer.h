/* GraphQL's tokens (its specification, section 2.1), less the forms on whose extent servers disagree. */
#pragma once

#include "base/span.h"

enum token_kind {
	TOKEN_BAD,
	TOKEN_END,
	TOKEN_MARK, /* punctuation */
	TOKEN_NAME,
	TOKEN_NUMBER,
	TOKEN_STRING, /* with its quotes and escapes */
};

struct token {
	enum token_kind kind;
	struct span text;
};

/* Takes the next token from *rest. */
struct token graphql_next(struct span *rest);
