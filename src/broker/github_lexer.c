#include "broker/github_lexer.h"

#define TRIPLE SPAN("\"\"\"")

static char char_at(struct span text, size_t at)
{
	return (char)(at < text.len ? text.ptr[at] : '\0');
}

static bool is_one_of(char c, const char *set)
{
	return c != '\0' && strchr(set, c) != NULL;
}

static bool is_control(char c)
{
	return (uint8_t)c < ' ' && c != '\t';
}

/* A comment ends at a lone carriage return for some servers and not for others. It stays, to become a bad token. */
static struct span skip_ignored(struct span text)
{
	size_t at = 0;
	while (is_one_of(char_at(text, at), " ,\t\r\n#")) {
		size_t end = at + 1;
		if (text.ptr[at] == '#') {
			while (!is_control(char_at(text, end)))
				end++;
			if (end < text.len && text.ptr[end] != '\n' && !span_starts(span_skip(text, end), SPAN("\r\n")))
				break;
		}
		at = end;
	}
	return span_skip(text, at);
}

/* These measure a token at the start of `text`. 0 is a bad one. */
static size_t measure_block_string(struct span text)
{
	for (size_t at = TRIPLE.len; at < text.len; at++) {
		if (is_control(text.ptr[at]) && !is_one_of(text.ptr[at], "\r\n"))
			return 0;
		if (!span_starts(span_skip(text, at), TRIPLE))
			continue;
		const bool escaped = text.ptr[at - 1] == '\\';
		if (char_at(text, at + TRIPLE.len) == '"' || (escaped && text.ptr[at - 2] == '\\'))
			return 0;
		if (!escaped)
			return at + TRIPLE.len;
	}
	return 0;
}

static size_t measure_string(struct span text)
{
	for (size_t at = 1; !is_control(char_at(text, at)); at++) {
		if (text.ptr[at] == '"')
			return char_at(text, at + 1) == '"' ? 0 : at + 1;
		if (text.ptr[at] == '\\' && !is_one_of(char_at(text, ++at), "\"\\/bfnrtu"))
			return 0;
	}
	return 0;
}

static size_t measure_word(struct span text, const char *more)
{
	size_t len = 0;
	while (char_is_alnum(char_at(text, len)) || is_one_of(char_at(text, len), more))
		len++;
	return len;
}

/* A name may not touch a number: "1id" is one token for some servers and two for others. */
static size_t measure_number(struct span text)
{
	const size_t len = measure_word(text, "_+-.");
	for (size_t i = 0; i < len; i++)
		if (!is_one_of(text.ptr[i], "0123456789+-.eE"))
			return 0;
	return char_is_digit(text.ptr[len - 1]) ? len : 0;
}

struct token graphql_next(struct span *rest)
{
	const struct span text = skip_ignored(*rest);
	const char first = char_at(text, 0);
	enum token_kind kind = TOKEN_MARK;
	size_t len = 0;
	if (text.len == 0)
		return (struct token){ TOKEN_END, text };
	if (first == '"') {
		kind = TOKEN_STRING;
		len = span_starts(text, TRIPLE) ? measure_block_string(text) : measure_string(text);
	} else if (char_is_digit(first) || first == '-') {
		kind = TOKEN_NUMBER;
		len = measure_number(text);
	} else if (char_is_alnum(first) || first == '_') {
		kind = TOKEN_NAME;
		len = measure_word(text, "_");
	} else {
		len = span_starts(text, SPAN("...")) ? 3 : is_one_of(first, "!$():=@[]{}") ? 1 : 0;
	}
	*rest = span_skip(text, len);
	return (struct token){ len > 0 ? kind : TOKEN_BAD, span_head(text, len) };
}
