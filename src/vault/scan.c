#include "vault/scan.h"

#include "base/file.h"
#include "base/secret.h"
#include "env/detect.h"
#include "env/dotenv.h"
#include "vault/json.h"
#include "vault/record.h"

enum {
	/* Leaves room in a name for the number that ends a clash. */
	NAME_STEM_MAX = 64,
	/* Longer than any host's name, so that cutting a URL here never gives a valid one. */
	ORIGIN_MAX = 300,
};

/* Its members come in any order, so a slot learns of them only at the end. */
struct server {
	struct json_step step;
	struct span name;
	struct span url;
};

struct candidate {
	struct span key;
	struct span written;
	uint32_t line;
	bool is_credential; /* its place alone says so */
	bool is_verbatim;   /* its reader expands no $NAME */
};

static bool is_token(struct span value)
{
	for (size_t i = 0; i < value.len; i++)
		if ((uint8_t)value.ptr[i] <= ' ' || (uint8_t)value.ptr[i] >= 0x7f)
			return false;
	return true;
}

static bool is_header_name(struct span key)
{
	for (size_t i = 0; i < key.len; i++)
		if (!char_is_alnum(key.ptr[i]) && key.ptr[i] != '-' && key.ptr[i] != '_')
			return false;
	return key.len > 0 && key.len <= NAME_STEM_MAX;
}

static bool contains(struct span text, const char *part)
{
	return text.len > 0 && memmem(text.ptr, text.len, part, strlen(part));
}

/* What a secret's name may hold without being one: a switch, a small number, a URL or a file's path. */
static bool is_setting(struct span value)
{
	uint64_t number = 0;
	/* Base64 may start with a slash, but has no dot. */
	const bool is_path = span_starts(value, SPAN("./")) || span_starts(value, SPAN("../")) ||
			     span_starts(value, SPAN("~/")) || (span_starts(value, SPAN("/")) && contains(value, "."));
	return is_path || contains(value, "://") || detect_harmless(value) || span_to_number(value, 9999999, &number);
}

/* ${NAME}, $NAME or $(command): the secret is elsewhere. */
static bool is_reference(struct span value, bool verbatim)
{
	const bool expands = value.len > 1 && value.ptr[0] == '$' && !char_is_digit(value.ptr[1]);
	return contains(value, "${") || (expands && !verbatim);
}

static bool eat_fold(struct span *text, struct span prefix)
{
	const bool found = span_equal_fold(span_head(*text, prefix.len), prefix);
	*text = span_skip(*text, found ? prefix.len : 0);
	return found;
}

static bool eat_scheme(struct span *text, struct span scheme)
{
	struct span rest = span_trim(*text);
	const bool found = span_equal_fold(span_cut(&rest, ' '), scheme);
	*text = found ? rest : *text;
	return found;
}

/* A valid name stays as it is; other text becomes WORDS_LIKE_THESE. */
static const char *make_name(struct arena *arena, struct span text)
{
	AUTO_BUF struct buf name = { 0 };
	if (record_name_is_valid(text) && text.len <= NAME_STEM_MAX)
		return arena_copy(arena, text);
	for (size_t i = 0; i < text.len && name.len < NAME_STEM_MAX; i++) {
		const char c = char_lower(text.ptr[i]);
		if (!char_is_alnum(c))
			continue;
		if (name.len == 0 ? char_is_digit(c) : !char_is_alnum(text.ptr[i - 1]))
			buf_add_char(&name, '_');
		buf_add_char(&name, (char)(char_is_digit(c) ? c : c - 'a' + 'A'));
	}
	return name.len > 0 ? arena_copy(arena, buf_span(&name)) : "TOKEN";
}

static const char *make_name_of_two(struct arena *arena, struct span first, struct span second)
{
	first = span_head(first, NAME_STEM_MAX);
	return make_name(arena, span_of(arena_printf(arena, "%.*s %.*s", SPAN_ARG(first), SPAN_ARG(second))));
}

