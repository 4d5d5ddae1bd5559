#include "audit/audit.h"

#include "audit/conceal.h"
#include "audit/runs.h"
#include "audit/summary.h"
#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

enum {
	TEXT_MAX = 512,
	/* Each kind, refused or not, has its own allowance of first lines, so a flood of one hides no other. */
	DETAILED_BYTES = 1024 * 1024,
	COARSE_BYTES = DETAILED_BYTES + 256 * 1024,
	/* Repeats are written this often, until the log has this size; from then on, only at the end. */
	REPEAT_MS = 60 * 1000,
	REPEAT_BYTES = 8 * 1024 * 1024,
	PRUNE_ONE_IN = 64,
};

const char *const audit_kind_names[AUDIT_KINDS] = { "start",  "host", "request", "traffic", "finding",
						    "reveal", "file", "allow",   "fault",   "exit" };

struct audit {
	struct arena arena;
	const char *id;
	const char *work;
	const char *cwd; /* NULL if it cannot be told */
	const char *control_path;
	int folder;
	int log;
	int refusals;
	bool echo;
	bool torn; /* the last write failed, perhaps within a line */
	size_t size;
	size_t spent[AUDIT_KINDS][2];
	struct concealed concealed;
	struct table index;
	struct tally *first;
	struct tally **last;
	struct buf text;
	struct buf recent;
};

struct moment {
	uint32_t year, month, day, hour, minute, second, microsecond;
};

/* In UTC. gmtime_r would read the time zone's file on every launch. */
static struct moment moment_now(void)
{
	struct timespec now = { 0 };
	clock_gettime(CLOCK_REALTIME, &now);
	const uint32_t second = (uint32_t)(now.tv_sec % 86400);
	struct moment at = { .year = 1970,
			     .month = 1,
			     .day = (uint32_t)(now.tv_sec / 86400) + 1,
			     .hour = second / 3600,
			     .minute = second / 60 % 60,
			     .second = second % 60,
			     .microsecond = (uint32_t)(now.tv_nsec / 1000) };
	for (;;) {
		static const uint8_t days[] = { 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 };
		const bool leap = at.year % 4 == 0 && (at.year % 100 != 0 || at.year % 400 == 0);
		const uint32_t length = days[at.month - 1] + (leap && at.month == 2 ? 1U : 0U);
		if (at.day <= length)
			return at;
		at.day -= length;
		at.year += at.month / 12;
		at.month = at.month % 12 + 1;
	}
}

struct audit *audit_new(void)
{
	struct audit *const audit = mem_alloc(sizeof(*audit));
	*audit = (struct audit){ .id = "", .folder = -1, .log = -1, .refusals = -1, .last = &audit->first };
	return audit;
}

static void audit_free(struct audit *audit)
{
	fd_close(&audit->folder);
	fd_close(&audit->log);
	fd_close(&audit->refusals);
	buf_free(&audit->text);
	buf_free(&audit->recent);
	arena_free(&audit->arena);
	free(audit);
}

/* Below a folder that a sandbox could write, a link may have been planted to aim the log at another file. */
static bool open_named(struct audit *audit, const struct caller *caller, const char *path, struct error *err)
{
	const int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
	const char *trusted = path;
	while (trusted[1] && !caller_trusts(caller, trusted))
		trusted = path_parent(&audit->arena, trusted);
	if (trusted == path) {
		audit->log = open(path, flags, 0600);
	} else {
		AUTO_FD int above = open(trusted, O_PATH | O_DIRECTORY | O_CLOEXEC);
		const char *const rest = path + strlen(trusted);
		audit->log = above < 0 ? -1 : file_open_nolinks(above, rest + strspn(rest, "/"), flags);
	}
	return audit->log >= 0 ||
	       fail_errno(err, "give --audit a file that you can write, behind no link that a sandbox could have made",
			  "cannot open the audit log %s", path);
}

