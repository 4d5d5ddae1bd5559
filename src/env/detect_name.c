#include "env/detect.h"

/* `word` is in lower case. */
static inline bool ends_fold(struct span text, struct span word)
{
	if (text.len < word.len)
		return false;
	for (size_t i = 1; i <= word.len; i++)
		if ((text.ptr[text.len - i] | 0x20) != word.ptr[word.len - i])
			return false;
	return true;
}

#define IS(text, word) ((text).len == sizeof(word) - 1 && ends_fold(text, SPAN(word)))

/* The list becomes code, which the compiler sorts by length and letter. */
static bool marks_secret(struct span word)
{
#define SECRET(text) || IS(word, text)
#define ENDING(text) || ends_fold(word, SPAN(text))
#define PLAIN(before, text)
#define ABOUT(text)
	return false
#include "data/env/words.def"
		;
#undef SECRET
#undef ENDING
#undef PLAIN
#undef ABOUT
}

/* Whether `word`, between the one `before` it and the name's `last`, is no secret after all. */
static bool is_excused(struct span before, struct span word, struct span last)
{
	static const struct {
		const char *before;
		const char *word;
		const char *last;
	} excuses[] = {
#define SECRET(text)
#define ENDING(text)
#define PLAIN(before, text) { before, text, NULL },
#define ABOUT(text) { NULL, NULL, text },
#include "data/env/words.def"
	};
	for (size_t i = 0; i < sizeof(excuses) / sizeof(excuses[0]); i++)
		if (excuses[i].last ? span_equal_fold(last, span_of(excuses[i].last))
				    : span_equal_fold(word, span_of(excuses[i].word)) &&
					      span_equal_fold(before, span_of(excuses[i].before)))
			return true;
	return false;
}

static bool is_upper(char c)
{
	return c >= 'A' && c <= 'Z';
}

static bool is_lower(char c)
{
	return c >= 'a' && c <= 'z';
}

/* Takes the next word from *rest; an empty one at the end. "APIKey" is one word, "apiKey" two. */
static inline struct span next_word(struct span *rest)
{
	const char *const end = rest->ptr + rest->len;
	const char *start = rest->ptr;
	while (start < end && !is_upper(*start) && !is_lower(*start))
		start++;
	const char *at = start;
	while (at < end && is_upper(*at))
		at++;
	while (at < end && is_lower(*at))
		at++;
	*rest = span_make(at, (size_t)(end - at));
	return span_make(start, (size_t)(at - start));
}

static struct span last_word(struct span name)
{
	struct span last = SPAN("");
	for (struct span word = next_word(&name); word.len > 0; word = next_word(&name))
		last = word;
	return last;
}

bool detect_name(struct span name)
{
	struct span before = SPAN("");
	struct span last = SPAN("");
	struct span rest = name;
	while (rest.len > 0) {
		const struct span word = next_word(&rest);
		if (marks_secret(word)) {
			last = last.len > 0 ? last : last_word(name);
			if (!is_excused(before, word, last))
				return true;
		}
		before = word;
	}
	return false;
}
