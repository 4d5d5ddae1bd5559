#include "policy/grant.h"

#include "base/buf.h"
#include "policy/words.h"

enum {
	TOKEN_MAX = 64,
	METHODS_MAX = 32,
	GRANT_PATH_MAX = 2048,
};

/* Undoes percent-encoding. False for a broken escape or a control character. */
static bool decode(struct span text, struct buf *out)
{
	buf_resize(out, 0);
	for (size_t i = 0; i < text.len; i++) {
		char c = text.ptr[i];
		if (c == '%') {
			if (i + 2 >= text.len || char_hex(text.ptr[i + 1]) < 0 || char_hex(text.ptr[i + 2]) < 0)
				return false;
			c = (char)(char_hex(text.ptr[i + 1]) * 16 + char_hex(text.ptr[i + 2]));
			i += 2;
		}
		/* 0xc0 and 0xc1 start overlong UTF-8, a second spelling of "." and "/". */
		if ((uint8_t)c < ' ' || (uint8_t)c == 0xc0 || (uint8_t)c == 0xc1)
			return false;
		buf_add_char(out, c);
	}
	return true;
}

/* Whether some server could read a decoded segment as a step up: servers split at \ too, drop ";x", or decode twice. */
static bool may_climb(const char *segment)
{
	for (const char *piece = segment;; piece++) {
		const size_t len = strcspn(piece, "/\\;?#");
		if (piece[0] == '.' && strspn(piece, ". ") == len)
			return true;
		piece += len;
		if (!piece[0])
			return strcasestr(segment, "%2e") || strcasestr(segment, "%2f") || strcasestr(segment, "%5c") ||
			       strstr(segment, "%25");
	}
}

static bool path_is_plain(struct span path)
{
	AUTO_BUF struct buf segment = { 0 };
	if (!span_starts(path, SPAN("/")) || memchr(path.ptr, '#', path.len))
		return false;
	while (path.len > 0)
		if (!decode(span_cut(&path, '/'), &segment) || may_climb(buf_text(&segment)))
			return false;
	return true;
}

/* Splits before it decodes, so that %2F never ends a segment. */
static bool path_has_prefix(struct span path, struct span prefix)
{
	AUTO_BUF struct buf wanted = { 0 };
	AUTO_BUF struct buf given = { 0 };
	while (prefix.len > 0)
		if (!decode(span_cut(&prefix, '/'), &wanted) || !decode(span_cut(&path, '/'), &given) ||
		    !span_equal(buf_span(&wanted), buf_span(&given)))
			return false;
	return true;
}

bool grant_bars_method(struct span method)
{
	return span_is(method, "TRACE") || span_is(method, "TRACK") || span_is(method, "CONNECT");
}

const char *grant_refuse_request(const struct grant *grant, struct span method, struct span target)
{
	if (grant_bars_method(method))
		return "no secret goes with this method";
	bool listed = grant->methods.count == 0;
	for (size_t i = 0; i < grant->methods.count; i++)
		listed = listed || span_is(method, grant->methods.items[i]);
	if (!listed)
		return "the secret is not granted for this method";
	if (!grant->path)
		return NULL;
	const struct span path = span_cut(&target, '?');
	if (!path_is_plain(path))
		return "the path has a dot segment or an ambiguous escape";
	return path_has_prefix(path, span_of(grant->path)) ? NULL : "the secret is not granted for this path";
}

bool grant_set_path(struct arena *arena, struct span path, struct grant *grant, struct error *err)
{
	if (path.len > GRANT_PATH_MAX || !word_made_of(path, "/-._~%!$&'()+,;=:@") || !path_is_plain(path))
		return fail(err, "write a prefix such as /api/v1, with no wildcard, query or dot segment",
			    "%s is not a path", word_quote(arena, path));
	while (span_ends(path, SPAN("/")))
		path.len--;
	grant->path = path.len > 0 ? arena_copy(arena, path) : NULL;
	return true;
}

bool grant_parse_host(struct arena *arena, struct span text, struct grant *grant, struct error *err)
{
	char name[HOST_NAME_SIZE];
	struct span rest = text;
	const struct span host = span_cut(&rest, '/');
	grant->port = HTTPS_PORT;
	if (!host_port_parse(host, name, &grant->port))
		return fail(err, "write HOST[:PORT][/PATH], with no scheme and no wildcard",
			    "%s is not a host for a secret", word_quote(arena, text));
	grant->host = arena_copy(arena, span_of(name));
	return host.len == text.len || grant->path || grant_set_path(arena, span_skip(text, host.len), grant, err);
}

bool grant_parse(struct arena *arena, struct span text, struct grant *grant, struct error *err)
{
	struct span host = text;
	const struct span name = span_cut(&host, '@');
	if (!word_is_variable(name))
		return fail(err, "write NAME or NAME@HOST, never the value",
			    "the secret's name is not that of a variable");
	grant->name = arena_copy(arena, name);
	return name.len == text.len || grant_parse_host(arena, host, grant, err);
}

bool grant_set_header(struct arena *arena, struct span header, struct grant *grant, struct error *err)
{
	static const char *const framing[] = { "host",    "content-length", "transfer-encoding", "connection",
					       "upgrade", "expect",         "accept-encoding" };
	bool fits = word_made_of(header, "-_") && header.len <= TOKEN_MAX;
	for (size_t i = 0; i < COUNT(framing); i++)
		fits = fits && !span_equal_fold(header, span_of(framing[i]));
	if (!fits)
		return fail(err, "name the header alone, such as X-Api-Token", "%s is not a header for a secret",
			    word_quote(arena, header));
	grant->header = arena_copy(arena, header);
	return true;
}

bool grant_add_method(struct arena *arena, struct span method, struct grant *grant, struct error *err)
{
	if (!word_made_of(method, "-") || method.len > TOKEN_MAX || grant->methods.count >= METHODS_MAX)
		return fail(err, "list up to 32, such as [GET, POST]", "%s cannot be added as a method",
			    word_quote(arena, method));
	char *const upper = arena_copy(arena, method);
	for (char *c = upper; *c; c++)
		*c = (char)(*c >= 'a' ? *c - ('a' - 'A') : *c);
	strings_add(arena, &grant->methods, upper);
	return true;
}

bool policy_allow_grant(struct policy *policy, const struct grant *grant, struct error *err)
{
	char host[HOST_TEXT_SIZE];
	return !grant->host ||
	       policy_allow(policy, host_port_format(grant->host, grant->port, host), grant->origin, err);
}

bool policy_add_grant(struct policy *policy, const struct grant *grant, struct error *err)
{
	if (policy->secrets.count >= POLICY_SECRETS_MAX)
		return fail(err, "grant fewer", "the list is over the limit of %d secrets", POLICY_SECRETS_MAX);
	*LIST_PUSH(policy->arena, &policy->secrets) = *grant;
	return policy_allow_grant(policy, grant, err);
}
