#include "cli/registries.h"

#include "base/file.h"
#include "cli/registries_shared.h"
#include "env/detect.h"

#include <fcntl.h>

void registry_warn(const struct registry_lookup *lookup, const char *subject, const char *problem)
{
	policy_warn(lookup->policy, (struct origin){ lookup->bundle, 0 }, "%s %s; name the registry with --allow",
		    subject, problem);
}

bool registry_trusts(const struct registry_lookup *lookup, const char *path)
{
	if (caller_trusts(lookup->caller, path))
		return true;
	registry_warn(lookup, path, "is not used, since a sandbox can write it");
	return false;
}

bool registry_is_plain(struct span text)
{
	for (size_t i = 0; i < text.len; i++)
		if (!char_is_alnum(text.ptr[i]) && !(text.ptr[i] && strchr("%+,-./:=@_~", text.ptr[i])))
			return false;
	return true;
}

static bool registry_parse(struct arena *arena, struct span url, struct registry *out)
{
	const bool tls = span_eat(&url, SPAN("https://"));
	if (!tls && !span_eat(&url, SPAN("http://")))
		return false;
	struct span authority = span_head(url, strcspn(arena_copy(arena, url), "/?#"));
	struct span path = span_skip(url, authority.len);
	path = span_cut(&path, '?');
	/* In user:12/34@host, a password with a slash would pass for a port and a path. */
	if (!memchr(authority.ptr, '@', authority.len) && memchr(authority.ptr, ':', authority.len) &&
	    memchr(path.ptr, '@', path.len))
		return false;
	while (memchr(authority.ptr, '@', authority.len))
		span_cut(&authority, '@');
	char name[HOST_NAME_SIZE];
	uint16_t port = tls ? HTTPS_PORT : 80;
	if (!host_port_parse(authority, name, &port) || !registry_is_plain(path) || detect_value(path, NULL))
		return false;
	out->host = host_port_format(name, port, arena_alloc(arena, HOST_TEXT_SIZE));
	out->url = arena_printf(arena, "%s://%.*s%.*s", tls ? "https" : "http", SPAN_ARG(authority), SPAN_ARG(path));
	return true;
}

bool registry_read(const struct registry_lookup *lookup, struct span key, struct span url, struct registry *out)
{
	struct arena *const arena = lookup->caller->arena;
	if (registry_parse(arena, url, out))
		return true;
	registry_warn(lookup, arena_copy(arena, key), "is not a plain http(s) URL, or may hide a token");
	return false;
}

bool registry_allow(const struct registry_lookup *lookup, const struct registry *registry, struct error *err)
{
	return policy_fill_bundle(lookup->policy, lookup->bundle + 1, registry->host, err);
}

bool ini_next(struct ini *ini, bool folds)
{
	span_eat(&ini->rest, SPAN("\xef\xbb\xbf"));
	while (ini->rest.len > 0) {
		const struct span raw = span_cut(&ini->rest, '\n');
		struct span line = span_trim(raw);
		if (line.len == 0 || line.ptr[0] == '#' || line.ptr[0] == ';')
			continue;
		const size_t indent = (size_t)(line.ptr - raw.ptr);
		if (span_eat(&line, SPAN("["))) {
			ini->section = span_cut(&line, ']');
			continue;
		}
		size_t len = 0;
		while (len < line.len && line.ptr[len] != '=' && !(folds && line.ptr[len] == ':'))
			len++;
		while (folds && ini->rest.len > indent && span_trim(span_head(ini->rest, indent + 1)).len == 0 &&
		       !memchr(ini->rest.ptr, '\n', indent + 1)) {
			const struct span more = span_cut(&ini->rest, '\n');
			line.len = (size_t)(more.ptr + more.len - line.ptr);
		}
		ini->key = span_trim(span_head(line, len));
		ini->value = span_trim(span_skip(line, len + 1));
		return true;
	}
	return false;
}

struct ini ini_open(const char *path, struct buf *content)
{
	struct error ignored;
	if (!file_read(AT_FDCWD, path, CONFIG_MAX, content, &ignored))
		buf_resize(content, 0);
	/* Both clients end a line at a lone CR too. */
	for (size_t i = 0; i < content->len; i++)
		if (content->ptr[i] == '\r' && content->ptr[i + 1] != '\n')
			content->ptr[i] = '\n';
	return (struct ini){ .rest = buf_span(content) };
}

bool registries_resolve(const struct caller *caller, struct policy *policy, struct plan *plan, struct error *err)
{
	const struct registry_lookup npm = { caller, policy, "@npm" };
	const struct registry_lookup pypi = { caller, policy, "@pypi" };
	return (!policy_names_bundle(policy, "npm") || registry_resolve_npm(&npm, plan, err)) &&
	       (!policy_names_bundle(policy, "pypi") || registry_resolve_pip(&pypi, plan, err));
}
