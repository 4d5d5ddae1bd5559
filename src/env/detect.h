/* The one detector of secrets, and the placeholders that stand in for them. Plain C17; pure. */
#pragma once

#include "base/span.h"

/* Whether a name says, in whole words, that it holds a secret. */
bool detect_name(struct span name);

struct detection {
	struct span found; /* the secret part of the text: the token, or a URL's password */
	const char *what;  /* such as "a GitHub token" */
	const char *host;  /* its provider's API host, or NULL */
};

/* Finds the first secret of a known shape, in linear time. A placeholder is none. `out` may be NULL. */
bool detect_value(struct span text, struct detection *out);
/* Whether a value is no secret under any name: empty, a switch such as "true", or a placeholder. */
bool detect_harmless(struct span value);

enum {
	PLACEHOLDER_SIZE = 256,
};

/* The stable, plainly fake stand-in for the secret `name`. Of `value` it keeps only a known provider's prefix. */
void placeholder_make(struct span name, struct span value, char placeholder[PLACEHOLDER_SIZE]);
/* The secret's name, if all of `text` is a placeholder, whatever its prefix; else an empty span. */
struct span placeholder_name(struct span text);