/* Two runs may start in the same microsecond; the name decides which one tries again. */
static bool claim_id(struct audit *audit, const char *path)
{
	const struct moment at = moment_now();
	audit->id = arena_printf(&audit->arena, "%04u%02u%02u-%02u%02u%02u-%05x", at.year, at.month, at.day, at.hour,
				 at.minute, at.second, at.microsecond);
	const char *const stem = runs_stem(&audit->arena, audit->id, audit->work);
	const char *const name = arena_printf(&audit->arena, "%s" RUNS_LOG, stem);
	audit->control_path =
		runs_short_path(&audit->arena, audit->folder, arena_printf(&audit->arena, "%s" RUNS_CONTROL, stem));
	if (path)
		return symlinkat(path, audit->folder, name) == 0;
	audit->log = openat(audit->folder, name, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
	return audit->log >= 0;
}

static bool open_log(struct audit *audit, const struct caller *caller, const char *path, struct error *err)
{
	if (path && path[0] != '/') {
		if (!audit->cwd)
			return fail_errno(err, "give --audit an absolute path", "cannot tell the current folder");
		path = arena_printf(&audit->arena, "%s/%s", audit->cwd, path);
	}
	if (!caller_open_state(caller, RUNS_FOLDER, &audit->folder, err) ||
	    (path && !open_named(audit, caller, path, err)))
		return false;
	for (uint32_t tries = 1; !claim_id(audit, path); tries++)
		if (errno != EEXIST || tries == 100)
			return fail_errno(err, "make room there, or set XDG_STATE_HOME",
					  "cannot start an audit log in %s", caller->state);
	/* The lock only tells readers that the run is live, so a file that takes none will do. */
	flock(audit->log, LOCK_SH | LOCK_NB);
	return true;
}

bool audit_open(const struct caller *caller, const char *path, const char *work, struct audit **out, struct error *err)
{
	struct audit *const audit = audit_new();
	audit->work = arena_copy(&audit->arena, span_of(work));
	audit->cwd = path_resolve(&audit->arena, ".");
	if (!open_log(audit, caller, path, err)) {
		audit_free(audit);
		return false;
	}
	*out = audit;
	return true;
}

void audit_echo(struct audit *audit)
{
	audit->echo = true;
}

const char *audit_control_path(const struct audit *audit)
{
	return audit->control_path;
}

void audit_share_refusals(struct audit *audit, int fd)
{
	audit->refusals = fd;
}

void audit_conceal(struct audit *audit, struct span value)
{
	conceal_add(&audit->arena, &audit->concealed, value);
}

static struct span clipped(const char *text)
{
	return text ? span_make(text, strnlen(text, TEXT_MAX)) : SPAN("");
}

static void put_text(struct buf *line, const char *key, const char *text)
{
	if (!text || !text[0])
		return;
	buf_printf(line, ",\"%s\":", key);
	buf_add_json(line, clipped(text));
}

static void format_line(const struct audit *audit, const struct audit_event *event, bool repeat, struct buf *line)
{
	const struct moment at = moment_now();
	buf_printf(line, "{\"v\":%d,\"time\":\"%04u-%02u-%02uT%02u:%02u:%02u.%03uZ\"", AUDIT_VERSION, at.year, at.month,
		   at.day, at.hour, at.minute, at.second, at.microsecond / 1000);
	put_text(line, "run", audit->id);
	put_text(line, "event", audit_kind_names[event->kind]);
	if (event->refused || event->kind == AUDIT_HOST || event->kind == AUDIT_REQUEST)
		put_text(line, "verdict", event->refused ? "refused" : "allowed");
	put_text(line, "subject", event->subject);
	put_text(line, "detail", event->detail);
	put_text(line, "credential", event->credential);
	put_text(line, "reason", event->reason);
	put_text(line, "fix", event->fix);
	if (event->kind == AUDIT_START) {
		put_text(line, "work", audit->work);
		put_text(line, "cwd", span_equal(span_of(audit->cwd), span_of(audit->work)) ? NULL : audit->cwd);
	}
	if (event->quiet && event->refused)
		buf_add(line, SPAN(",\"quiet\":true"));
	if (repeat)
		buf_add(line, SPAN(",\"repeat\":true"));
	if (event->kind == AUDIT_TRAFFIC || event->sent > 0 || event->received > 0)
		buf_printf(line, ",\"sent\":%" PRIu64 ",\"received\":%" PRIu64, event->sent, event->received);
	if (event->kind == AUDIT_EXIT)
		buf_printf(line, ",\"status\":%d}\n", event->status);
	else
		buf_printf(line, ",\"count\":%" PRIu64 "}\n", event->count);
}

static bool write_line(struct audit *audit, const struct audit_event *event, bool repeat)
{
	buf_resize(&audit->text, 0);
	buf_add(&audit->text, audit->torn ? SPAN("\n") : SPAN(""));
	format_line(audit, event, repeat, &audit->text);
	const bool written = audit->log < 0 || fd_write(audit->log, buf_span(&audit->text));
	if (!written && !audit->torn)
		say("cannot write the audit log: %s; what it cannot record is refused", strerror(errno));
	audit->torn = !written;
	audit->size += written ? audit->text.len : 0;
	return written;
}

static bool write_tally(struct audit *audit, struct tally *tally)
{
	if (!write_line(audit, &tally->event, tally->written_ms > 0))
		return false;
	tally->event.count = tally->event.sent = tally->event.received = 0;
	tally->written_ms = clock_ms() | 1;
	return true;
}

static struct span key_of(const struct audit_event *event, struct buf *key)
{
	const char *const texts[] = { event->subject, event->detail, event->credential, event->reason, event->fix };
	buf_resize(key, 0);
	buf_add_char(key, (char)(2 * event->kind + event->refused));
	for (size_t i = 0; i < COUNT(texts); i++) {
		buf_add(key, clipped(texts[i]));
		buf_add_char(key, '\0');
	}
	return buf_span(key);
}

/* A command may put a secret that it was shown, or found, in a path or a name. It does not choose a credential's. */
static void conceal(const struct audit *audit, struct arena *arena, struct audit_event *event)
{
	const char **const texts[] = { &event->subject, &event->detail, &event->reason, &event->fix };
	for (size_t i = 0; i < COUNT(texts); i++)
		*texts[i] = conceal_text(arena, &audit->concealed, *texts[i], clipped(*texts[i]).len == TEXT_MAX);
}

static struct tally *tally_add(struct audit *audit, const struct audit_event *event)
{
	struct tally *const tally = arena_alloc(&audit->arena, sizeof(*tally));
	const struct span key = key_of(event, &audit->text);
	const char *const kept = arena_copy(&audit->arena, key);
	table_put(&audit->arena, &audit->index, span_make(kept, key.len), tally);
	struct audit_event *const own = &tally->event;
	*own = (struct audit_event){ .kind = event->kind, .refused = event->refused, .quiet = true };
	const char **const texts[] = { &own->subject, &own->detail, &own->credential, &own->reason, &own->fix };
	const char *text = kept + 1;
	for (size_t i = 0; i < COUNT(texts); i++, text += strlen(text) + 1)
		*texts[i] = text;
	conceal(audit, &audit->arena, own);
	*audit->last = tally;
	audit->last = &tally->next;

	buf_resize(&audit->text, 0);
	format_line(audit, own, false, &audit->text);
	audit->spent[event->kind][event->refused] += audit->text.len;
	return tally;
}

/* Past its kind's allowance a new event is counted by its subject alone, and later still by its kind alone. */
static struct tally *tally_of(struct audit *audit, const struct audit_event *event)
{
	const struct audit_event forms[] = {
		*event,
		{ .kind = event->kind,
		  .refused = event->refused,
		  .subject = event->subject,
		  .detail = "(others)",
		  .credential = event->credential },
		{ .kind = event->kind, .refused = event->refused, .subject = "(others)", .reason = "too many to list" },
	};
	static const size_t allowances[] = { DETAILED_BYTES, COARSE_BYTES, SIZE_MAX };
	for (size_t i = 0;; i++) {
		struct tally *const tally = table_get(&audit->index, key_of(&forms[i], &audit->text));
		if (tally)
			return tally;
		if (i + 1 == COUNT(forms) || audit->spent[event->kind][event->refused] < allowances[i])
			return tally_add(audit, &forms[i]);
	}
}

/* Tells the sandbox of a refusal, and stderr of what is to be echoed. */
static void announce(struct audit *audit, struct audit_event event)
{
	AUTO_ARENA struct arena scratch = { 0 };
	const bool share = event.refused && audit->refusals >= 0;
	const bool echo = audit->echo && (event.kind == AUDIT_HOST || event.kind == AUDIT_FAULT);
	if (share || echo)
		conceal(audit, &scratch, &event);
	if (share)
		summary_share(&event, &audit->recent, audit->refusals);
	if (echo) {
		buf_resize(&audit->text, 0);
		summary_describe(&event, &audit->text);
		say("%s", buf_text(&audit->text));
	}
}

bool audit_record(struct audit *audit, const struct audit_event *event)
{
	announce(audit, *event);
	struct tally *const tally = tally_of(audit, event);
	const struct tally before = *tally;
	const uint64_t count = event->count > 0 ? event->count : 1;
	tally->total += count;
	tally->event.count += count;
	tally->event.sent += event->sent;
	tally->event.received += event->received;
	tally->event.quiet = tally->event.quiet && event->quiet;
	const bool due = tally->written_ms == 0 || audit->torn ||
			 (audit->size < REPEAT_BYTES && clock_ms() > tally->written_ms + REPEAT_MS);
	if (!due || write_tally(audit, tally))
		return true;
	/* An allowed action does not happen now, so it must not be counted later. */
	if (!event->refused && event->kind == AUDIT_HOST)
		*tally = before;
	return false;
}

void audit_close(struct audit *audit, int status, bool quiet)
{
	if (!audit)
		return;
	for (struct tally *tally = audit->first; tally; tally = tally->next)
		if (tally->event.count > 0)
			write_tally(audit, tally);
	write_line(audit, &(struct audit_event){ .kind = AUDIT_EXIT, .status = status }, false);
	if (!quiet)
		summary_say(audit->first, audit->id);
	if (audit->folder >= 0 && (span_hash(span_of(audit->id)) >> 16) % PRUNE_ONE_IN == 0)
		runs_prune(audit->folder);
	audit_free(audit);
}
