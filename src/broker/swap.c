#include "broker/swap.h"

#include "env/detect.h"
#include "policy/grant.h"

#include <openssl/evp.h>
#include <stdio.h>

#define FIX_PLACEHOLDER "send the placeholder that the sandbox's variable holds, or grant another secret with --secret"

enum {
	TOKEN_MIN = 16, /* shorter text is taken for no key */
};

/* Where a placeholder is swapped, and anything else is someone else's credential. */
static const struct span credential_headers[] = {
	SPAN_INIT("authorization"),  SPAN_INIT("x-api-key"),
	SPAN_INIT("api-key"),        SPAN_INIT("apikey"),
	SPAN_INIT("x-goog-api-key"), SPAN_INIT("x-api-token"),
	SPAN_INIT("x-auth-token"),   SPAN_INIT("x-auth-key"),
	SPAN_INIT("x-access-token"), SPAN_INIT("private-token"),
	SPAN_INIT("job-token"),      SPAN_INIT("deploy-token"),
	SPAN_INIT("x-vault-token"),  SPAN_INIT("x-jfrog-art-api"),
	SPAN_INIT("x-nuget-apikey"), { 0 },
};
static const struct span credential_parameters[] = {
	SPAN_INIT("access_token"),  SPAN_INIT("api_key"),       SPAN_INIT("apikey"),
	SPAN_INIT("api-key"),       SPAN_INIT("auth_token"),    SPAN_INIT("oauth_token"),
	SPAN_INIT("private_token"), SPAN_INIT("client_secret"), { 0 },
};
/* With these a server would act on another method, path or host than the one that was judged. */
static const struct span override_headers[] = {
	SPAN_INIT("x-http-method-override"),
	SPAN_INIT("x-http-method"),
	SPAN_INIT("x-method-override"),
	SPAN_INIT("x-original-url"),
	SPAN_INIT("x-rewrite-url"),
	SPAN_INIT("x-forwarded-host"),
	{ 0 },
};
/* A cookie can name another account. The others would get a reply that is encoded, or in parts, and so not masked. */
static const struct span dropped_headers[] = {
	SPAN_INIT("cookie"),
	SPAN_INIT("accept-encoding"),
	SPAN_INIT("accept-charset"),
	SPAN_INIT("range"),
	SPAN_INIT("request-range"),
	SPAN_INIT("sec-websocket-extensions"),
	{ 0 },
};
/* What providers ask for as the password of Basic, when the token is the user name. */
static const struct span filler_passwords[] = {
	SPAN_INIT("x"), SPAN_INIT("x-oauth-basic"), SPAN_INIT("api_token"), { 0 }
};

struct rewrite {
	const struct site *site;
	const struct http *request;
	struct swap *swap;
	struct buf *out;
	size_t hosts;
};

PRINTF(4, 5) static bool refuse(struct swap *swap, uint16_t status, const char *fix, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(swap->reason, sizeof(swap->reason), format, arguments);
	va_end(arguments);
	swap->status = status;
	swap->fix = fix;
	return false;
}

static bool refuse_foreign(const struct rewrite *rewrite, const char *kind, struct span name)
{
	return refuse(rewrite->swap, 403, FIX_PLACEHOLDER, "the %s %.*s holds a credential that is not granted for %s",
		      kind, SPAN_ARG(span_head(name, 64)), rewrite->site->authority);
}

struct span swap_path(const struct http *request)
{
	struct span target = buf_span(&request->line);
	return span_cut(&target, '?');
}

/* git and git-lfs offer their credential only once they have been challenged. */
static uint16_t status_without_credential(const struct http *request)
{
	const struct span path = swap_path(request);
	const bool git = span_ends(path, SPAN("/info/refs")) || span_ends(path, SPAN("/git-receive-pack")) ||
			 memmem(path.ptr, path.len, "/info/lfs/", 10);
	return git ? 401 : 403;
}

static bool is_credential_header(const struct site *site, struct span name)
{
	for (size_t i = 0; i < site->credentials.count; i++)
		if (span_equal_fold(name, span_of(site->credentials.items[i].grant.header)))
			return true;
	return http_name_in(name, credential_headers);
}

static bool is_provider_token(struct span text)
{
	struct detection found;
	return text.len >= TOKEN_MIN && detect_value(text, &found) && found.host;
}

static bool fits_header(struct span value)
{
	bool fits = true;
	for (size_t i = 0; i < value.len; i++)
		fits &= (uint8_t)value.ptr[i] >= ' ' && value.ptr[i] != 0x7f;
	return fits;
}