static const char *find_obstacle(struct span value)
{
	if (contains(value, "://"))
		return "it is a URL or part of one, and ambit adds secrets only to headers";
	if (span_starts(value, SPAN("sk-ant-oat")) || span_starts(value, SPAN("sk-ant-ort")))
		return "it is a subscription's login, which ambit does not relay; sign in inside the sandbox";
	if (value.len > SECRET_MAX)
		return "it is over the limit on the size of a secret";
	return is_token(value) ? NULL : "it is not one word of ASCII, as a token in a header is";
}

/* Returns the new slot, or NULL if there is no secret. */
static struct slot *consider(struct scan *scan, struct candidate candidate)
{
	AUTO_BUF struct buf decoded = { 0 };
	struct detection detection = { 0 };
	const bool bearer = eat_scheme(&candidate.written, SPAN("Bearer"));
	const struct span written = span_trim(candidate.written);
	if (scan->json)
		json_unescape(written, &decoded);
	else
		buf_add(&decoded, written);
	const struct span value = buf_span(&decoded);
	if (value.len == 0 || is_reference(value, candidate.is_verbatim) || scan->slots.count > SCAN_SLOTS_MAX)
		return NULL;
	const bool is_named = detect_name(candidate.key) && !is_setting(value);
	if (!detect_value(value, &detection) && !bearer && !candidate.is_credential && !is_named &&
	    placeholder_name(value).len == 0)
		return NULL;
	struct slot *const slot = LIST_PUSH(&scan->arena, &scan->slots);
	*slot = (struct slot){
		.written = written,
		.value = decoded,
		.line = candidate.line,
		.name = make_name(&scan->arena, candidate.key),
		/* A token within a longer value is not what the provider gets. */
		.host = detection.found.len == value.len ? detection.host : NULL,
		.obstacle = find_obstacle(value),
		.stands_for = placeholder_name(value),
	};
	slot->place = slot->name;
	decoded = (struct buf){ 0 };
	return slot;
}

struct json_scan {
	struct scan *scan;
	struct server *server;
	struct server latest; /* copied once it has a slot, so that a server without one costs no memory */
};

static void consider_member(struct json_scan *state, const struct json_string *string, bool is_header)
{
	struct arena *const arena = &state->scan->arena;
	const struct span key = span_head(string->path[string->depth - 1].key, RECORD_NAME_MAX);
	const bool is_authorization = is_header && span_equal_fold(key, SPAN("Authorization"));
	const bool is_auth_token = span_is(key, "authToken");
	const bool is_credential = is_authorization || is_auth_token;
	struct span written = string->text;
	if (is_authorization)
		eat_scheme(&written, SPAN("token"));
	struct slot *const slot =
		consider(state->scan, (struct candidate){ key, written, string->line, is_credential, is_auth_token });
	if (!slot)
		return;
	if (state->server == &state->latest)
		state->server =
			memcpy(arena_alloc(arena, sizeof(state->latest)), &state->latest, sizeof(state->latest));
	slot->server = state->server;
	/* Named after the server, once that is known. */
	slot->name = is_header || is_credential ? NULL : slot->name;
	slot->header = is_header && !is_authorization ? arena_copy(arena, key) : NULL;
	if (slot->header && !is_header_name(key))
		slot->obstacle = "its key is not the name of a header";
}

static bool is_server_list(struct span key)
{
	return span_is(key, "mcpServers") || span_is(key, "servers");
}

