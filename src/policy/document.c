#include "policy/document.h"

#include <yaml.h>

struct reader {
	struct arena *arena;
	const char *source;
	struct span text;
	yaml_parser_t parser;
	yaml_event_t event;
	struct error *err;
};

static const char quote_hint[] = "a value that starts with * or @ needs quotes, as in \"*.example.com\"";

static void reader_close(struct reader *reader)
{
	yaml_event_delete(&reader->event);
	yaml_parser_delete(&reader->parser);
}
#define AUTO_READER __attribute__((cleanup(reader_close)))

static bool refuse(const struct reader *reader, size_t line_index, const char *problem, const char *hint)
{
	return fail(reader->err, hint, "%s:%zu: %s", reader->source, line_index + 1, problem);
}

static struct span line_at(struct span text, size_t index)
{
	for (; index > 0; index--)
		span_cut(&text, '\n');
	return span_cut(&text, '\n');
}

static bool refuse_syntax(const struct reader *reader)
{
	const yaml_parser_t *const parser = &reader->parser;
	const char *const problem =
		arena_printf(reader->arena, "not valid YAML (%s)", parser->problem ? parser->problem : "out of memory");
	if (parser->error == YAML_READER_ERROR) {
		size_t index = 0;
		for (size_t i = 0; i < parser->problem_offset && i < reader->text.len; i++)
			index += reader->text.ptr[i] == '\n';
		return refuse(reader, index, problem, "save the file as UTF-8 text");
	}
	/* An open quote or bracket, or a missing colon, shows only later than the line that has to change. */
	const bool earlier = parser->context && !strstr(parser->context, "block") && !strstr(parser->context, "plain");
	const yaml_mark_t mark = earlier ? parser->context_mark : parser->problem_mark;
	const struct span line = line_at(reader->text, mark.line);
	const struct span at = span_skip(line, mark.column);
	if (span_starts(at, SPAN("*")) || span_starts(at, SPAN("@")))
		return refuse(reader, mark.line, problem, quote_hint);
	if (span_starts(at, SPAN("```")))
		return refuse(reader, mark.line, problem, "remove the ``` lines");
	return refuse(reader, mark.line, problem,
		      memchr(line.ptr, '\t', line.len)
			      ? "indent with spaces, not tabs"
			      : "write `key: value` or `key: [a, b]`, and put quotes around a value with punctuation");
}

static bool advance(struct reader *reader)
{
	yaml_event_delete(&reader->event);
	return yaml_parser_parse(&reader->parser, &reader->event) || refuse_syntax(reader);
}

/* Stops at the first event within the first document, or at the end of the stream. */
static bool reader_open(struct reader *reader)
{
	if (!yaml_parser_initialize(&reader->parser))
		return refuse_syntax(reader);
	yaml_parser_set_input_string(&reader->parser, (const unsigned char *)reader->text.ptr, reader->text.len);
	do {
		if (!advance(reader))
			return false;
	} while (reader->event.type == YAML_STREAM_START_EVENT || reader->event.type == YAML_DOCUMENT_START_EVENT);
	return true;
}

static bool read_text(struct reader *reader, struct node *node)
{
	const struct span text = span_make(reader->event.data.scalar.value, reader->event.data.scalar.length);
	const bool plain = reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
	if (memchr(text.ptr, '\0', text.len))
		return refuse(reader, node->line - 1, "a value holds a NUL character", "remove it");
	/* YAML would drop the first word of `!main` or `&x y` without a sound. */
	if (reader->event.data.scalar.tag || reader->event.data.scalar.anchor)
		return refuse(reader, node->line - 1, "YAML tags and anchors are not supported",
			      "a value that starts with ! or & needs quotes");
	if (plain && (text.len == 0 || span_is(text, "~") || span_equal_fold(text, SPAN("null"))))
		return true;
	node->kind = NODE_TEXT;
	node->wrapped = reader->event.end_mark.line > reader->event.start_mark.line;
	node->text = span_make(arena_copy(reader->arena, text), text.len);
	return true;
}

/* Reads the node that starts at the current event, and stops at its last event. */
// NOLINTNEXTLINE(misc-no-recursion): DOCUMENT_DEPTH_MAX bounds it.
static bool read_node(struct reader *reader, unsigned depth, struct node *node)
{
	const size_t index = reader->event.start_mark.line;
	*node = (struct node){ .line = (uint32_t)index + 1, .key = SPAN(""), .text = SPAN("") };
	if (reader->event.type == YAML_SCALAR_EVENT)
		return read_text(reader, node);
	if (reader->event.type == YAML_ALIAS_EVENT)
		return refuse(reader, index, "YAML aliases are not supported", quote_hint);
	if (depth >= DOCUMENT_DEPTH_MAX)
		return refuse(reader, index, "the nesting is over the limit of 16 levels", "flatten it");
	node->kind = reader->event.type == YAML_MAPPING_START_EVENT ? NODE_MAP : NODE_LIST;
	while (advance(reader)) {
		struct node key = { 0 };
		if (reader->event.type == YAML_MAPPING_END_EVENT || reader->event.type == YAML_SEQUENCE_END_EVENT)
			return true;
		if (node->kind == NODE_MAP && (!read_node(reader, depth + 1, &key) || !advance(reader)))
			return false;
		struct node *const item = LIST_PUSH(reader->arena, node);
		if (!read_node(reader, depth + 1, item))
			return false;
		if (node->kind == NODE_MAP) {
			item->key = span_trim(key.text);
			item->line = key.line;
		}
	}
	return false;
}

bool document_parse(struct arena *arena, const char *source, struct span text, struct node *root, struct error *err)
{
	AUTO_READER struct reader reader = { .arena = arena, .source = source, .text = text, .err = err };
	*root = (struct node){ .line = 1 };
	if (!reader_open(&reader))
		return false;
	if (reader.event.type == YAML_STREAM_END_EVENT)
		return true;
	if (!read_node(&reader, 0, root))
		return false;
	while (advance(&reader)) {
		if (reader.event.type == YAML_STREAM_END_EVENT)
			return true;
		if (reader.event.type != YAML_DOCUMENT_START_EVENT && reader.event.type != YAML_DOCUMENT_END_EVENT &&
		    (reader.event.type != YAML_SCALAR_EVENT || reader.event.data.scalar.length > 0))
			return refuse(&reader, reader.event.start_mark.line, "a second YAML document starts here",
				      "keep one role in a file, and name it .md if a prompt follows");
	}
	return false;
}

const struct node *node_get(const struct node *map, const char *key)
{
	for (size_t i = 0; i < map->count; i++)
		if (span_equal_fold(map->items[i].key, span_of(key)))
			return &map->items[i];
	return NULL;
}

uint32_t document_first_extent(struct span text)
{
	AUTO_ARENA struct arena scratch = { 0 };
	struct error ignored;
	AUTO_READER struct reader reader = { .arena = &scratch, .source = "", .text = text, .err = &ignored };
	struct node node;
	if (!reader_open(&reader) || reader.event.type != YAML_MAPPING_START_EVENT)
		return 0;
	for (int part = 0; part < 2; part++)
		if (!advance(&reader) || !read_node(&reader, 1, &node))
			return 0;
	const size_t last = reader.event.end_mark.line;
	/* If more follows on its last line, the closing quote belonged to something else. */
	const struct span after = span_trim(span_skip(line_at(text, last), reader.event.end_mark.column));
	return after.len == 0 || after.ptr[0] == '#' || advance(&reader) ? (uint32_t)last + 1 : 0;
}
