/* Reads a log back, a line at a time. A line is one flat JSON object, so it needs no tree and no allocation. */
#pragma once

#include "audit/audit.h"

enum {
	LOG_LINE_MAX = 64 * 1024,
};

enum log_field {
	LOG_VERSION,
	LOG_TIME,
	LOG_RUN,
	LOG_EVENT,
	LOG_VERDICT,
	LOG_SUBJECT,
	LOG_DETAIL,
	LOG_CREDENTIAL,
	LOG_REASON,
	LOG_FIX,
	LOG_WORK,
	LOG_CWD,
	LOG_QUIET,
	LOG_REPEAT,
	LOG_SENT,
	LOG_RECEIVED,
	LOG_COUNT,
	LOG_STATUS,
	LOG_FIELDS,
};

struct log_line {
	struct span whole;
	struct span fields[LOG_FIELDS]; /* as written, without a string's quotes; empty if absent */
};

/* Fields that this version does not know are passed over. */
MUST_USE bool log_line_parse(struct span text, struct log_line *line);
bool log_line_is(const struct log_line *line, enum audit_kind kind);

struct log_reader {
	int fd;
	size_t start;
	size_t end;
	bool overlong;
	size_t damaged; /* how many lines were passed over */
	char bytes[LOG_LINE_MAX];
};

/* False at the end of what is there so far, with errno 0, or after an error. `line` holds until the next call. */
MUST_USE bool log_read(struct log_reader *reader, struct log_line *line);
/* Once no more will come: takes a last line that has no newline. */
MUST_USE bool log_read_last(struct log_reader *reader, struct log_line *line);
