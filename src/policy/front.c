#include "policy/front.h"

#include "policy/document.h"
#include "policy/keys.h"
#include "policy/words.h"

enum {
	FOREIGN_KEYS_MAX = 1024,
};

/* Other tools' keys often hold text that is not valid YAML, so their lines are dropped before the parser sees them. */
struct sieve {
	const char *source;
	uint32_t line;
	size_t margin;         /* the indentation of top-level keys */
	uint32_t foreign_keys; /* so far */
	bool foreign;          /* the current key is another tool's */
	bool literal;          /* its value is a block of text, after | or > */
	size_t inner;          /* the indentation of that value's first line; SIZE_MAX until it is seen */
	size_t nests_from;     /* a key with less indentation is no part of that value; SIZE_MAX if none can be */
	bool in_secrets;       /* the current key is `secrets` */
	uint32_t quoted_until; /* the last line of a foreign value in quotes or brackets */
};

static bool is_fence(struct span line, const char *fence)
{
	line = span_cut(&line, '#');
	return span_starts(line, span_of(fence)) && span_is(span_trim(line), fence);
}

static bool is_content(struct span line)
{
	line = span_trim(line);
	return line.len > 0 && line.ptr[0] != '#';
}

static size_t indentation(struct span line)
{
	size_t width = 0;
	while (width < line.len && char_is_space(line.ptr[width]))
		width++;
	return width;
}

/* What stands before the colon, unquoted; empty if the line starts no key. */
static struct span key_of(struct span line, struct span *value)
{
	*value = line;
	struct span key = span_cut(value, ':');
	if (key.len == line.len || span_starts(line, SPAN("- ")))
		return SPAN("");
	*value = span_trim(*value);
	return span_trim(word_unquote(span_trim(key)));
}

/* One word, or several with commas between them. */
static bool resembles_value(struct span value)
{
	for (struct span word; word_next(&value, &word);)
		if (memchr(word.ptr, ' ', word.len))
			return false;
	return true;
}

/* Whether a line is one of our keys and a value, whatever stands between them. Prose has more words. */
static bool resembles_setting(struct span line)
{
	size_t len = 0;
	line = span_cut(&line, '#');
	while (len < line.len && word_made_of(span_make(line.ptr + len, 1), "-_"))
		len++;
	struct span value = span_trim(span_skip(line, len));
	if (span_eat(&value, SPAN(":")) || span_eat(&value, SPAN("=")))
		value = span_trim(value);
	return key_find(span_head(line, len)) && (span_starts(value, SPAN("[")) || resembles_value(value));
}

/* Whether a value starts on the lines below this text. */
static bool opens_block(struct span value)
{
	return value.len == 0 || strchr("|>#&", value.ptr[0]);
}

/* An editor indents a new line like the one above, which puts a key of ours where YAML can have none. */
static void follow_foreign(struct sieve *sieve, struct span line)
{
	struct span item = span_trim(line);
	if (sieve->inner == SIZE_MAX && sieve->nests_from != SIZE_MAX)
		sieve->inner = sieve->nests_from = indentation(line);
	if (!sieve->literal && indentation(line) == sieve->inner && span_eat(&item, SPAN("- ")))
		sieve->nests_from = opens_block(item) || memchr(item.ptr, ':', item.len) ? sieve->inner + 1 : SIZE_MAX;
}

static bool begin_foreign(struct sieve *sieve, struct span value, struct span from_here, struct error *err)
{
	if (++sieve->foreign_keys > FOREIGN_KEYS_MAX)
		return fail(err, "indent the text that belongs to other keys",
			    "%s:%u: the role is over the limit of %d keys", sieve->source, sieve->line,
			    FOREIGN_KEYS_MAX);
	sieve->foreign = true;
	sieve->literal = value.len > 0 && strchr("|>", value.ptr[0]);
	sieve->inner = SIZE_MAX;
	sieve->nests_from = opens_block(value) ? 0 : SIZE_MAX;
	if (value.len > 0 && strchr("\"'[{", value.ptr[0]) && sieve->line > sieve->quoted_until)
		sieve->quoted_until = sieve->line + document_first_extent(from_here) - 1;
	return true;
}

static bool refuse(const struct sieve *sieve, const char *problem, const char *hint, struct error *err)
{
	return fail(err, hint, "%s:%u: %s", sieve->source, sieve->line, problem);
}

static bool is_grant_field(struct span key)
{
	return span_equal_fold(key, SPAN("methods")) || span_equal_fold(key, SPAN("path")) ||
	       span_equal_fold(key, SPAN("header")) || span_equal_fold(key, SPAN("host"));
}

/* After one of our keys, only what is surely a key ends it: "-host:80" is a broken entry. */
static bool starts_foreign(const struct sieve *sieve, struct span key, struct span value)
{
	return key.len > 0 && (sieve->foreign || (key.ptr[0] != '-' && key.ptr[0] != '[' &&
						  (value.len == 0 || char_is_space(value.ptr[-1]))));
}

