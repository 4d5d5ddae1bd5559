#include "policy/words.h"

#include "env/detect.h"

enum {
	WORD_MAX = 32,
	QUOTE_MAX = 80,
};

static bool same_letter(char a, char b)
{
	return char_lower(a) == char_lower(b) || (a == '-' && b == '_') || (a == '_' && b == '-');
}

static size_t least(size_t a, size_t b)
{
	return a < b ? a : b;
}

size_t word_slips(struct span a, struct span b)
{
	size_t slips[WORD_MAX + 1][WORD_MAX + 1];
	if (a.len > WORD_MAX || b.len > WORD_MAX)
		return WORD_MAX;
	for (size_t i = 0; i <= a.len; i++) {
		for (size_t j = 0; j <= b.len; j++) {
			size_t best = i + j;
			if (i > 0 && j > 0)
				best = least(slips[i - 1][j - 1] + !same_letter(a.ptr[i - 1], b.ptr[j - 1]),
					     least(slips[i - 1][j], slips[i][j - 1]) + 1);
			if (i > 1 && j > 1 && same_letter(a.ptr[i - 1], b.ptr[j - 2]) &&
			    same_letter(a.ptr[i - 2], b.ptr[j - 1]))
				best = least(best, slips[i - 2][j - 2] + 1);
			slips[i][j] = best;
		}
	}
	return slips[a.len][b.len];
}

bool word_next(struct span *rest, struct span *word)
{
	while (rest->len > 0) {
		*word = span_trim(span_cut(rest, ','));
		if (word->len > 0)
			return true;
	}
	return false;
}

struct span word_unquote(struct span text)
{
	const bool quoted =
		text.len > 2 && (text.ptr[0] == '"' || text.ptr[0] == '\'') && text.ptr[text.len - 1] == text.ptr[0];
	return quoted ? span_make(text.ptr + 1, text.len - 2) : text;
}

bool word_made_of(struct span text, const char *extra)
{
	for (size_t i = 0; i < text.len; i++)
		if (!char_is_alnum(text.ptr[i]) && (text.ptr[i] == '\0' || !strchr(extra, text.ptr[i])))
			return false;
	return text.len > 0;
}

bool word_is_variable(struct span text)
{
	return word_made_of(text, "_") && !char_is_digit(text.ptr[0]) && !detect_value(text, NULL);
}

const char *word_quote(struct arena *arena, struct span text)
{
	struct span rest = text;
	const struct span shown = span_head(span_cut(&rest, '='), QUOTE_MAX);
	if (detect_value(text, NULL))
		return "a value that looks like a secret";
	return arena_printf(arena, "\"%.*s%s\"", SPAN_ARG(shown),
			    shown.len == text.len        ? ""
			    : text.ptr[shown.len] == '=' ? "=..."
							 : "...");
}