/* Why this credential may not go in this header of this request, or NULL. */
static const char *refuse_use(const struct rewrite *rewrite, const struct site_credential *credential,
			      struct span header, bool usual_scheme)
{
	const struct grant *const grant = &credential->grant;
	if (grant->header ? !span_equal_fold(header, span_of(grant->header))
			  : !usual_scheme || !http_name_in(header, credential_headers))
		return "it is not granted for this header or scheme";
	if (!fits_header(secret_expose(credential->values[0])))
		return "its value holds a line break or another control character";
	return grant_refuse_request(grant, rewrite->request->method, buf_span(&rewrite->request->line));
}

static void use(struct swap *swap, const struct site_credential *credential, struct buf *out)
{
	if (credential->rotates) {
		swap->rotating = credential;
		swap->generation = credential->generation;
	}
	swap->github |= credential->github;
	buf_add(out, secret_expose(credential->values[0]));
}

/* Appends the real value for `placeholder`, if any grant of that name allows it. */
static bool add_value(struct rewrite *rewrite, struct span header, bool usual_scheme, struct span placeholder,
		      struct buf *out)
{
	const struct span name = placeholder_name(placeholder);
	struct swap *const swap = rewrite->swap;
	const char *reason = NULL;
	for (size_t i = 0; name.len > 0 && i < rewrite->site->credentials.count; i++) {
		const struct site_credential *const credential = &rewrite->site->credentials.items[i];
		if (!span_is(name, credential->grant.name))
			continue;
		swap->credential = credential;
		reason = refuse_use(rewrite, credential, header, usual_scheme);
		if (reason)
			continue;
		use(swap, credential, out);
		return true;
	}
	if (!reason)
		return refuse_foreign(rewrite, "header", header);
	return refuse(swap, 403, "widen its path, methods or header under `secrets`, or add a --secret for this use",
		      "%.*s may not go with this request: %s", SPAN_ARG(name), reason);
}

static bool base64_decode(struct buf *out, struct span text)
{
	unsigned char *const room = (unsigned char *)buf_reserve(out, text.len);
	const int len = EVP_DecodeBlock(room, (const unsigned char *)text.ptr, (int)text.len);
	const int padding = span_ends(text, SPAN("=")) + span_ends(text, SPAN("=="));
	buf_resize(out, out->len + (len >= padding ? (size_t)(len - padding) : 0));
	return len >= padding;
}

/* The half that is no placeholder must not be able to choose the account. */
static bool add_basic(struct rewrite *rewrite, struct span header, struct span encoded)
{
	AUTO_BUF struct buf pair = { 0 };
	AUTO_BUF struct buf real = { 0 };
	if (!base64_decode(&pair, encoded))
		return refuse_foreign(rewrite, "header", header);
	struct span password = buf_span(&pair);
	const struct span user = span_cut(&password, ':');
	const bool user_is_placeholder = placeholder_name(user).len > 0;
	if (!user_is_placeholder && detect_value(user, NULL))
		return refuse_foreign(rewrite, "header", header);
	/* For a remote such as https://me@github.com/, git first sends the name alone. */
	if (password.len == 0 && !user_is_placeholder)
		return refuse(rewrite->swap, status_without_credential(rewrite->request), FIX_PLACEHOLDER,
			      "the header %.*s holds no credential that is granted for %s", SPAN_ARG(header),
			      rewrite->site->authority);
	const bool filler = password.len == 0 || http_name_in(password, filler_passwords);
	if (!filler && !user_is_placeholder)
		buf_add(&real, user);
	else if (!add_value(rewrite, header, true, user, &real))
		return false;
	buf_add_char(&real, ':');
	if (filler)
		buf_add(&real, password);
	else if (!add_value(rewrite, header, true, password, &real))
		return false;
	buf_add_base64(rewrite->out, buf_span(&real));
	return true;
}

static bool add_credential(struct rewrite *rewrite, struct http_field field)
{
	struct span rest = field.value;
	const struct span first = span_cut(&rest, ' ');
	const struct span scheme = rest.len > 0 ? first : SPAN("");
	const struct span token = rest.len > 0 ? span_trim(rest) : first;
	const bool usual =
		scheme.len == 0 || span_equal_fold(scheme, SPAN("bearer")) || span_equal_fold(scheme, SPAN("token"));
	/* Clients that have no key send "Bearer", or nothing at all. */
	if (token.len == 0 || span_equal_fold(field.value, SPAN("bearer")))
		return true;
	if (scheme.len >= TOKEN_MIN)
		return refuse_foreign(rewrite, "header", field.name);
	buf_add(rewrite->out, field.name);
	buf_add(rewrite->out, SPAN(": "));
	buf_add(rewrite->out, span_head(field.value, scheme.len > 0 ? scheme.len + 1 : 0));
	const bool added = span_equal_fold(scheme, SPAN("basic"))
				   ? add_basic(rewrite, field.name, token)
				   : add_value(rewrite, field.name, usual, token, rewrite->out);
	buf_add(rewrite->out, SPAN("\r\n"));
	return added;
}

