#include "cli/log_table.h"

#include <inttypes.h>

enum {
	TIME_WIDTH = 9,
	VERB_WIDTH = 9,
	SUBJECT_WIDTH = 30,
};

void log_field_add(struct span field, struct buf *out)
{
	while (field.len > 0) {
		const size_t before = field.len;
		const struct span plain = span_cut(&field, '\\');
		buf_add_printable(out, plain);
		if (plain.len == before)
			return;
		if (span_eat(&field, SPAN("\"")))
			buf_add_char(out, '"');
		else
			buf_add_char(out, '\\'), span_eat(&field, SPAN("\\"));
	}
}

static void add_column(struct span field, size_t width, struct buf *out)
{
	log_field_add(field, out);
	buf_add(out, span_head(SPAN("                                "), field.len < width ? width - field.len : 1));
}

static void add_note(const char *before, struct span field, struct buf *notes)
{
	if (field.len == 0)
		return;
	buf_add(notes, span_of(notes->len > 0 ? before : before + strspn(before, ",;: ")));
	log_field_add(field, notes);
}

static void add_bytes(const char *label, struct span field, struct buf *notes)
{
	static const char *const units[] = { "KiB", "MiB", "GiB", "TiB" };
	uint64_t bytes = 0;
	size_t unit = 0;
	if (!span_to_number(field, UINT64_MAX, &bytes))
		return;
	buf_add(notes, notes->len > 0 ? SPAN(", ") : SPAN(""));
	if (bytes < 1024) {
		buf_printf(notes, "%s %" PRIu64 " B", label, bytes);
		return;
	}
	for (; bytes >> 20 > 0 && unit + 1 < COUNT(units); unit++)
		bytes >>= 10;
	buf_printf(notes, "%s %" PRIu64 ".%" PRIu64 " %s", label, bytes / 1024, bytes % 1024 * 10 / 1024, units[unit]);
}

static void add_notes(const struct log_line *line, struct buf *notes)
{
	const struct span *const fields = line->fields;
	const bool repeat = fields[LOG_REPEAT].len > 0;
	add_note("", fields[LOG_DETAIL], notes);
	add_note(" with ", fields[LOG_CREDENTIAL], notes);
	add_note(" status ", fields[LOG_STATUS], notes);
	add_bytes("sent", fields[LOG_SENT], notes);
	add_bytes("received", fields[LOG_RECEIVED], notes);
	if (!repeat) {
		add_note(": ", fields[LOG_REASON], notes);
		add_note("; ", fields[LOG_FIX], notes);
	}
	if (repeat || (fields[LOG_COUNT].len > 0 && !span_is(fields[LOG_COUNT], "1"))) {
		add_note(" (", fields[LOG_COUNT], notes);
		buf_add(notes, repeat ? SPAN(" more)") : SPAN(" in all)"));
	}
}

static void add_heading(const struct log_line *line, struct buf *out)
{
	AUTO_BUF struct buf heading = { 0 };
	add_note("Run ", line->fields[LOG_RUN], &heading);
	add_note(" in ", line->fields[LOG_WORK], &heading);
	buf_printf(out, "%s\n%-*s%-*s%-*s%s\n", buf_text(&heading), TIME_WIDTH, "UTC", VERB_WIDTH, "EVENT",
		   SUBJECT_WIDTH, "SUBJECT", "DETAIL");
}

/* A time that is not in UTC, as the heading says, is shown whole. */
static struct span clock_of(struct span time)
{
	return span_ends(time, SPAN("Z")) ? span_head(span_skip(time, strlen("YYYY-MM-DDT")), strlen("hh:mm:ss"))
					  : time;
}

void log_table_add(const struct log_line *line, bool colour, struct buf *out)
{
	AUTO_BUF struct buf notes = { 0 };
	const struct span *const fields = line->fields;
	const struct span verdict = fields[LOG_VERDICT];
	const bool red = colour && (span_is(verdict, "refused") || log_line_is(line, AUDIT_FAULT));
	if (fields[LOG_REPEAT].len > 0 && span_is(fields[LOG_DETAIL], AUDIT_LOOKUP))
		return;
	if (log_line_is(line, AUDIT_START))
		add_heading(line, out);
	add_column(clock_of(fields[LOG_TIME]), TIME_WIDTH, out);
	buf_add(out, red ? SPAN("\x1b[31m") : SPAN(""));
	add_column(verdict.len > 0 ? verdict : fields[LOG_EVENT], VERB_WIDTH, out);
	buf_add(out, red ? SPAN("\x1b[0m") : SPAN(""));
	add_notes(line, &notes);
	if (notes.len > 0)
		add_column(fields[LOG_SUBJECT], SUBJECT_WIDTH, out);
	else
		log_field_add(fields[LOG_SUBJECT], out);
	buf_add(out, buf_span(&notes));
	buf_add_char(out, '\n');
}
