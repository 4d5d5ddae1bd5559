#include "audit/summary.h"

#include <inttypes.h>
#include <unistd.h>

enum {
	LINES_PER_KIND = 10,
	RECENT_MAX = 16 * 1024,
};

static void add_part(struct buf *out, const char *before, const char *text)
{
	if (text && text[0])
		buf_printf(out, "%s%s", before, text);
}

static bool is_lookup(const struct audit_event *event)
{
	return event->kind == AUDIT_HOST && span_is(span_of(event->detail), AUDIT_LOOKUP);
}

void summary_describe(const struct audit_event *event, struct buf *out)
{
	static const char *const verbs[AUDIT_KINDS] = { [AUDIT_HOST] = "allowed",
							[AUDIT_FINDING] = "secret in",
							[AUDIT_FILE] = "check",
							[AUDIT_FAULT] = "failed" };
	add_part(out, "", event->refused ? "refused" : verbs[event->kind]);
	add_part(out, " ", event->subject);
	add_part(out, " ", is_lookup(event) ? NULL : event->detail);
	if (event->count > 1 && !is_lookup(event))
		buf_printf(out, " (%" PRIu64 " times)", event->count);
	add_part(out, ": ", event->reason);
	add_part(out, "; ", event->fix);
}

static bool is_notable(const struct audit_event *event)
{
	return !event->quiet && (event->refused || event->kind == AUDIT_FINDING || event->kind == AUDIT_FILE ||
				 event->kind == AUDIT_FAULT);
}

/* A lookup adds nothing if a connection followed, which tells the port as well. */
static void find_dialled(const struct tally *tallies, struct arena *arena, struct table *dialled)
{
	for (const struct tally *tally = tallies; tally; tally = tally->next) {
		struct span subject = span_of(tally->event.subject);
		if (tally->event.kind == AUDIT_HOST && !is_lookup(&tally->event))
			table_put(arena, dialled, span_cut(&subject, ':'), dialled);
	}
}

void summary_say(const struct tally *tallies, const char *run_id)
{
	AUTO_ARENA struct arena scratch = { 0 };
	struct table dialled = { 0 };
	size_t said[AUDIT_KINDS] = { 0 };
	size_t unsaid = 0;
	find_dialled(tallies, &scratch, &dialled);
	for (const struct tally *tally = tallies; tally; tally = tally->next) {
		struct audit_event event = tally->event;
		if (!is_notable(&event) || (is_lookup(&event) && table_get(&dialled, span_of(event.subject))))
			continue;
		if (said[event.kind]++ >= LINES_PER_KIND) {
			unsaid++;
			continue;
		}
		AUTO_BUF struct buf line = { 0 };
		event.count = tally->total;
		summary_describe(&event, &line);
		say("%s", buf_text(&line));
	}
	if (unsaid > 0)
		say("and %zu more; see `ambit log %s`", unsaid, run_id);
}

void summary_share(const struct audit_event *event, struct buf *recent, int fd)
{
	AUTO_BUF struct buf words = { 0 };
	AUTO_BUF struct buf line = { 0 };
	struct audit_event once = *event;
	once.count = 1;
	summary_describe(&once, &words);
	buf_add_printable(&line, buf_span(&words));
	buf_add_char(&line, '\n');
	if (memmem(buf_text(recent), recent->len, line.ptr, line.len))
		return;
	buf_add(recent, buf_span(&line));
	struct span kept = buf_span(recent);
	while (kept.len > RECENT_MAX)
		span_cut(&kept, '\n');
	memmove(recent->ptr, kept.ptr, kept.len);
	buf_resize(recent, kept.len);
	if (pwrite(fd, recent->ptr, recent->len, 0) < 0 || ftruncate(fd, (off_t)recent->len) < 0)
		return; /* This copy is a courtesy; the log has the refusal. */
}