/* Notes whose line this is. Fails where a key of ours would be lost, or one would be made out of another's text. */
static bool sift(struct sieve *sieve, struct span line, struct span from_here, struct error *err)
{
	const struct span text = span_trim(line);
	const bool quoted = sieve->line <= sieve->quoted_until;
	struct span value;
	const struct span key = key_of(text, &value);
	if (sieve->foreign)
		follow_foreign(sieve, line);
	if (indentation(line) > sieve->margin)
		return !(sieve->foreign && indentation(line) < sieve->nests_from && !quoted && key.len > 0 &&
			 resembles_setting(text)) ||
		       refuse(sieve, "this key is indented under another", "remove the space before it", err);
	const bool ours = (key.len > 0 && (key_find(key) || key_near(key))) || span_is(key, "<<") ||
			  span_starts(text, SPAN("? ")) || resembles_setting(text);
	if (ours && quoted)
		return refuse(sieve, "this could be a key, or part of the value above it",
			      "close the quote or bracket above, or indent this line", err);
	if (ours || is_fence(text, "---") || is_fence(text, "...")) {
		sieve->foreign = false;
		sieve->in_secrets = key_find(key) == &keys[KEY_SECRETS];
		return true;
	}
	if (sieve->in_secrets && !sieve->foreign && is_grant_field(key))
		return refuse(sieve, "this key is outside the secret above it", "indent it as far as `name`", err);
	return !starts_foreign(sieve, key, value) || begin_foreign(sieve, value, from_here, err);
}

/* Text pasted from a web page has no-break spaces, which YAML takes for letters. */
static bool check_spaces(const struct sieve *sieve, struct span line, bool was_ours, struct error *err)
{
	const struct span space = SPAN("\xc2\xa0");
	line = span_trim(span_cut(&line, '#'));
	if (sieve->foreign ? was_ours && span_starts(line, space)
			   : memmem(line.ptr, line.len, space.ptr, space.len) != NULL)
		return refuse(sieve, "this line has a no-break space",
			      "type a plain space there, or \\_ within double quotes", err);
	return true;
}

static bool drop_foreign(const char *source, struct span text, struct buf *yaml, struct error *err)
{
	struct sieve sieve = { .source = source };
	bool started = false;
	bool braced = false; /* JSON, or YAML in its style: valid as a whole */
	while (text.len > 0) {
		const struct span from_here = text;
		const struct span line = span_cut(&text, '\n');
		sieve.line++;
		if (!started && is_content(line) && !is_fence(line, "---") && line.ptr[0] != '%') {
			started = true;
			sieve.margin = indentation(line);
			braced = line.ptr[sieve.margin] == '{';
		}
		const bool was_ours = !sieve.foreign;
		if (started && !braced && is_content(line) &&
		    (!sift(&sieve, line, from_here, err) || !check_spaces(&sieve, line, was_ours, err)))
			return false;
		if (!sieve.foreign && is_content(line))
			buf_add(yaml, line);
		buf_add_char(yaml, '\n');
	}
	return true;
}

/* Narrows *text to its front matter, which keeps the lines before it so that line numbers hold. */
static bool find_front_matter(const char *source, struct span *text, struct error *err)
{
	const struct span name = span_of(source);
	struct span rest = *text;
	struct span line = SPAN("");
	uint32_t number = 0;
	for (; rest.len > 0 && span_trim(line).len == 0; number++)
		line = span_cut(&rest, '\n');
	if (span_ends(name, SPAN(".yaml")) || span_ends(name, SPAN(".yml")))
		return true;
	if (!is_fence(line, "---"))
		return !span_ends(name, SPAN(".md")) ||
		       fail(err, "start the file with a line of ---, then the keys, then another ---",
			    "%s:1: there is no front matter", source);
	while (rest.len > 0) {
		line = span_cut(&rest, '\n');
		if (is_fence(line, "---") || is_fence(line, "...")) {
			text->len = (size_t)(line.ptr - text->ptr);
			return true;
		}
	}
	return fail(err, "add a line of --- after the keys", "%s:%u: the front matter has no closing ---", source,
		    number);
}

bool front_extract(const char *source, struct span file, struct buf *yaml, struct error *err)
{
	AUTO_BUF struct buf unified = { 0 };
	span_eat(&file, SPAN("\xef\xbb\xbf"));
	if (memchr(file.ptr, '\0', file.len))
		return fail(err, "save it as UTF-8", "%s:1: the file is UTF-16, or not text", source);
	while (file.len > 0) {
		buf_add(&unified, span_cut(&file, '\r'));
		if (!span_starts(file, SPAN("\n")))
			buf_add_char(&unified, '\n');
	}
	struct span text = buf_span(&unified);
	return find_front_matter(source, &text, err) && drop_foreign(source, text, yaml, err);
}
