#include "env/detect.h"

#include "env/sieve.h"

#define PLACEHOLDER_START "ambit_placeholder_"
#define PLACEHOLDER_END "_not_a_secret"

enum {
	PREFIX_MAX = 32,
	PEM_LABEL_MAX = 48,
};

enum alphabet {
	HEX,
	UPPER, /* capitals and digits, in exactly the stated number: English words in capitals are no keys */
	LETTERS,
	ALNUM,
	WORD,   /* and _ - */
	DOTTED, /* and . */
	PADDED, /* and = */
	BASE64,
};

struct shape {
	struct span prefix;
	enum alphabet alphabet;
	size_t least;
	const char *what;
	const char *host;
};

static const struct shape shapes[] = {
#define SHAPE(prefix, alphabet, least, what, host) { SPAN_INIT(prefix), alphabet, least, what, host },
#include "data/env/shapes.def"
#undef SHAPE
};
static const struct shape *const shapes_end = shapes + sizeof(shapes) / sizeof(shapes[0]);

static bool in_alphabet(char c, enum alphabet alphabet)
{
	switch (alphabet) {
	case HEX:
		return char_hex(c) >= 0;
	case UPPER:
		return char_is_digit(c) || (c >= 'A' && c <= 'Z');
	case LETTERS:
		return char_is_alnum(c) && !char_is_digit(c);
	case BASE64:
		return char_is_alnum(c) || c == '+' || c == '/' || c == '=';
	default:
		return char_is_alnum(c) || (alphabet >= WORD && (c == '_' || c == '-')) ||
		       (alphabet >= DOTTED && c == '.') || (alphabet == PADDED && c == '=');
	}
}

/* The start of `text`, as far as it keeps to the alphabet. */
static struct span run_of(struct span text, enum alphabet alphabet)
{
	size_t len = 0;
	while (len < text.len && in_alphabet(text.ptr[len], alphabet))
		len++;
	return span_head(text, len);
}

/* The start of `text`, up to a space or one of `stops`. */
static struct span run_until(struct span text, const char *stops)
{
	size_t len = 0;
	while (len < text.len && !char_is_space(text.ptr[len]) && !strchr(stops, text.ptr[len]))
		len++;
	return span_head(text, len);
}

/* Where `word` first stands in `text`, or text.len. */
static size_t index_of(struct span text, struct span word)
{
	size_t at = 0;
	while (at < text.len && !span_starts(span_skip(text, at), word))
		at++;
	return at;
}

/* Whether a word may begin at `at`: after punctuation, or after an escape such as %3D or \n. */
static bool begins_word(struct span text, size_t at)
{
	return at == 0 || !char_is_alnum(text.ptr[at - 1]) || (at >= 2 && text.ptr[at - 2] == '\\') ||
	       (at >= 3 && text.ptr[at - 3] == '%');
}

static bool match_token(struct span text, struct detection *out)
{
	for (const struct shape *shape = shapes; shape < shapes_end; shape++) {
		struct span rest = text;
		if (text.ptr[0] != shape->prefix.ptr[0] || !span_eat(&rest, shape->prefix))
			continue;
		if (span_starts(rest, SPAN(PLACEHOLDER_START)))
			return false;
		const size_t len =
			run_of(shape->alphabet == UPPER ? span_head(rest, shape->least + 1) : rest, shape->alphabet)
				.len;
		if (shape->alphabet == UPPER ? len == shape->least : len >= shape->least) {
			*out = (struct detection){ span_head(text, shape->prefix.len + len), shape->what, shape->host };
			return true;
		}
	}
	return false;
}

static bool match_pem(struct span text, struct detection *out)
{
	struct span rest = text;
	if (!span_eat(&rest, SPAN("-----BEGIN ")))
		return false;
	struct span label = span_head(rest, PEM_LABEL_MAX);
	label = span_cut(&label, '-');
	if (index_of(label, SPAN("PRIVATE KEY")) == label.len)
		return false;
	size_t end = index_of(text, SPAN("-----END "));
	end += 5 + index_of(span_skip(text, end + 5), SPAN("-----"));
	*out = (struct detection){ span_head(text, end + 5), "a private key", NULL };
	return true;
}

/* The three ways in which base64 writes an opening brace and the quote or space after it. */
static bool begins_json(struct span text)
{
	return text.len >= 10 && span_eat(&text, SPAN("ey")) &&
	       (text.ptr[0] == 'J' || text.ptr[0] == 'I' || text.ptr[0] == 'A');
}

/* `dot` is the first of the two. Starting there, no part is read more than twice. */
static bool match_jwt(struct span text, size_t dot, struct detection *out)
{
	if (!begins_json(span_skip(text, dot + 1)))
		return false;
	const size_t second = dot + 1 + run_of(span_skip(text, dot + 1), WORD).len;
	if (second == text.len || text.ptr[second] != '.')
		return false;
	size_t start = dot;
	for (size_t at = dot; at > 0 && in_alphabet(text.ptr[at - 1], WORD); at--)
		if (begins_json(span_skip(span_head(text, dot), at - 1)) && begins_word(text, at - 1))
			start = at - 1;
	const size_t end = second + 1 + run_of(span_skip(text, second + 1), WORD).len;
	*out = (struct detection){ span_make(text.ptr + start, end - start), "a JSON Web Token", NULL };
	return start < dot;
}