/* The list may be at any depth: Claude Code has one for each project, and VS Code one within its settings. */
static void visit(void *context, const struct json_string *string)
{
	struct json_scan *const state = context;
	size_t list = 0;
	while (list + 2 < string->depth && !is_server_list(string->path[list].key))
		list++;
	if (list + 2 >= string->depth)
		return;
	const struct json_step step = string->path[list + 1];
	const struct span member = string->path[list + 2].key;
	const size_t below = string->depth - list - 3;
	if (state->server->step.start != step.start) {
		state->latest = (struct server){ .step = step, .name = step.key.ptr ? step.key : SPAN("") };
		state->server = &state->latest;
	}
	if (below == 0 && span_is(member, "name") && !step.key.ptr)
		state->server->name = string->text;
	else if (below == 0 && (span_is(member, "url") || span_is(member, "httpUrl") || span_is(member, "serverUrl")))
		state->server->url = string->text;
	else if (below == 0 ? span_is(member, "authToken")
			    : below == 1 && string->path[list + 3].key.ptr &&
				      (span_is(member, "headers") || span_is(member, "env")))
		consider_member(state, string, span_is(member, "headers"));
}

/* The part of a URL that tells who gets a request: without its scheme, user, password and path. */
static struct span url_authority(struct span url)
{
	size_t start = 0;
	size_t end = 0;
	for (; end < url.len && !strchr("/\\?#", url.ptr[end]); end++)
		start = url.ptr[end] == '@' ? end + 1 : start;
	return span_head(span_skip(span_head(url, end), start), ORIGIN_MAX);
}

static void apply_server(struct arena *arena, struct slot *slot)
{
	AUTO_BUF struct buf decoded = { 0 };
	const struct server *const server = slot->server;
	const struct span server_name = span_head(server->name, NAME_STEM_MAX);
	json_unescape(span_head(server->url, RECORD_MAX), &decoded);
	struct span url = span_trim(buf_span(&decoded));
	const bool secure = eat_fold(&url, SPAN("https://")) || eat_fold(&url, SPAN("wss://"));
	const bool plain = !secure && (eat_fold(&url, SPAN("http://")) || eat_fold(&url, SPAN("ws://")));
	const char *const authority = arena_copy(arena, url_authority(url));
	if (!slot->name)
		slot->name = make_name_of_two(arena, server_name, span_of(slot->header ? slot->header : "token"));
	if (url.len > 0)
		slot->host = secure ? authority : NULL;
	if (plain)
		slot->obstacle = "its server's URL is not https, and ambit adds secrets only over TLS";
	slot->place = arena_printf(arena, "%s of %.*s%s%s", slot->place, SPAN_ARG(server_name),
				   url.len == 0 ? ""
				   : secure     ? " at https://"
						: " at ",
				   authority);
}

static const char *scan_json(struct scan *scan, struct span text, uint32_t *line)
{
	struct json_scan state = { .scan = scan };
	state.server = &state.latest;
	scan->json = true;
	const char *const problem = json_walk(text, (struct json_visitor){ visit, &state }, line);
	for (size_t i = 0; i < scan->slots.count; i++)
		apply_server(&scan->arena, &scan->slots.items[i]);
	return problem;
}

/* A name alone on its line passes a variable on. A token alone, or the rest of a wrapped one, must not pass for that.
 */
static bool is_stray_word(const struct dotenv_entry *entry)
{
	const struct span word = entry->name;
	bool digit = false;
	bool lower = false;
	if (word.ptr + word.len != entry->value.ptr)
		return false;
	for (size_t i = 0; i < word.len; i++) {
		digit = digit || char_is_digit(word.ptr[i]);
		lower = lower || (word.ptr[i] >= 'a' && word.ptr[i] <= 'z');
	}
	return digit && (lower || !record_name_is_valid(word));
}

static const char *scan_dotenv(struct scan *scan, struct span text, uint32_t *line)
{
	struct dotenv file = { .rest = text };
	struct dotenv_entry entry;
	while (dotenv_next(&file, &entry)) {
		*line = entry.line;
		if (entry.problem)
			return entry.problem;
		if (is_stray_word(&entry))
			return "expected NAME=VALUE, or a file with one token and nothing else";
		struct slot *const slot = consider(
			scan, (struct candidate){ entry.name, entry.value, entry.line, false, entry.quote == '\'' });
		if (slot && !slot->obstacle && !dotenv_is_literal(&entry))
			slot->obstacle = "readers of .env files differ on what it means; put it in single quotes";
	}
	return NULL;
}

