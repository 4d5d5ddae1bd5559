/* Finds the secrets and placeholders in an MCP configuration, a .env file or a bare token file. Pure. */
#pragma once

#include "base/buf.h"
#include "base/mem.h"

enum {
	SCAN_FILE_MAX = 64 * 1024 * 1024,
	SCAN_SLOTS_MAX = 1000,
};

/* A place in a file that holds a secret or its placeholder. */
struct slot {
	struct span written; /* its bytes in the file */
	struct buf value;    /* what they stand for */
	uint32_t line;
	const char *name;       /* the name that the file suggests for it */
	const char *header;     /* the header that carries it, unless that is a bearer token's; or NULL */
	const char *host;       /* unchecked HOST[:PORT] from the server's URL or the token's provider, or NULL */
	const char *place;      /* its key and server in words, whatever its value and line */
	const char *obstacle;   /* why a placeholder would not work here, or NULL */
	struct span stands_for; /* of a placeholder, the secret's name; else empty */
	const struct server *server;
};

/* Starts as { 0 }. */
struct scan {
	struct arena arena;
	bool json;
	LIST(struct slot) slots; /* in the file's order */
};

/* `path` is absolute, and only suggests a format and a name. An error gives the line, and quotes nothing. */
MUST_USE bool scan_file(struct scan *scan, const char *path, struct span text, struct error *err);
void scan_free(struct scan *scan);
#define AUTO_SCAN __attribute__((cleanup(scan_free)))

/*
 * Appends the scanned `text` with values[i] in slot i, where that has a `ptr`, and every other byte as it was.
 * Fails unless the result reads back with just those values.
 */
MUST_USE bool scan_replace(const struct scan *scan, const char *path, struct span text, const struct span *values,
			   struct buf *out, struct error *err);
