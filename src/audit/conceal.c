#include "audit/conceal.h"

#include "env/detect.h"

enum {
	VALUE_MIN = 6, /* a shorter one is in all sorts of text, where stars would only point to it */
	PART_MIN = 16,
};

static void add(struct arena *arena, struct concealed *concealed, struct span value, size_t least)
{
	if (value.len >= least)
		*LIST_PUSH(arena, &concealed->values) = value;
}

static size_t count_before(struct span text, const char *ends)
{
	size_t len = 0;
	while (len < text.len && !strchr(ends, text.ptr[len]))
		len++;
	return len;
}

void conceal_add(struct arena *arena, struct concealed *concealed, struct span value)
{
	value = span_trim(value);
	add(arena, concealed, value, VALUE_MIN);
	/* This is all that a path would keep of it. */
	add(arena, concealed, span_head(value, count_before(value, "?#")), VALUE_MIN);
	/* Of a webhook's URL or an ID:TOKEN pair, a request shows only parts. A URL's host is a name to allow. */
	for (bool in_login = false; value.len > 0;) {
		if (span_eat(&value, SPAN("://")) || (in_login && span_eat(&value, SPAN("@")))) {
			const struct span authority = span_head(value, count_before(value, "/?\" "));
			in_login = memchr(authority.ptr, '@', authority.len) != NULL;
			value = span_skip(value, in_login ? 0 : authority.len);
		}
		size_t len = 0;
		while (len < value.len &&
		       (char_is_alnum(value.ptr[len]) || value.ptr[len] == '-' || value.ptr[len] == '_'))
			len++;
		add(arena, concealed, span_head(value, len), PART_MIN);
		value = span_skip(value, len > 0 ? len : 1);
	}
}

/* The same however it is written in a URL, or in a host's name. */
static char take_char(struct span *text)
{
	char c = text->ptr[0];
	*text = span_skip(*text, 1);
	while (c == '%' && text->len >= 2 && char_hex(text->ptr[0]) >= 0 && char_hex(text->ptr[1]) >= 0) {
		c = (char)(char_hex(text->ptr[0]) * 16 + char_hex(text->ptr[1]));
		*text = span_skip(*text, 2);
	}
	return (char)(c == ' ' ? '+' : char_lower(c));
}

/* How much at the start of `text` is `value`, or a long start of it, as in a message that quotes only so much. */
static size_t match(struct span text, struct span value, bool cut)
{
	size_t len = 0;
	for (size_t same = 0; value.len > 0; same++) {
		struct span rest = span_skip(text, len);
		/* The cut may fall within an escape. */
		if (cut && (rest.len == 0 || (same > 0 && rest.len < 3 && rest.ptr[0] == '%')))
			return text.len;
		if (rest.len == 0 || take_char(&rest) != take_char(&value))
			return same >= PART_MIN ? len : 0;
		len = text.len - rest.len;
	}
	return len;
}

static char *star(struct arena *arena, const char *text, char *copy, struct span part)
{
	copy = copy ? copy : arena_copy(arena, span_of(text));
	memset(copy + (part.ptr - text), '*', part.len);
	return copy;
}

const char *conceal_text(struct arena *arena, const struct concealed *concealed, const char *text, bool cut)
{
	struct detection token;
	char *copy = NULL;
	for (struct span rest = span_of(text); detect_value(rest, &token);) {
		copy = star(arena, text, copy, token.found);
		rest = span_skip(rest, (size_t)(token.found.ptr - rest.ptr) + token.found.len);
	}
	for (size_t i = 0; i < concealed->values.count; i++)
		for (struct span rest = span_of(text); rest.len > 0; rest = span_skip(rest, 1)) {
			const size_t len = match(rest, concealed->values.items[i], cut);
			copy = len > 0 ? star(arena, text, copy, span_head(rest, len)) : copy;
		}
	return copy ? copy : text;
}