static bool is_password(struct span text)
{
	return !detect_harmless(text) && !span_starts(text, SPAN("${"));
}

/* `rest` follows a "://". */
static bool match_url(struct span rest, struct detection *out)
{
	const struct span user = run_until(rest, ":/?#[\"");
	rest = span_skip(rest, user.len);
	if (!span_eat(&rest, SPAN(":")))
		return false;
	/* People leave / ? # in a password unescaped, so only a port or a finished user:password@ lets them end it. */
	bool port = true;
	size_t len = 0;
	for (size_t at = 0; at < rest.len && !char_is_space(rest.ptr[at]); at++) {
		const char c = rest.ptr[at];
		if (((port || len > 0) && strchr("/?#,\"", c)) || span_starts(span_skip(rest, at), SPAN("://")))
			break;
		/* An image's digest, as in docker://name:tag@sha256:..., is no host. */
		if (c == '@' && !span_starts(span_skip(rest, at), SPAN("@sha256:")))
			len = at;
		port = port && (char_is_digit(c) || c == '@');
	}
	*out = (struct detection){ span_head(rest, len), "a password in a URL", NULL };
	return is_password(out->found);
}

/* As in a JDBC or ODBC connection string. `equals` is the sign after the word. */
static bool match_setting(struct span text, size_t equals, struct detection *out)
{
	const struct span word = SPAN("password");
	if (equals < word.len || !span_equal_fold(span_make(text.ptr + equals - word.len, word.len), word))
		return false;
	const struct span rest = span_skip(text, equals + 1);
	if (span_starts(rest, SPAN("${")))
		return false;
	*out = (struct detection){ run_until(rest, ";&"), "a password in a setting", NULL };
	return is_password(out->found);
}

static bool match_at(struct span text, size_t at, struct detection *out)
{
	struct span rest = span_skip(text, at);
	if (span_eat(&rest, SPAN("://")))
		return match_url(rest, out);
	if (rest.ptr[2] == '=')
		return match_setting(text, at + 2, out);
	if (rest.ptr[0] == '.')
		return match_jwt(text, at, out);
	return match_pem(rest, out) || (begins_word(text, at) && match_token(rest, out));
}

static void add_start(struct sieve *sieve, const char *start)
{
	for (size_t place = 0; place < 3; place++)
		sieve_allow(sieve, (uint8_t)start[0], place, start[place]);
}

/* All that match_at can find starts with one of these. */
static void fill(struct sieve *sieve)
{
	static const char *const starts[] = { "://", "rd=", "RD=", ".ey", "---" };
	for (size_t i = 0; i < sizeof(starts) / sizeof(starts[0]); i++)
		add_start(sieve, starts[i]);
	for (const struct shape *shape = shapes; shape < shapes_end; shape++)
		add_start(sieve, shape->prefix.ptr);
	sieve->filled = true;
}

bool detect_value(struct span text, struct detection *out)
{
	static struct sieve sieve;
	struct detection detection;
	if (!sieve.filled)
		fill(&sieve);
	for (size_t at = 0; (at = sieve_next(&sieve, text, at)) < text.len; at++) {
		if (!match_at(text, at, &detection))
			continue;
		if (out)
			*out = detection;
		return true;
	}
	return false;
}

bool detect_harmless(struct span value)
{
	static const char *const switches[] = { "", "0", "1", "true", "false", "yes", "no", "on", "off", "none" };
	for (size_t i = 0; value.len <= 5 && i < sizeof(switches) / sizeof(switches[0]); i++)
		if (span_equal_fold(value, span_of(switches[i])))
			return true;
	return placeholder_name(value).len > 0;
}

static char *append(char *end, struct span text)
{
	for (size_t i = 0; i < text.len; i++)
		*end++ = (char)(in_alphabet(text.ptr[i], WORD) ? text.ptr[i] : '_');
	return end;
}

void placeholder_make(struct span name, struct span value, char placeholder[PLACEHOLDER_SIZE])
{
	const struct shape *shape = shapes;
	while (shape < shapes_end && !span_starts(value, shape->prefix))
		shape++;
	char *end = placeholder;
	/* A prefix with a dot or a slash is left out: a placeholder needs no quoting anywhere. */
	if (shape < shapes_end && run_of(shape->prefix, WORD).len == shape->prefix.len)
		end = append(end, shape->prefix);
	end = append(end, SPAN(PLACEHOLDER_START));
	end = append(end, span_head(name, PLACEHOLDER_SIZE - PREFIX_MAX - sizeof(PLACEHOLDER_START PLACEHOLDER_END)));
	end = append(end, SPAN(PLACEHOLDER_END));
	*end = '\0';
}

struct span placeholder_name(struct span text)
{
	if (text.len >= PLACEHOLDER_SIZE || !span_ends(text, SPAN(PLACEHOLDER_END)) ||
	    run_of(text, WORD).len < text.len)
		return SPAN("");
	text.len -= SPAN(PLACEHOLDER_END).len;
	const size_t prefix_len = index_of(text, SPAN(PLACEHOLDER_START));
	return prefix_len <= PREFIX_MAX ? span_skip(text, prefix_len + SPAN(PLACEHOLDER_START).len) : SPAN("");
}