static bool check_host(struct rewrite *rewrite, struct span value)
{
	const struct site *const site = rewrite->site;
	char name[HOST_NAME_SIZE];
	uint16_t port = site->port;
	rewrite->hosts++;
	return span_is(value, site->authority) ||
	       (host_port_parse(value, name, &port) && port == site->port && strcmp(name, site->host) == 0) ||
	       refuse(rewrite->swap, 403, "connect to the host that the request is for",
		      "the Host header is not %s, which the connection is for", site->authority);
}

static bool take_single(struct rewrite *rewrite, struct http_field field, struct span *value)
{
	if (value->ptr)
		return refuse(rewrite->swap, 400, "send it once", "%.*s is repeated", SPAN_ARG(field.name));
	*value = field.value;
	return true;
}

static bool add_header(struct rewrite *rewrite, struct http_field field)
{
	struct swap *const swap = rewrite->swap;
	if (span_equal_fold(field.name, SPAN("host")))
		return check_host(rewrite, field.value);
	if (span_equal_fold(field.name, SPAN("upgrade")))
		swap->websocket = rewrite->request->upgrade && rewrite->request->framing == HTTP_BODILESS &&
				  span_equal_fold(field.value, SPAN("websocket"));
	if (http_is_hop_by_hop(field.name))
		return true;
	if (is_credential_header(rewrite->site, field.name))
		return add_credential(rewrite, field);
	/* GitHub's rules need whole replies, and its downloads are on other hosts. */
	if (span_equal_fold(field.name, SPAN("range")) && span_is(rewrite->request->method, "GET") &&
	    !rewrite->site->github)
		range_ask(&swap->range, field.value, mask_reach(rewrite->site->mask), rewrite->out);
	if (http_name_in(field.name, dropped_headers) || span_equal_fold(field.name, SPAN("expect")))
		return true;
	if (http_name_in(field.name, override_headers))
		return refuse(swap, 403, "send the request as it is meant", "%.*s would change what the request does",
			      SPAN_ARG(field.name));
	if (is_provider_token(field.value))
		return refuse_foreign(rewrite, "header", field.name);
	http_add_field(rewrite->out, field.name, field.value);
	if (span_equal_fold(field.name, SPAN("content-type")))
		return take_single(rewrite, field, &swap->content_type);
	return !span_equal_fold(field.name, SPAN("content-encoding")) ||
	       take_single(rewrite, field, &swap->content_encoding);
}

/* Servers that go through CGI's variables read "_" in a header's name as "-". */
static bool check_spelling(struct rewrite *rewrite, struct span name)
{
	AUTO_BUF struct buf usual = { 0 };
	if (!memchr(name.ptr, '_', name.len) || is_credential_header(rewrite->site, name))
		return true;
	for (size_t i = 0; i < name.len; i++)
		buf_add_char(&usual, (char)(name.ptr[i] == '_' ? '-' : name.ptr[i]));
	const struct span read = buf_span(&usual);
	return !(is_credential_header(rewrite->site, read) || http_name_in(read, override_headers) ||
		 http_name_in(read, dropped_headers) || http_is_hop_by_hop(read)) ||
	       refuse(rewrite->swap, 400, "spell it with hyphens", "the header %.*s is ambiguous", SPAN_ARG(name));
}

static bool check_parameter(struct rewrite *rewrite, struct span name, struct span value)
{
	if (span_equal_fold(name, SPAN("_method")))
		return refuse(rewrite->swap, 403, "send the request as it is meant",
			      "_method would change what the request does");
	/* Google's APIs take a key as "key", which is an ordinary parameter elsewhere. */
	const bool key = (span_is(name, "key") || span_is(name, "$key")) && !rewrite->site->github;
	const bool named = http_name_in(name, credential_parameters) ? value.len > 0 : key && value.len >= TOKEN_MIN;
	return !((named && placeholder_name(value).len == 0) || is_provider_token(value)) ||
	       refuse_foreign(rewrite, "query parameter", name);
}

