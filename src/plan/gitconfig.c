#include "plan/gitconfig.h"

#include "base/buf.h"

static char take(struct span *rest)
{
	const char c = (char)(rest->len > 0 ? rest->ptr[0] : '\n');
	*rest = span_skip(*rest, 1);
	return c;
}

static const char *take_name(struct arena *arena, struct span *rest)
{
	size_t len = 0;
	while (len < rest->len && (char_is_alnum(rest->ptr[len]) || rest->ptr[len] == '-'))
		len++;
	char *const name = arena_alloc(arena, len + 1);
	for (size_t i = 0; i < len; i++)
		name[i] = char_lower(take(rest));
	return name;
}

/* After the "[": name], name.subsection] or name "subsection"] */
static void take_header(struct arena *arena, struct span *rest, struct git_setting *setting)
{
	AUTO_BUF struct buf subsection = { 0 };
	bool quoted = false;
	setting->section = take_name(arena, rest);
	span_eat(rest, SPAN("."));
	for (char c = take(rest); c != '\n' && (quoted || c != ']'); c = take(rest)) {
		if (c == '"')
			quoted = !quoted;
		else if (quoted || !char_is_space(c))
			buf_add_char(&subsection, (char)(c == '\\' ? take(rest) : c));
	}
	setting->subsection = arena_copy(arena, buf_span(&subsection));
}

static void take_escape(struct span *rest, struct buf *value)
{
	span_eat(rest, SPAN("\r"));
	const char c = take(rest);
	if (c != '\n')
		buf_add_char(value, (char)(c == 'n' ? '\n' : c == 't' ? '\t' : c == 'b' ? '\b' : c));
}

/* Takes what follows a key, up to the end of the line but not the newline. */
static const char *take_value(struct arena *arena, struct span *rest)
{
	AUTO_BUF struct buf value = { 0 };
	bool assigned = false;
	bool quoted = false;
	bool comment = false;
	size_t kept = 0;
	while (rest->len > 0 && rest->ptr[0] != '\n') {
		const char c = take(rest);
		comment |= !quoted && (c == '#' || c == ';');
		if (comment || !assigned) {
			assigned |= !comment && c == '=';
			continue;
		}
		const bool loose_space = !quoted && char_is_space(c);
		if (c == '"')
			quoted = !quoted;
		else if (c == '\\')
			take_escape(rest, &value);
		else if (!loose_space || value.len > 0)
			buf_add_char(&value, c);
		kept = loose_space ? kept : value.len;
	}
	return assigned ? arena_copy(arena, span_head(buf_span(&value), kept)) : "true";
}

struct git_settings git_config_parse(struct arena *arena, struct span text)
{
	struct git_settings settings = { 0 };
	struct git_setting setting = { .section = "", .subsection = "" };
	while (text.len > 0) {
		const struct span start = text;
		if (char_is_alnum(text.ptr[0])) {
			setting.key = take_name(arena, &text);
			setting.value = take_value(arena, &text);
			setting.written = span_head(start, start.len - text.len);
			*LIST_PUSH(arena, &settings) = setting;
			continue;
		}
		const char c = take(&text);
		if (c == '[')
			take_header(arena, &text, &setting);
		else if (c == '#' || c == ';')
			span_cut(&text, '\n');
	}
	return settings;
}

bool git_setting_is(const struct git_setting *setting, const char *section, const char *key)
{
	return strcmp(setting->section, section) == 0 && strcmp(setting->key, key) == 0;
}

const char *git_settings_get(const struct git_settings *settings, const char *section, const char *key)
{
	for (size_t i = settings->count; i-- > 0;)
		if (git_setting_is(&settings->items[i], section, key) && !settings->items[i].subsection[0])
			return settings->items[i].value;
	return NULL;
}

static bool is_github_word(struct span word)
{
	for (size_t i = 0; i < word.len; i++)
		if (!char_is_alnum(word.ptr[i]) && word.ptr[i] != '-' && word.ptr[i] != '_' && word.ptr[i] != '.')
			return false;
	return word.len > 0 && !span_is(word, ".") && !span_is(word, "..");
}

const char *git_url_github(struct arena *arena, const char *url)
{
	const char *const scheme_end = strstr(url, "://");
	struct span path = span_of(scheme_end ? scheme_end + 3 : url);
	struct span authority = span_cut(&path, scheme_end ? '/' : ':');
	while (memchr(authority.ptr, '@', authority.len))
		span_cut(&authority, '@');
	const struct span host = span_cut(&authority, ':');
	span_eat(&path, SPAN("/"));
	const struct span owner = span_cut(&path, '/');
	struct span name = span_cut(&path, '/');
	if (span_ends(name, SPAN(".git")))
		name.len -= strlen(".git");
	if (!(span_equal_fold(host, SPAN("github.com")) || span_equal_fold(host, SPAN("ssh.github.com"))) ||
	    path.len > 0 || !is_github_word(owner) || !is_github_word(name))
		return NULL;
	return arena_printf(arena, "%.*s/%.*s", SPAN_ARG(owner), SPAN_ARG(name));
}
