#include "plan/mask.h"

#include "env/detect.h"
#include "env/dotenv.h"
#include "plan/gitconfig.h"

#define NO_BREAK "\xc2\xa0" /* the space of text that was copied from a web page */

enum {
	LOGIN_LENGTH_MAX = 19, /* a longer user name in a URL is taken for a token */
	BEARER_MIN = 12,
	LABELLED_MIN = 16, /* longer than a date with its hour, as under "firstTokenDate" */
};

/* Copies *rest up to `part`, which lies within it, and puts `instead` in the place of `part`. */
static void replace(struct span *rest, struct span part, const char *instead, struct buf *out)
{
	const size_t before = (size_t)(part.ptr - rest->ptr);
	buf_add(out, span_head(*rest, before));
	buf_add(out, span_of(instead));
	*rest = span_skip(*rest, before + part.len);
}

/* The detector knows no quotes, so `by_name` leaves what follows "password=" to the passes that do. */
static void mask_shapes(struct span text, bool by_name, struct buf *out)
{
	const struct span name = SPAN("password=");
	for (struct detection secret; detect_value(text, &secret) && secret.found.len > 0;) {
		const size_t before = (size_t)(secret.found.ptr - text.ptr);
		if (by_name && before >= name.len &&
		    span_equal_fold(span_make(secret.found.ptr - name.len, name.len), name))
			replace(&text, span_head(secret.found, 0), "", out);
		else
			replace(&text, secret.found, "ambit-masked", out);
	}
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

static bool is_secret(const struct dotenv_entry *entry)
{
	return detect_name(entry->name) && !detect_harmless(entry->value) &&
	       (entry->quote == '\'' || !is_reference(entry->value));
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
static void mask_entry(struct span *rest, const struct dotenv_entry *entry, struct buf *out)
{
	char placeholder[PLACEHOLDER_SIZE];
	if (!is_secret(entry))
		return;
	placeholder_make(entry->name, entry->value, placeholder);
	replace(rest, entry->value, placeholder, out);
}

static void mask_entries(struct span text, bool in_comment, struct buf *out)
{
	struct dotenv file = { .rest = text };
	for (struct dotenv_entry entry; dotenv_next(&file, &entry);) {
		if (entry.problem && !in_comment)
			split_malformed(&entry);
		mask_entry(&text, &entry, out);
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

/* How many bytes at the start of `text` are among `others`, or with `alnum` letters or digits. */
static size_t count_run(struct span text, bool alnum, const char *others)
{
	size_t len = 0;
	while (len < text.len && ((alnum && char_is_alnum(text.ptr[len])) || strchr(others, text.ptr[len])))
		len++;
	return len;
}

static bool has_any(struct span text, const char *characters)
{
	for (size_t i = 0; i < text.len; i++)
		if (strchr(characters, text.ptr[i]))
			return true;
	return false;
}

/* The value in `=value` or `": value` at the start of `text`; else an empty span. */
static struct span value_after_name(struct span text)
{
	const bool quoted_name = span_eat(&text, SPAN("\"")) || span_eat(&text, SPAN("'"));
	const size_t blanks = count_run(text, false, " \t");
	text = span_skip(text, blanks);
	const bool colon = quoted_name && span_eat(&text, SPAN(":"));
	if (!colon && (!span_eat(&text, SPAN("=")) || span_starts(text, SPAN("="))))
		return SPAN("");
	text = span_skip(text, colon || blanks > 0 ? count_run(text, false, " \t") : 0);
	const char *const ends = span_eat(&text, SPAN("\""))  ? "\"\r\n"
				 : span_eat(&text, SPAN("'")) ? "'\r\n"
				 : colon                      ? " \t\r\n{["
							      : " \t\r\n&;";
	size_t len = 0;
	while (len < text.len && !strchr(ends, text.ptr[len]))
		len += text.ptr[len] == '\\' ? 2 : 1;
	/* Quotes at the end of a bare value close the text around it. */
	while (strchr(ends, ' ') && len > 0 && len <= text.len && strchr("\"',", text.ptr[len - 1]))
		len--;
	return span_head(text, len);
}

/* What looks like a token after `name`, as in `Bearer WORD`, `"--api-key", "WORD"` or `key: WORD`; else nothing. */
static struct span token_after_name(struct span name, struct span text)
{
	const bool bearer = span_equal_fold(name, SPAN("Bearer"));
	const bool flag = span_starts(name, SPAN("--"));
	const struct span gap =
		span_head(text, count_run(text, false, flag ? NO_BREAK " \t\"'=,\r\n" : NO_BREAK " \t\"'=:"));
	const bool joins = bearer && (span_is(gap, " ") || span_is(gap, NO_BREAK)) ? true
			   : flag ? !has_any(gap, "\r\n") || has_any(gap, ",")
				  : has_any(gap, "=:");
	text = span_skip(text, gap.len);
	if (span_is(gap, ":"))
		span_eat(&text, SPAN("-")); /* ${NAME:-WORD} */
	const struct span word = span_head(text, joins && gap.len > 0 ? count_run(text, true, "-._~+/") : 0);
	const bool fits = word.len >= (bearer ? BEARER_MIN : LABELLED_MIN) && has_any(word, "0123456789") &&
			  !strchr("/.~", word.ptr[0]) && !span_starts(word, SPAN("--")) && !detect_harmless(word);
	return fits ? word : SPAN("");
}

/*
 * Takes *rest up to the end of the next token that follows a secret's name, or with `any_value` of whatever is assigned
 * to one. Only an assigned value comes with its name.
 */
static bool next_labelled(struct span *rest, bool any_value, struct dotenv_entry *entry)
{
	for (char before = '\0'; rest->len > 0;) {
		const struct span name = span_head(*rest, count_run(*rest, true, "_-."));
		const char lead = before;
		before = rest->ptr[0];
		*rest = span_skip(*rest, name.len > 0 ? name.len : 1);
		if (name.len == 0 || lead == '$' || !(detect_name(name) || span_equal_fold(name, SPAN("Bearer"))))
			continue;
		*entry = (struct dotenv_entry){ .name = name, .value = any_value ? value_after_name(*rest) : SPAN("") };
		/* After a slash it is a host, and the colon leads to a port. */
		if (entry->value.len == 0)
			*entry = (struct dotenv_entry){ .value = lead == '/' ? SPAN("")
									     : token_after_name(name, *rest) };
		if (entry->value.len > 0) {
			*rest = span_skip(*rest, (size_t)(entry->value.ptr + entry->value.len - rest->ptr));
			return true;
		}
	}
	return false;
}

struct span mask_find_labelled(struct span text)
{
	struct dotenv_entry entry;
	return next_labelled(&text, false, &entry) ? entry.value : SPAN("");
}

/* Names anywhere else: in a URL's query, a connection string, JSON, arguments or a header, or after another setting. */
static void mask_inner(struct span text, struct buf *out)
{
	struct dotenv_entry entry;
	for (struct span rest = text; next_labelled(&rest, true, &entry);)
		if (entry.name.len > 0)
			mask_entry(&text, &entry, out);
		else
			replace(&text, entry.value, "ambit-masked", out);
	buf_add(out, text);
}

/* Without its mark and its NUL bytes, UTF-16 reads as ASCII. Elsewhere, as in vim's swap files, a NUL ends a line. */
static void drop_nuls(struct span text, struct buf *out)
{
	const bool wide = span_eat(&text, SPAN("\xff\xfe")) || span_eat(&text, SPAN("\xfe\xff")) ||
			  (text.len > 1 && memchr(text.ptr, '\0', 2));
	while (text.len > 0) {
		const struct span part = span_cut(&text, '\0');
		buf_add(out, part);
		if (!wide && part.len > 0 && text.len > 0)
			buf_add_char(out, '\n');
	}
}

bool mask_dotenv(struct span text, struct buf *out)
{
	AUTO_BUF struct buf narrow = { 0 };
	AUTO_BUF struct buf shapeless = { 0 };
	AUTO_BUF struct buf nameless = { 0 };
	AUTO_BUF struct buf tidy = { 0 };
	drop_nuls(text, &narrow);
	/* Shapes come first, since a private key may run over many lines with no quotes. */
	mask_shapes(buf_span(&narrow), true, &shapeless);
	mask_entries(buf_span(&shapeless), false, &nameless);
	mask_comments(buf_span(&nameless), &tidy);
	mask_inner(buf_span(&tidy), out);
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
	/* A proxy needs no scheme, which is how drop_logins finds the others. */
	if (strcmp(setting->key, "proxy") == 0)
		return strchr(setting->value, '@') && !strstr(setting->value, "://");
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

/* A header that is commented out, or that git cannot parse, is as secret as one in force. */
static void drop_headers(struct span text, struct buf *out)
{
	const struct span header = SPAN("authorization:");
	for (struct span rest = text; rest.len > 0; rest = span_skip(rest, 1)) {
		if (!span_equal_fold(span_head(rest, header.len), header))
			continue;
		rest = span_skip(rest, header.len);
		size_t len = 0;
		while (len < rest.len && !strchr("\"'$\r\n", rest.ptr[len]))
			len++;
		if (len == rest.len || rest.ptr[len] != '$')
			replace(&text, span_head(rest, len), " ambit-masked", out);
		rest = span_skip(rest, len);
	}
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
	AUTO_BUF struct buf headless = { 0 };
	AUTO_BUF struct buf anonymous = { 0 };
	drop_settings(text, &fewer);
	drop_headers(buf_span(&fewer), &headless);
	drop_logins(buf_span(&headless), &anonymous);
	mask_shapes(buf_span(&anonymous), false, out);
	return !span_equal(buf_span(out), text);
}

bool mask_submodule_config(struct span text, struct buf *out)
{
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_BUF struct buf fewer = { 0 };
	const struct git_settings settings = git_config_parse(&arena, text);
	struct span rest = text;
	for (size_t i = 0; i < settings.count; i++)
		if (git_setting_is(&settings.items[i], "core", "worktree"))
			replace(&rest, settings.items[i].written, "", &fewer);
	buf_add(&fewer, rest);
	return mask_git_config(buf_span(&fewer), out) || fewer.len < text.len;
}