static bool check_target(struct rewrite *rewrite)
{
	const struct http *const request = rewrite->request;
	const struct span rest = buf_span(&request->line);
	AUTO_BUF struct buf name = { 0 };
	AUTO_BUF struct buf value = { 0 };
	if (grant_bars_method(request->method))
		return refuse(rewrite->swap, 403, NULL, "%.*s is never passed on", SPAN_ARG(request->method));
	if (!span_starts(rest, SPAN("/")) || memchr(rest.ptr, '#', rest.len))
		return refuse(rewrite->swap, 400, "send a path, with no host or fragment", "the target is not a path");
	for (const char *at = strchr(rest.ptr, '?'); at; at = strpbrk(at + 1, "&;")) {
		struct span pair = span_make(at + 1, strcspn(at + 1, "&;"));
		buf_resize(&name, 0);
		buf_resize(&value, 0);
		buf_add_percent_decoded(&name, span_cut(&pair, '='));
		buf_add_percent_decoded(&value, pair);
		if (!check_parameter(rewrite, buf_span(&name), buf_span(&value)))
			return false;
	}
	return true;
}

/* Whether every server takes the whole of `target` for a path, and for this one. */
static bool is_plain_path(struct span target)
{
	return !strpbrk(target.ptr, "?;") && !grant_refuse_request(&(struct grant){ .path = "" }, SPAN("POST"), target);
}

/* An anonymous write could carry someone else's credential in its body. */
static bool check_anonymous(struct rewrite *rewrite)
{
	const struct http *const request = rewrite->request;
	struct swap *const swap = rewrite->swap;
	const struct span path = swap_path(request);
	const bool safe = span_is(request->method, "GET") || span_is(request->method, "HEAD") ||
			  span_is(request->method, "OPTIONS");
	const bool fetch = span_is(request->method, "POST") && span_ends(path, SPAN("/git-upload-pack")) &&
			   is_plain_path(buf_span(&request->line)) &&
			   span_is(swap->content_type, "application/x-git-upload-pack-request");
	swap->github = rewrite->site->github;
	if (!swap->websocket && (swap->github || fetch || (safe && request->framing == HTTP_BODILESS)))
		return true;
	return refuse(swap, status_without_credential(request), FIX_PLACEHOLDER,
		      "%s takes only reads without a granted credential", rewrite->site->authority);
}

bool swap_head(const struct site *site, const struct http *request, struct swap *swap, struct buf *out)
{
	struct rewrite rewrite = { site, request, swap, out, 0 };
	struct span rest = http_headers(request);
	memset(swap, 0, offsetof(struct swap, reason));
	buf_add(out, request->method);
	buf_add_char(out, ' ');
	buf_add(out, buf_span(&request->line));
	buf_add(out, SPAN(" HTTP/1.1\r\n"));
	http_add_field(out, SPAN("Host"), span_of(site->authority));
	for (struct http_field field; http_next_field(&rest, &field);)
		if (!check_spelling(&rewrite, field.name) || !add_header(&rewrite, field))
			return false;
	if (rewrite.hosts > 1 || (rewrite.hosts == 0 && !request->old))
		return refuse(swap, 400, "send it once", "the Host header is missing or repeated");
	buf_add(out, SPAN("Accept-Encoding: identity\r\n"));
	if (swap->websocket)
		buf_add(out, SPAN("Connection: Upgrade\r\nUpgrade: websocket\r\n"));
	http_add_framing(out, request, request->framing);
	return check_target(&rewrite) && (swap->credential || check_anonymous(&rewrite));
}

void swap_trailers(const struct site *site, const struct http *request, struct buf *out)
{
	static const struct span head_only[] = {
		SPAN_INIT("host"), SPAN_INIT("content-type"), SPAN_INIT("content-encoding"), { 0 }
	};
	struct span rest = http_trailers(request);
	for (struct http_field field; http_next_field(&rest, &field);)
		if (!http_is_hop_by_hop(field.name) && !is_credential_header(site, field.name) &&
		    !http_name_in(field.name, override_headers) && !http_name_in(field.name, dropped_headers) &&
		    !http_name_in(field.name, head_only) && !memchr(field.name.ptr, '_', field.name.len))
			http_add_field(out, field.name, field.value);
}

bool swap_github_authorization(const struct site *site, struct swap *swap, struct buf *out)
{
	for (size_t i = 0; i < site->credentials.count; i++) {
		const struct site_credential *const credential = &site->credentials.items[i];
		if (credential->github && fits_header(secret_expose(credential->values[0]))) {
			buf_add(out, SPAN("Authorization: Bearer "));
			use(swap, credential, out);
			buf_add(out, SPAN("\r\n"));
			return true;
		}
	}
	return false;
}
