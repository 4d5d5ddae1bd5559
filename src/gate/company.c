#include "gate/company.h"

#include "gate/address.h"

/* The lower-case name wins, as in curl. */
static const char *either(const struct caller *caller, const char *lower, const char *upper)
{
	const char *const value = caller_get(caller, lower);
	return value ? value : caller_get(caller, upper);
}

static bool entry_covers(struct span entry, const char *name, uint16_t port)
{
	struct address_range range;
	union address address;
	char domain[HOST_NAME_SIZE];
	uint16_t only_port = port;
	if (span_is(entry, "*"))
		return true;
	if (address_range_parse(entry, &range))
		return address_parse(name, &address.storage) && address_range_has(&range, &address);
	span_eat(&entry, SPAN("*"));
	span_eat(&entry, SPAN("."));
	if (!host_port_parse(entry, domain, &only_port) || only_port != port ||
	    !span_ends(span_of(name), span_of(domain)))
		return false;
	const size_t before = strlen(name) - strlen(domain);
	return before == 0 || name[before - 1] == '.';
}

const char *company_proxy_for(const struct caller *caller, const char *name, uint16_t port)
{
	const char *const url = either(caller, "https_proxy", "HTTPS_PROXY");
	for (struct span list = span_of(url ? either(caller, "no_proxy", "NO_PROXY") : NULL); list.len > 0;)
		for (struct span words = span_trim(span_cut(&list, ',')); words.len > 0;)
			if (entry_covers(span_cut(&words, ' '), name, port))
				return NULL;
	return url;
}

bool company_proxy_parse(const char *url, struct company_proxy *proxy)
{
	struct span rest = span_trim(span_of(url));
	if (span_equal_fold(span_head(rest, 7), SPAN("http://")))
		rest = span_skip(rest, 7);
	else if (strstr(url, "://"))
		return false;
	const char *const at = memrchr(rest.ptr, '@', rest.len);
	*proxy = (struct company_proxy){ .port = 80, .login = span_head(rest, at ? (size_t)(at - rest.ptr) : 0) };
	rest = span_skip(rest, at ? proxy->login.len + 1 : 0);
	return host_port_parse(span_cut(&rest, '/'), proxy->name, &proxy->port);
}

static void add_basic(struct span login, struct buf *out)
{
	AUTO_BUF struct buf plain = { 0 };
	buf_add_percent_decoded(&plain, login);
	buf_add(&plain, memchr(login.ptr, ':', login.len) ? SPAN("") : SPAN(":"));
	buf_add_base64(out, buf_span(&plain));
}

void company_proxy_request(const struct company_proxy *proxy, const char *name, uint16_t port, struct buf *out)
{
	AUTO_BUF struct buf target = { 0 };
	buf_printf(&target, strchr(name, ':') ? "[%s]:%u" : "%s:%u", name, port);
	buf_printf(out, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", buf_text(&target), buf_text(&target));
	if (proxy->login.len > 0) {
		buf_add(out, SPAN("Proxy-Authorization: Basic "));
		add_basic(proxy->login, out);
		buf_add(out, SPAN("\r\n"));
	}
	buf_add(out, SPAN("\r\n"));
}
