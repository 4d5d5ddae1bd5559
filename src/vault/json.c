#include "vault/json.h"

struct walk {
	struct span rest;
	uint32_t line;
	const char *problem;
	struct json_visitor visitor;
	struct json_step path[JSON_DEPTH_MAX];
	char closers[JSON_DEPTH_MAX];
	size_t depth;
};

static bool refuse(struct walk *walk, const char *problem)
{
	walk->problem = walk->problem ? walk->problem : problem;
	return false;
}

static bool is_at(const struct walk *walk, size_t at, const char *characters)
{
	return at < walk->rest.len && walk->rest.ptr[at] && strchr(characters, walk->rest.ptr[at]);
}

static void pass(struct walk *walk, size_t len)
{
	for (size_t at = 0; at < len; at++)
		walk->line += is_at(walk, at, "\n") || (is_at(walk, at, "\r") && !is_at(walk, at + 1, "\n"));
	walk->rest = span_skip(walk->rest, len);
}

static size_t comment_length(struct walk *walk)
{
	size_t len = 2;
	if (span_starts(walk->rest, SPAN("//"))) {
		while (len < walk->rest.len && !is_at(walk, len, "\r\n"))
			len++;
		return len;
	}
	if (!span_starts(walk->rest, SPAN("/*")))
		return 0;
	for (; len < walk->rest.len; len++)
		if (span_starts(span_skip(walk->rest, len), SPAN("*/")))
			return len + 2;
	refuse(walk, "a comment is not closed");
	return 0;
}

static void skip_space(struct walk *walk)
{
	for (size_t len = 1; len > 0; pass(walk, len))
		len = is_at(walk, 0, " \t\r\n") ? 1 : comment_length(walk);
}

static bool eat(struct walk *walk, char c)
{
	skip_space(walk);
	return span_eat(&walk->rest, span_make(&c, 1));
}

/* The length of the escape at the start of `text`, and what it stands for; 0 if it is not one. */
static size_t read_escape(struct span text, char *meaning)
{
	int point = 0;
	if (text.len < 2 || !text.ptr[1] || !strchr("\"\\/bfnrtu", text.ptr[1]))
		return 0;
	if (text.ptr[1] != 'u') {
		*meaning = (char)(char_is_alnum(text.ptr[1]) ? 0x7f : text.ptr[1]);
		return 2;
	}
	for (size_t i = 2; i < 6; i++) {
		if (i >= text.len || char_hex(text.ptr[i]) < 0)
			return 0;
		point = point * 16 + char_hex(text.ptr[i]);
	}
	*meaning = (char)(point >= ' ' && point < 0x7f ? point : 0x7f);
	return 6;
}

void json_unescape(struct span text, struct buf *out)
{
	while (text.len > 0) {
		char c = text.ptr[0];
		const size_t escape = c == '\\' ? read_escape(text, &c) : 0;
		buf_add_char(out, c);
		text = span_skip(text, escape > 0 ? escape : 1);
	}
}

/* Starts after the opening quote. */
static bool take_string(struct walk *walk, struct span *text)
{
	size_t len = 0;
	for (char meaning = '\0'; !is_at(walk, len, "\"");) {
		if (len >= walk->rest.len || (uint8_t)walk->rest.ptr[len] < ' ')
			return refuse(walk, "a string is not closed, or holds a control character");
		const size_t step = is_at(walk, len, "\\") ? read_escape(span_skip(walk->rest, len), &meaning) : 1;
		if (step == 0)
			return refuse(walk, "a backslash starts no JSON escape");
		len += step;
	}
	*text = span_head(walk->rest, len);
	walk->rest = span_skip(walk->rest, len + 1);
	return true;
}

static bool take_digits(struct walk *walk)
{
	size_t len = 0;
	while (is_at(walk, len, "0123456789"))
		len++;
	pass(walk, len);
	return len > 0;
}

static bool take_number(struct walk *walk)
{
	span_eat(&walk->rest, SPAN("-"));
	if (!take_digits(walk) || (span_eat(&walk->rest, SPAN(".")) && !take_digits(walk)))
		return false;
	if (!is_at(walk, 0, "eE"))
		return true;
	pass(walk, is_at(walk, 1, "+-") ? 2 : 1);
	return take_digits(walk);
}

static bool take_scalar(struct walk *walk)
{
	struct json_string string = { .path = walk->path, .depth = walk->depth, .line = walk->line };
	if (!eat(walk, '"'))
		return span_eat(&walk->rest, SPAN("true")) || span_eat(&walk->rest, SPAN("false")) ||
		       span_eat(&walk->rest, SPAN("null")) || take_number(walk) ||
		       refuse(walk, "expected a JSON value");
	if (!take_string(walk, &string.text))
		return false;
	walk->visitor.visit(walk->visitor.context, &string);
	return true;
}

/* Moves to the start of the next value in the innermost object or array. */
static bool take_key(struct walk *walk)
{
	struct json_step *const step = &walk->path[walk->depth - 1];
	*step = (struct json_step){ 0 };
	if (walk->closers[walk->depth - 1] == '}' &&
	    (!eat(walk, '"') || !take_string(walk, &step->key) || !eat(walk, ':')))
		return refuse(walk, "expected a key in double quotes, and a colon");
	skip_space(walk);
	step->start = walk->rest.ptr;
	return true;
}

/* Takes a scalar or an opening bracket, and the brackets and commas up to the next value. */
static bool take_step(struct walk *walk)
{
	bool separated = is_at(walk, 0, "{[");
	if (separated && walk->depth == JSON_DEPTH_MAX)
		return refuse(walk, "it is nested more than 100 deep");
	if (separated) {
		walk->closers[walk->depth++] = is_at(walk, 0, "{") ? '}' : ']';
		pass(walk, 1);
	} else if (!take_scalar(walk)) {
		return false;
	}
	for (; walk->depth > 0; walk->depth--, separated = false) {
		separated = separated || eat(walk, ',');
		if (!eat(walk, walk->closers[walk->depth - 1]))
			return separated ? take_key(walk) : refuse(walk, "expected a comma or a closing bracket");
	}
	return true;
}

const char *json_walk(struct span text, struct json_visitor visitor, uint32_t *line)
{
	struct walk walk = { .rest = text, .line = 1, .visitor = visitor };
	span_eat(&walk.rest, SPAN("\xef\xbb\xbf"));
	skip_space(&walk);
	while (take_step(&walk) && walk.depth > 0)
		continue;
	if (!walk.problem)
		skip_space(&walk);
	if (walk.rest.len > 0)
		refuse(&walk, "text follows the end of the JSON");
	*line = walk.line;
	return walk.problem;
}
