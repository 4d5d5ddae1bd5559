#include "env/dotenv.h"

/* How many bytes stand before the first of `stops`. */
static size_t count_until(struct span text, const char *stops)
{
	size_t len = 0;
	while (len < text.len && (text.ptr[len] == '\0' || !strchr(stops, text.ptr[len])))
		len++;
	return len;
}

static struct span first_line(struct span text)
{
	return span_head(text, count_until(text, "\r\n"));
}

/* Moves past `len` bytes and the rest of the line that they end in. A line ends with LF, CRLF or CR. */
static void advance(struct dotenv *file, size_t len)
{
	for (size_t passed = 0; passed <= len && file->rest.len > 0; file->lines_read++) {
		size_t size = first_line(file->rest).len;
		size += span_starts(span_skip(file->rest, size), SPAN("\r\n")) ? 2 : 1;
		file->rest = span_skip(file->rest, size);
		passed += size;
	}
}

static struct span before_comment(struct span text)
{
	for (size_t i = 1; i < text.len; i++)
		if (text.ptr[i] == '#' && char_is_space(text.ptr[i - 1]))
			return span_trim(span_head(text, i));
	return span_trim(text);
}

/* Whether the quote that `text` starts with is closed, with at most a comment after it. */
static bool take_quoted(struct span text, struct dotenv_entry *entry)
{
	const char quote = text.ptr[0];
	size_t end = 1;
	while (end < text.len && text.ptr[end] != quote)
		end += quote == '"' && text.ptr[end] == '\\' ? 2 : 1;
	const struct span after = span_trim(first_line(span_skip(text, end + 1)));
	if (end >= text.len || (after.len > 0 && after.ptr[0] != '#' && !span_is(after, ";")))
		return false;
	entry->value = span_make(text.ptr + 1, end - 1);
	entry->quote = quote;
	return true;
}

/* `line` is trimmed, and `end` is the end of the file. */
static const char *parse_line(struct span line, const char *end, struct dotenv_entry *entry)
{
	const size_t word = count_until(line, " \t");
	if (span_is(span_head(line, word), "export") && word < line.len)
		line = span_trim(span_skip(line, word));
	const size_t equals = count_until(line, "=");
	const struct span name = before_comment(span_head(line, equals));
	if (name.len == 0 || count_until(name, " \t\"'") < name.len)
		return "expected NAME=VALUE";
	entry->name = name;
	entry->value = span_make(line.ptr + line.len, 0);
	if (equals + 1 >= line.len || span_trim(span_head(line, equals)).len > name.len)
		return NULL;
	const struct span value = span_trim(span_skip(line, equals + 1));
	const char first[] = { value.ptr[0], '\0' };
	if (count_until(span_head(value, 1), "\"'`") == 0) {
		if (take_quoted(span_make(value.ptr, (size_t)(end - value.ptr)), entry))
			return NULL;
		/* What is left is text such as "a"b, which is taken as it stands. */
		if (count_until(span_skip(value, 1), first) == value.len - 1)
			return "a quote is not closed";
	}
	const struct span bare = before_comment(span_skip(line, equals + 1));
	entry->value = bare.len > 0 ? bare : entry->value;
	return NULL;
}

bool dotenv_next(struct dotenv *file, struct dotenv_entry *entry)
{
	if (file->lines_read == 0)
		span_eat(&file->rest, SPAN("\xef\xbb\xbf"));
	for (; file->rest.len > 0; advance(file, 0)) {
		const struct span line = span_trim(first_line(file->rest));
		if (line.len == 0 || line.ptr[0] == '#' || line.ptr[0] == ';')
			continue;
		*entry = (struct dotenv_entry){ .line = file->lines_read + 1 };
		entry->problem = parse_line(line, file->rest.ptr + file->rest.len, entry);
		if (entry->problem) {
			entry->name = SPAN("");
			entry->value = line;
		}
		advance(file, (size_t)(entry->value.ptr + entry->value.len - file->rest.ptr));
		return true;
	}
	return false;
}

bool dotenv_is_literal(const struct dotenv_entry *entry)
{
	const char *const special = entry->quote == '\'' ? "\\" : entry->quote ? "\\$`" : "\\$`\"'#;";
	return entry->quote != '`' && count_until(entry->value, special) == entry->value.len;
}
