/* Lays the role card out, as text and as JSON. */
#include "cli/card.h"

#include "base/file.h"

enum {
	GRANT_WIDTH = 11,
	SUBJECT_WIDTH = 46,
	LINES_DECLARED = 4, /* for one group; a routine one gets a single line */
	MORE_WIDTH = 9,     /* room for " +NN more" */
};

static const char *const section_names[CARD_SECTIONS] = { "settings", "files", "hosts", "credentials", "variables" };

/* The rows of a section that share a line or a few. */
struct group {
	struct card_row first;
	uint32_t last_line;
	bool mixed; /* it has several sources */
	struct strings subjects;
};

struct groups {
	struct group *items;
	size_t count;
};

struct layout {
	const struct setup *setup;
	struct arena *arena;
	bool colour;
	struct buf *out;
};

static const char *shorten(const struct layout *layout, const char *path)
{
	const char *const work = layout->setup->plan.work;
	const char *const home = layout->setup->caller->home;
	if (path_within(path, work) && strcmp(path, work) != 0)
		return path + strlen(work) + 1;
	return path_within(path, home) ? arena_printf(layout->arena, "~%s", path + strlen(home)) : path;
}

static bool same_source(const struct card_row *a, const struct card_row *b)
{
	return span_equal(span_of(a->origin.source), span_of(b->origin.source));
}

/* What is read from the host keeps a line for each source, however routine. */
static bool go_together(const struct card_row *a, const struct card_row *b)
{
	return strcmp(a->grant, b->grant) == 0 &&
	       (same_source(a, b) || (a->routine && b->routine && strcmp(a->grant, "read") != 0));
}

static void add_to_group(const struct layout *layout, struct groups *groups, const struct card_row *row)
{
	struct group *group = NULL;
	for (size_t i = groups->count; i > 0 && !group; i--)
		if (go_together(&groups->items[i - 1].first, row))
			group = &groups->items[i - 1];
	if (!group) {
		group = LIST_PUSH(layout->arena, groups);
		group->first = *row;
	}
	group->mixed = group->mixed || !same_source(&group->first, row);
	group->last_line = row->origin.line > group->last_line ? row->origin.line : group->last_line;
	if (row->origin.line < group->first.origin.line)
		group->first.origin.line = row->origin.line;
	strings_add(layout->arena, &group->subjects, row->subject);
}

static void style(const struct layout *layout, const char *code)
{
	if (layout->colour)
		buf_printf(layout->out, "\033[%sm", code);
}

/* Writes as many subjects as fit on one line, and returns the index of the next. */
static size_t write_subjects(const struct layout *layout, const struct group *group, size_t next, bool last_line)
{
	struct buf *const out = layout->out;
	const size_t start = out->len;
	for (; next < group->subjects.count; next++) {
		const char *const subject = group->subjects.items[next];
		const struct span text = span_of(subject[0] == '/' ? shorten(layout, subject) : subject);
		const size_t reserve = last_line && next + 1 < group->subjects.count ? MORE_WIDTH : 0;
		if (out->len > start && out->len - start + 2 + text.len + reserve > SUBJECT_WIDTH)
			break;
		buf_add(out, span_of(out->len > start ? ", " : ""));
		buf_add_printable(out, text);
	}
	if (last_line && next < group->subjects.count)
		buf_printf(out, " +%zu more", group->subjects.count - next);
	return next;
}

static void write_origin(const struct layout *layout, const struct group *group, size_t line_start)
{
	const size_t column = line_start + GRANT_WIDTH + SUBJECT_WIDTH;
	const char *const origin = origin_format(layout->arena, group->first.origin);
	buf_printf(layout->out, "%*s  ", layout->out->len < column ? (int)(column - layout->out->len) : 0, "");
	style(layout, "2");
	buf_add_printable(layout->out, span_of(origin[0] == '/' ? shorten(layout, origin) : origin));
	if (group->last_line > group->first.origin.line)
		buf_printf(layout->out, "-%u", group->last_line);
	buf_add(layout->out, span_of(group->mixed ? ", ..." : ""));
	style(layout, "0");
}

static void write_group(const struct layout *layout, const struct group *group)
{
	const size_t lines = group->first.routine ? 1 : LINES_DECLARED;
	for (size_t line = 0, next = 0; line < lines && next < group->subjects.count; line++) {
		const size_t start = layout->out->len;
		buf_printf(layout->out, "  %-*s", GRANT_WIDTH - 2, line == 0 ? group->first.grant : "");
		next = write_subjects(layout, group, next, line + 1 == lines);
		if (line == 0)
			write_origin(layout, group, start);
		buf_add_char(layout->out, '\n');
	}
}

static void write_section(const struct layout *layout, enum card_section section, const struct card_rows *rows)
{
	const char *const role = layout->setup->policy->role;
	const char *const name = section == CARD_SETTINGS ? "role" : section_names[section];
	struct groups groups = { 0 };
	for (size_t i = 0; i < rows->count; i++)
		add_to_group(layout, &groups, &rows->items[i]);
	style(layout, "1");
	buf_printf(layout->out, "%c%s:", name[0] - 'a' + 'A', name + 1);
	style(layout, "0");
	if (section == CARD_SETTINGS || groups.count == 0) {
		buf_add_char(layout->out, ' ');
		buf_add_printable(layout->out, span_of(section == CARD_SETTINGS && role ? role : "none"));
	}
	buf_add_char(layout->out, '\n');
	for (size_t i = 0; i < groups.count; i++)
		write_group(layout, &groups.items[i]);
}

void card_write(const struct setup *setup, bool colour, struct buf *out)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct card_rows sections[CARD_SECTIONS] = { 0 };
	card_collect(setup, &arena, sections);
	for (enum card_section section = 0; section < CARD_SECTIONS; section++)
		write_section(&(struct layout){ setup, &arena, colour, out }, section, &sections[section]);
}

static void write_member(struct buf *out, const char *before, const char *name, const char *text)
{
	buf_printf(out, "%s\"%s\":", before, name);
	if (text)
		buf_add_json(out, span_of(text));
	else
		buf_add(out, SPAN("null"));
}

void card_write_json(const struct setup *setup, struct buf *out)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct card_rows sections[CARD_SECTIONS] = { 0 };
	card_collect(setup, &arena, sections);
	write_member(out, "{\"version\":1,", "role", setup->policy->role);
	write_member(out, ",", "work", setup->plan.work);
	for (size_t section = 0; section < CARD_SECTIONS; section++) {
		buf_printf(out, ",\"%s\":[", section_names[section]);
		for (size_t i = 0; i < sections[section].count; i++) {
			const struct card_row *const row = &sections[section].items[i];
			write_member(out, i > 0 ? ",{" : "{", "grant", row->grant);
			write_member(out, ",", "subject", row->subject);
			write_member(out, ",", "origin", origin_format(&arena, row->origin));
			buf_add_char(out, '}');
		}
		buf_add_char(out, ']');
	}
	buf_add(out, SPAN("}\n"));
}