/* One word, with "=" at most as the padding of base64. */
static bool is_bare_token(struct span text, struct span leaf)
{
	while (span_ends(text, SPAN("=")))
		text.len--;
	return is_token(text) && !contains(text, "=") && !span_starts(text, SPAN("#")) && !contains(leaf, ".env");
}

/* ~/.config/aether/.token gives AETHER_TOKEN, and sentry-token.txt gives SENTRY_TOKEN. */
static void scan_token(struct scan *scan, const char *path, struct span token)
{
	struct span leaf = span_of(path_leaf(path));
	span_eat(&leaf, SPAN("."));
	const struct span stem = span_cut(&leaf, '.');
	const bool says_whose = !span_equal_fold(stem, SPAN("token"));
	const struct span folder = span_of(says_whose ? "" : path_leaf(path_parent(&scan->arena, path)));
	consider(scan,
		 (struct candidate){ span_of(make_name_of_two(&scan->arena, folder, stem)), token, 1, true, true });
}

bool scan_file(struct scan *scan, const char *path, struct span text, struct error *err)
{
	const char *problem = NULL;
	uint32_t line = 1;
	struct span body = text;
	span_eat(&body, SPAN("\xef\xbb\xbf"));
	body = span_trim(body);
	if (body.len > 0 && memchr(body.ptr, '\0', body.len))
		return fail(err, "save it as UTF-8", "%s holds NUL bytes, as UTF-16 and binary files do", path);
	if (span_starts(body, SPAN("{")) || span_starts(body, SPAN("[")) || span_ends(span_of(path), SPAN(".json")) ||
	    span_starts(body, SPAN("// ")) || span_ends(span_of(path), SPAN(".jsonc")) || span_starts(body, SPAN("/*")))
		problem = body.len > 0 ? scan_json(scan, text, &line) : NULL;
	else if (is_bare_token(body, span_of(path_leaf(path))))
		scan_token(scan, path, body);
	else
		problem = scan_dotenv(scan, text, &line);
	if (problem)
		return fail(err, "mend that line (ambit reads JSON, .env and token files); nothing was changed",
			    "%s:%u: %s", path, line, problem);
	return scan->slots.count <= SCAN_SLOTS_MAX ||
	       fail(err, "split it", "%s is over the limit of %d secrets", path, SCAN_SLOTS_MAX);
}

void scan_free(struct scan *scan)
{
	for (size_t i = 0; i < scan->slots.count; i++)
		buf_free(&scan->slots.items[i].value);
	arena_free(&scan->arena);
}

static void add_value(const struct scan *scan, struct span value, struct buf *out)
{
	for (size_t i = 0; i < value.len; i++) {
		if (scan->json && (value.ptr[i] == '"' || value.ptr[i] == '\\'))
			buf_add_char(out, '\\');
		buf_add_char(out, value.ptr[i]);
	}
}

bool scan_replace(const struct scan *scan, const char *path, struct span text, const struct span *values,
		  struct buf *out, struct error *err)
{
	AUTO_SCAN struct scan again = { 0 };
	const char *copied = text.ptr;
	for (size_t i = 0; i < scan->slots.count; i++) {
		const struct span written = scan->slots.items[i].written;
		if (!values[i].ptr)
			continue;
		buf_add(out, span_make(copied, (size_t)(written.ptr - copied)));
		add_value(scan, values[i], out);
		copied = written.ptr + written.len;
	}
	buf_add(out, span_skip(text, (size_t)(copied - text.ptr)));
	bool same = scan_file(&again, path, buf_span(out), err) && again.slots.count == scan->slots.count;
	for (size_t i = 0; same && i < again.slots.count; i++)
		same = !values[i].ptr ||
		       (span_equal(values[i], buf_span(&again.slots.items[i].value)) && !again.slots.items[i].obstacle);
	return same || fail(err, "edit the file by hand; nothing was changed",
			    "a value would not keep its meaning when written into %s", path);
}
