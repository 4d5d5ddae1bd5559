#include "env/detect.h"
#include "env/sieve.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static const struct {
	struct span word;
	bool whole;
} marks[] = {
#define SECRET(word) { SPAN_INIT(word), true },
#define ENDING(word) { SPAN_INIT(word), false },
#include "data/env/secret_words.def"
};

/* Either the two words side by side, or with no `before` the last word of the name. */
static const struct {
	struct span before;
	struct span word;
} excuses[] = {
#define PLAIN(before, word) { SPAN_INIT(before), SPAN_INIT(word) },
#define ABOUT(word) { { NULL, 0 }, SPAN_INIT(word) },
#include "data/env/plain_words.def"
};

static bool is_upper(char c)
{
	return c >= 'A' && c <= 'Z';
}

static bool is_lower(char c)
{
	return c >= 'a' && c <= 'z';
}

/* Whether one word runs on from name[at - 1] to name[at]. "APIKey" is one word, and "apiKey" two. */
static bool joins(struct span name, size_t at)
{
	if (at == 0 || at == name.len)
		return false;
	const char left = name.ptr[at - 1];
	const char right = name.ptr[at];
	return is_upper(left) ? is_upper(right) || is_lower(right) : is_lower(left) && is_lower(right);
}

/* The last word before name[end]; empty if there is none. */
static struct span word_before(struct span name, size_t end)
{
	while (end > 0 && !is_upper(name.ptr[end - 1]) && !is_lower(name.ptr[end - 1]))
		end--;
	size_t start = end > 0 ? end - 1 : 0;
	while (joins(name, start))
		start--;
	return span_make(name.ptr + start, end - start);
}

static bool marks_secret(struct span word)
{
	for (size_t i = 0; i < COUNT_OF(marks); i++)
		if (word.len >= marks[i].word.len &&
		    span_equal_fold(marks[i].whole ? word : span_skip(word, word.len - marks[i].word.len),
				    marks[i].word))
			return true;
	return false;
}

static bool is_excused(struct span before, struct span word, struct span last)
{
	for (size_t i = 0; i < COUNT_OF(excuses); i++)
		if (excuses[i].before.ptr
			    ? span_equal_fold(word, excuses[i].word) && span_equal_fold(before, excuses[i].before)
			    : span_equal_fold(last, excuses[i].word))
			return true;
	return false;
}

/* With the last three letters of each mark, in either case. */
static void fill(struct sieve *sieve)
{
	for (size_t i = 0; i < COUNT_OF(marks); i++) {
		const struct span ending = span_skip(marks[i].word, marks[i].word.len - 3);
		for (size_t place = 0; place < 3; place++) {
			sieve_allow(sieve, i, place, ending.ptr[place]);
			sieve_allow(sieve, i, place, (char)(ending.ptr[place] - 'a' + 'A'));
		}
	}
	sieve->filled = true;
}

bool detect_name(struct span name)
{
	static struct sieve sieve;
	struct span last = SPAN("");
	if (!sieve.filled)
		fill(&sieve);
	for (size_t at = 0; (at = sieve_next(&sieve, name, at)) < name.len; at++) {
		const struct span word = joins(name, at + 3) ? SPAN("") : word_before(name, at + 3);
		if (word.len == 0 || !marks_secret(word))
			continue;
		last = last.len > 0 ? last : word_before(name, name.len);
		if (!is_excused(word_before(name, (size_t)(word.ptr - name.ptr)), word, last))
			return true;
	}
	return false;
}
