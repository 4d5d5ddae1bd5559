#include "cli/log_suggest.h"

#include "cli/log_table.h"
#include "policy/policy.h"

enum {
	SUGGESTED_MAX = 1000, /* of each of the three lists */
};

/* Takes ", KEY VALUE" off the end of the start event's detail. */
static struct span take_last(struct span *detail, const char *key)
{
	const char *const comma = memrchr(detail->ptr, ',', detail->len);
	struct span value = span_skip(*detail, comma ? (size_t)(comma - detail->ptr) : detail->len);
	detail->len -= value.len;
	return span_eat(&value, span_of(key)) ? value : SPAN("");
}

/* A JSON string is a YAML one too, so the fields go in as the log has them. */
static void add_key(struct buf *out, const char *key, struct span folder, struct span value)
{
	buf_printf(out, "%s: \"", key);
	buf_add_printable(out, folder);
	buf_add(out, folder.len > 0 ? SPAN("/") : SPAN(""));
	buf_add_printable(out, value);
	buf_add(out, SPAN("\"\n"));
}

static void add_start(struct buf *out, const struct log_line *line)
{
	struct span role = line->fields[LOG_DETAIL];
	const struct span creds = take_last(&role, ", creds ");
	const struct span net = take_last(&role, ", net ");
	buf_resize(out, 0);
	if (span_eat(&role, SPAN("role ")) && !span_is(role, "(none)")) {
		const bool is_path = memchr(role.ptr, '/', role.len) || memchr(role.ptr, '.', role.len);
		const struct span cwd = line->fields[line->fields[LOG_CWD].len > 0 ? LOG_CWD : LOG_WORK];
		add_key(out, "extends", is_path && role.ptr[0] != '/' ? cwd : SPAN(""), role);
	}
	if (net.len > 0)
		add_key(out, span_is(net, "offline") ? "offline" : "net", SPAN(""),
			span_is(net, "offline") ? SPAN("true") : net);
	if (creds.len > 0)
		add_key(out, "creds", SPAN(""), creds);
}

/* `mark` keeps the uses of the table apart. Returns the kept text, or NULL if it was known. */
static const char *remember(struct suggestion *suggestion, char mark, const char *text)
{
	AUTO_BUF struct buf key = { 0 };
	buf_printf(&key, "%c%s", mark, text);
	if (table_get(&suggestion->seen, buf_span(&key)))
		return NULL;
	char *const kept = arena_copy(&suggestion->arena, buf_span(&key));
	table_put(&suggestion->arena, &suggestion->seen, span_of(kept), kept);
	return kept + 1;
}

static bool add_once(struct suggestion *suggestion, struct strings *list, char mark, const char *text)
{
	const char *const kept = list->count < SUGGESTED_MAX ? remember(suggestion, mark, text) : NULL;
	if (kept)
		strings_add(&suggestion->arena, list, kept);
	return kept != NULL;
}

static void add_note(struct suggestion *suggestion, const struct log_line *line)
{
	static const enum log_field parts[] = { LOG_SUBJECT, LOG_DETAIL, LOG_REASON, LOG_FIX };
	AUTO_BUF struct buf note = { 0 };
	for (size_t i = 0; i < COUNT(parts); i++) {
		buf_add(&note, i > 0 && line->fields[parts[i]].len > 0 ? SPAN("; ") : SPAN(""));
		log_field_add(line->fields[parts[i]], &note);
	}
	add_once(suggestion, &suggestion->notes, 'n', buf_text(&note));
}

/* Only a host that one more rule would allow becomes a rule. To widen a credential is left to the reader. */
void suggestion_add(struct suggestion *suggestion, const struct log_line *line)
{
	const struct span *const fields = line->fields;
	char name[HOST_NAME_SIZE];
	char text[HOST_TEXT_SIZE];
	uint16_t port = HTTPS_PORT;
	if (log_line_is(line, AUDIT_START))
		add_start(&suggestion->start, line);
	if (!span_is(fields[LOG_VERDICT], "refused") || fields[LOG_QUIET].len > 0)
		return;
	if (!log_line_is(line, AUDIT_HOST) || !span_starts(fields[LOG_FIX], SPAN("--allow ")) ||
	    !host_port_parse(fields[LOG_SUBJECT], name, &port))
		add_note(suggestion, line);
	else if (span_is(fields[LOG_DETAIL], AUDIT_LOOKUP))
		add_once(suggestion, &suggestion->lookups, 'l', name);
	else if (add_once(suggestion, &suggestion->hosts, 'h', host_port_format(name, port, text)))
		remember(suggestion, 'c', name);
}

void suggestion_write(const struct suggestion *suggestion, struct buf *out)
{
	AUTO_BUF struct buf rules = { 0 };
	AUTO_BUF struct buf key = { 0 };
	for (size_t i = 0; i < suggestion->hosts.count; i++)
		buf_printf(&rules, "  - \"%s\"\n", suggestion->hosts.items[i]);
	for (size_t i = 0; i < suggestion->lookups.count; i++) {
		buf_resize(&key, 0);
		buf_printf(&key, "c%s", suggestion->lookups.items[i]);
		if (!table_get(&suggestion->seen, buf_span(&key)))
			buf_printf(&rules, "  - \"%s\" # only looked up; add :PORT unless it is 443\n",
				   suggestion->lookups.items[i]);
	}
	buf_add(out, SPAN("# Give this to --role, and keep the run's other flags.\n"
			  "# The command chose these hosts: keep only those that you trust.\n"));
	buf_printf(out, "%sallow:%s\n%s", buf_text(&suggestion->start), rules.len > 0 ? "" : " []", buf_text(&rules));
	for (size_t i = 0; i < suggestion->notes.count; i++)
		buf_printf(out, "# also refused: %s\n", suggestion->notes.items[i]);
}

void suggestion_free(struct suggestion *suggestion)
{
	buf_free(&suggestion->start);
	arena_free(&suggestion->arena);
}
