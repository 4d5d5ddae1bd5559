/* A run's event log (JSON Lines) and its exit summary. Only the supervisor writes it. */
#pragma once

#include "base/caller.h"

enum audit_kind {
	AUDIT_START,   /* subject: the command's name; detail: the role and the effective tiers */
	AUDIT_HOST,    /* subject: HOST[:PORT]; a verdict of the gate */
	AUDIT_REQUEST, /* subject: HOST[:PORT]; detail: "METHOD /path", with no query; a verdict of the broker */
	AUDIT_TRAFFIC, /* subject: HOST[:PORT]; bytes moved */
	AUDIT_FINDING, /* subject: the name of a variable or file that holds a secret */
	AUDIT_REVEAL,  /* subject: the name of a secret whose real value went in */
	AUDIT_FILE,    /* subject: a path that the host may run, which the command made or changed */
	AUDIT_ALLOW,   /* subject: what `ambit allow` added */
	AUDIT_FAULT,   /* subject: what failed, such as an upstream or the broker */
	AUDIT_EXIT,    /* status */
};

enum {
	AUDIT_KINDS = AUDIT_EXIT + 1,
	AUDIT_VERSION = 1,
};

/* The "event" of each kind in the log. */
extern const char *const audit_kind_names[AUDIT_KINDS];

/* The detail of a host that was refused when its name was looked up, so that no port is known. */
#define AUDIT_LOOKUP "lookup"

/* Any string may be NULL or come from the sandbox. None may hold a query, a body or a secret of ambit's. */
struct audit_event {
	enum audit_kind kind;
	bool refused;
	bool quiet; /* logged, but left out of the summary */
	const char *subject;
	const char *detail;
	const char *credential; /* its name */
	const char *reason;
	const char *fix;
	uint64_t count; /* how many times it happened; 0 means 1 */
	uint64_t sent;
	uint64_t received;
	int status;
};

struct audit;

/* Starts a run's log, at `path` or (NULL) in the state, and notes it as the last one of the folder `work`. */
MUST_USE bool audit_open(const struct caller *caller, const char *path, const char *work, struct audit **out,
			 struct error *err);
/* One that keeps no file. */
struct audit *audit_new(void);
/* From now on, also says each verdict and fault on stderr. */
void audit_echo(struct audit *audit);
/* Where the run's control socket belongs: a path that fits sun_path, and holds until audit_close. */
const char *audit_control_path(const struct audit *audit);
/* From now on, keeps the recent refusals in this file, for the sandbox to read. Takes `fd`. */
void audit_share_refusals(struct audit *audit, int fd);
/* From now on, stars out a value that the command knows. Borrows it. */
void audit_conceal(struct audit *audit, struct span value);
/* False if the log cannot be written; what the event would have allowed must then not happen. */
bool audit_record(struct audit *audit, const struct audit_event *event);
/* Writes what is pending and the exit event, says the summary unless `quiet`, and frees. Accepts NULL. */
void audit_close(struct audit *audit, int status, bool quiet);
