/* The format of one stored secret. Pure. */
#pragma once

#include "base/buf.h"

enum {
	RECORD_NAME_MAX = 128,
	RECORD_MAX = 64 * 1024,
};

enum backend {
	BACKEND_FILE,     /* the body is the value */
	BACKEND_KEYCHAIN, /* the body identifies an item of the Secret Service */
	BACKEND_COMMAND,  /* the body is a shell command that prints the value */
};

/* Borrows all its text. */
struct record {
	enum backend backend;
	struct span id;     /* stays when the value is replaced, and never returns once the name is removed */
	struct span host;   /* may be empty */
	struct span header; /* the header that a migrated file sent it in; may be empty */
	struct span date;
	struct span body;
};

const char *backend_name(enum backend backend);
MUST_USE bool backend_parse(struct span name, enum backend *out);

/* A secret's name is that of a variable, and so is safe as a file's name too. */
bool record_name_is_valid(struct span name);
/* Refuses what no variable could hold. */
MUST_USE bool record_check_value(struct span value, struct error *err);
/* `text` without one trailing LF or CRLF. */
struct span record_drop_newline(struct span text);

MUST_USE bool record_parse(struct span text, struct record *out, struct error *err);
void record_write(const struct record *record, struct buf *out);
