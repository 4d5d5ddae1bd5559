#include "plan/mask.h"

#include "env/detect.h"
#include "env/dotenv.h"
#include "plan/gitconfig.h"

enum {
	LOGIN_LENGTH_MAX = 19, /* a longer user name in a URL is taken for a token */
};

/* Copies *rest up to `part`, which lies within it, and puts `instead` in the place of `part`. */
static void replace(struct span *rest, struct span part, const char *instead, struct buf *out)
{
	const size_t before = (size_t)(part.ptr - rest->ptr);
	buf_add(out, span_head(*rest, before));
	buf_add(out, span_of(instead));
	*rest = span_skip(*rest, before + part.len);
}

static void mask_shapes(struct span text, struct buf *out)
{
	for (struct detection secret; detect_value(text, &secret) && secret.found.len > 0;)
		replace(&text, secret.found, "ambit-masked", out);
	buf_add(out, text);
}

/* ${NAME}, $NAME and $(command) say where a secret is, and are none. */
static bool is_reference(struct span value)
{
	if (span_starts(value, SPAN("$(")))
		return true;
	if (!span_eat(&value, SPAN("$")))
		return false;
	if (span_ends(value, SPAN("}")) && span_eat(&value, SPAN("{")))
		value.len--;
	for (size_t i = 0; i < value.len; i++) {
		const char c = value.ptr[i];
		if (c != '_' && c == char_lower(c) && !(i > 0 && char_is_digit(c)))
			return false;
	}
	return true;
}

static bool is_secret(struct span name, struct span value)
{
	return detect_name(name) && !detect_harmless(value) && !is_reference(value);
}

/* Finds the name and value in a line such as `TOKEN: abc` or `TOKEN="abc`, which some readers take. */
static void split_malformed(struct dotenv_entry *entry)
{
	struct span line = span_trim(entry->value);
	span_eat(&line, SPAN("export "));
	size_t len = 0;
	while (len < line.len && (char_is_alnum(line.ptr[len]) || line.ptr[len] == '_'))
		len++;
	struct span rest = span_trim(span_skip(line, len));
	if (span_eat(&rest, SPAN("=")) || span_eat(&rest, SPAN(":"))) {
		entry->name = span_head(line, len);
		entry->value = span_trim(rest);
	}
}

/* The stand-in is the name's placeholder, so the file works as it is under --secret NAME. */
static void mask_entries(struct span text, bool in_comment, struct buf *out)
{
	struct dotenv file = { .rest = text };
	for (struct dotenv_entry entry; dotenv_next(&file, &entry);) {
		char placeholder[PLACEHOLDER_SIZE];
		if (entry.problem && !in_comment)
			split_malformed(&entry);
		if (!is_secret(entry.name, entry.value))
			continue;
		placeholder_make(entry.name, entry.value, placeholder);
		replace(&text, entry.value, placeholder, out);
	}
	buf_add(out, text);
}

static void mask_comments(struct span text, struct buf *out)
{
	while (text.len > 0) {
		const struct span start = text;
		const struct span line = span_head(start, span_cut(&text, '\n').len + 1);
		size_t lead = 0;
		while (lead < line.len && strchr("#; \t", line.ptr[lead]))
			lead++;
		const bool comment = span_trim(span_head(line, lead)).len > 0;
		buf_add(out, comment ? span_head(line, lead) : line);
		if (comment)
			mask_entries(span_skip(line, lead), true, out);
	}
}

bool mask_dotenv(struct span text, struct buf *out)
{
	AUTO_BUF struct buf narrow = { 0 };
	AUTO_BUF struct buf shapeless = { 0 };
	AUTO_BUF struct buf nameless = { 0 };
	/* Without its mark and its NUL bytes, UTF-16 reads as ASCII. */
	if (!span_eat(&text, SPAN("\xff\xfe")))
		span_eat(&text, SPAN("\xfe\xff"));
	while (text.len > 0)
		buf_add(&narrow, span_cut(&text, '\0'));
	/* Shapes come first, since a private key may run over many lines with no quotes. */
	mask_shapes(buf_span(&narrow), &shapeless);
	mask_entries(buf_span(&shapeless), false, &nameless);
	mask_comments(buf_span(&nameless), out);
	return !span_equal(buf_span(out), buf_span(&narrow));
}

static bool is_secret_setting(const struct git_setting *setting)
{
	struct span value = span_of(setting->value);
	if (git_setting_is(setting, "http", "extraheader")) {
		const struct span header = span_cut(&value, ':');
		return span_equal_fold(header, SPAN("authorization")) || span_equal_fold(header, SPAN("cookie")) ||
		       detect_name(header);
	}
	/* Keys run their words together, and user.signingKey and http.sslKey only name a key. */
	const struct span key = span_of(setting->key);
	return !detect_harmless(value) &&
	       (span_ends(key, SPAN("token")) || span_ends(key, SPAN("pass")) || span_ends(key, SPAN("password")) ||
		span_ends(key, SPAN("secret")) || span_ends(key, SPAN("apikey"))) &&
	       !span_is(key, "askpass");
}

static void drop_settings(struct span text, struct buf *out)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct git_settings settings = git_config_parse(&arena, text);
	for (size_t i = 0; i < settings.count; i++)
		if (is_secret_setting(&settings.items[i]))
			replace(&text, settings.items[i].written, "# ambit has masked a credential here", out);
	buf_add(out, text);
}

/* The "user:password@" at the start of what follows a URL's scheme, or an empty span. */
static struct span login_of(struct span url)
{
	size_t len = 0;
	for (size_t i = 0; i < url.len && url.ptr[i] != '/' && url.ptr[i] != '"' && !char_is_space(url.ptr[i]); i++)
		len = url.ptr[i] == '@' ? i + 1 : len;
	return span_head(url, len);
}

static void drop_logins(struct span text, struct buf *out)
{
	struct span rest = text;
	for (const char *at; rest.len > 0 && (at = memmem(rest.ptr, rest.len, "://", 3));) {
		const bool ssh = span_ends(span_head(rest, (size_t)(at - rest.ptr)), SPAN("ssh"));
		rest = span_skip(rest, (size_t)(at - rest.ptr) + 3);
		const struct span login = login_of(rest);
		if (memchr(login.ptr, ':', login.len) || (!ssh && login.len > LOGIN_LENGTH_MAX + 1))
			replace(&text, login, "", out);
	}
	buf_add(out, text);
}

bool mask_git_config(struct span text, struct buf *out)
{
	AUTO_BUF struct buf fewer = { 0 };
	AUTO_BUF struct buf anonymous = { 0 };
	drop_settings(text, &fewer);
	drop_logins(buf_span(&fewer), &anonymous);
	mask_shapes(buf_span(&anonymous), out);
	return !span_equal(buf_span(out), text);
}
