/* @npm: asks npm for its registries, and keeps the answer until what npm read changes. */
#include "base/cache.h"
#include "base/spawn.h"
#include "base/table.h"
#include "cli/registries_shared.h"
#include "policy/document.h"

#include <inttypes.h>
#include <unistd.h>

#define NPMRC_INSIDE PLAN_RUN_FOLDER "/npmrc"

enum {
	NPM_TIMEOUT_MS = 30000,
};

/* npm takes its variables in any letter case. */
static const char *npm_variable(const struct caller *caller, struct span name)
{
	const char *found = NULL;
	for (const char *const *entry = caller->envp; *entry; entry++) {
		struct span value = span_of(*entry);
		if (span_equal_fold(span_cut(&value, '='), name) && value.len > 0)
			found = value.ptr;
	}
	return found;
}

static bool is_registry_key(struct span key)
{
	return span_is(key, "registry") ||
	       (span_starts(key, SPAN("@")) && span_ends(key, SPAN(":registry")) && registry_is_plain(key));
}

/* What npm has said, and what that depends on. */
struct npm {
	struct arena *arena;
	LIST(struct node) registries;
	struct table keys;
	struct buf inputs; /* one a line: a file's path or a variable's name */
};

/* The first value of a key counts. */
static void npm_add(struct npm *npm, struct span key, struct span url)
{
	if (table_get(&npm->keys, key))
		return;
	const struct node entry = { .key = span_of(arena_copy(npm->arena, key)),
				    .text = span_make(arena_copy(npm->arena, url), url.len) };
	*LIST_PUSH(npm->arena, &npm->registries) = entry;
	table_put(npm->arena, &npm->keys, entry.key, npm);
}

/* A value without its quotes, or the comment after it. */
static struct span npm_unquote(struct span value)
{
	const char *const ends = span_eat(&value, SPAN("\"")) ? "\"" : span_eat(&value, SPAN("'")) ? "'" : ";#";
	size_t len = 0;
	while (len < value.len && !strchr(ends, value.ptr[len]))
		len++;
	return span_trim(span_head(value, len));
}

/* Each ${NAME} or ${NAME?} in a setting. */
static void npm_note_variables(struct npm *npm, struct span value)
{
	bool inside = false;
	for (size_t i = 0; i < value.len; i++) {
		const bool ends = value.ptr[i] == '}' || value.ptr[i] == '?';
		if (inside)
			buf_add_char(&npm->inputs, (char)(ends ? '\n' : value.ptr[i]));
		inside = inside ? !ends : value.ptr[i] == '{';
	}
	if (inside)
		buf_add_char(&npm->inputs, '\n');
}

/* Notes what a file's registries depend on, and adds those that npm holds back because they have a password. */
static void npm_read_file(struct npm *npm, const char *path)
{
	AUTO_BUF struct buf content = { 0 };
	buf_printf(&npm->inputs, "%s\n", path);
	for (struct ini ini = ini_open(path, &content); ini_next(&ini, false);) {
		if (!is_registry_key(ini.key))
			continue;
		ini.value = npm_unquote(ini.value);
		npm_add(npm, ini.key, ini.value);
		npm_note_variables(npm, ini.value);
	}
}

/* JSON is YAML, but for the control characters U+007F to U+009F, which mis-encoded text is full of. */
static bool parse_json(struct arena *arena, struct buf *text, struct node *root)
{
	struct error ignored;
	for (size_t i = 0; i < text->len; i++) {
		if (text->ptr[i] == '\x7f')
			text->ptr[i] = '?';
		else if (text->ptr[i] == '\xc2' && (text->ptr[i + 1] & 0xe0) == 0x80)
			memset(text->ptr + i, '?', 2);
	}
	return document_parse(arena, "npm", buf_span(text), root, &ignored);
}

static bool npm_run(const struct caller *caller, const char *program, struct node *config)
{
	/* Left alone, npm would look for its own updates and write a log. */
	const char *const argv[] = {
		program, "config", "list", "--json", "--no-update-notifier", "--logs-max=0", "--cache=/dev/null", NULL
	};
	struct strings variables = { 0 };
	/* NODE_OPTIONS and NODE_PATH can load code from a work folder. */
	for (const char *const *entry = caller_host_environment(caller); *entry; entry++)
		if (!span_starts(span_of(*entry), SPAN("NODE_")))
			strings_add(caller->arena, &variables, *entry);
	const struct spawn spawn = { argv, variables.items, { -1, -1, -1, -1 }, true };
	struct spawn_output output = { .timeout_ms = NPM_TIMEOUT_MS, .limit = CONFIG_MAX };
	struct error ignored;
	const bool answered = spawn_capture(&spawn, &output, &ignored) && output.status == 0 &&
			      parse_json(caller->arena, &output.text, config);
	buf_free(&output.text);
	return answered;
}

/* Writes the registries as the lines of an .npmrc. False if the answer is not fit to be kept. */
static bool npm_ask(const struct registry_lookup *lookup, const char *userconfig, struct npm *npm, struct buf *settings)
{
	const char *const program = caller_program(lookup->caller, "npm");
	if (!program || !registry_trusts(lookup, userconfig))
		return false;
	struct node config;
	const struct node *const named =
		npm_run(lookup->caller, program, &config) ? node_get(&config, "globalconfig") : NULL;
	const char *const globalconfig = named && named->kind == NODE_TEXT ? named->text.ptr : NULL;
	if (!globalconfig)
		registry_warn(lookup, program, "failed at `npm config list --json`");
	if (!globalconfig || !registry_trusts(lookup, globalconfig))
		return false;
	for (size_t i = 0; i < config.count; i++)
		if (is_registry_key(config.items[i].key))
			npm_add(npm, config.items[i].key, config.items[i].text);
	const char *const from_variable = npm_variable(lookup->caller, SPAN("npm_config_registry"));
	if (from_variable)
		npm_add(npm, SPAN("registry"), span_of(from_variable));
	buf_printf(&npm->inputs, "%s\n", program);
	npm_read_file(npm, userconfig);
	npm_read_file(npm, globalconfig);
	bool whole = true;
	for (size_t i = 0; i < npm->registries.count; i++) {
		const struct node *const entry = &npm->registries.items[i];
		struct registry registry;
		if (registry_read(lookup, entry->key, entry->text, &registry))
			buf_printf(settings, "%s=%s\n", entry->key.ptr, registry.url);
		else
			whole = false;
	}
	return whole;
}

/* False if there is no npm on PATH. Whether it can be trusted matters only once it has to be run. */
static bool npm_stamp(const struct caller *caller, struct buf *stamp)
{
	const char *const search = caller_get(caller, "PATH");
	for (struct span rest = span_of(search ? search : DEFAULT_PATH); rest.len > 0 && stamp->len == 0;) {
		const struct span folder = span_cut(&rest, ':');
		const char *const path = arena_printf(caller->arena, "%.*s/npm", SPAN_ARG(folder));
		if (path[0] == '/' && access(path, X_OK) == 0)
			buf_printf(stamp, "%s\n%s\n", path, caller->home);
	}
	for (const char *const *entry = caller->envp; stamp->len > 0 && *entry; entry++) {
		const struct span text = span_of(*entry);
		if (span_equal_fold(span_head(text, 11), SPAN("npm_config_")) || span_starts(text, SPAN("PREFIX=")))
			buf_printf(stamp, "%s\n", *entry);
	}
	return stamp->len > 0;
}

static void npm_stamp_inputs(const struct caller *caller, struct span inputs, struct buf *stamp)
{
	while (inputs.len > 0) {
		const char *const input = arena_copy(caller->arena, span_cut(&inputs, '\n'));
		if (input[0] == '/')
			cache_stamp_file(stamp, input);
		else
			buf_printf(stamp, "%s=%s\n", input, span_of(caller_get(caller, input)).ptr);
	}
}

/* Only npm can tell which files it reads, so the list of them is cached too. */
static void npm_settings(const struct registry_lookup *lookup, struct buf *settings)
{
	const struct caller *const caller = lookup->caller;
	AUTO_BUF struct buf stamp = { 0 };
	AUTO_BUF struct buf inputs = { 0 };
	if (!npm_stamp(caller, &stamp))
		return;
	const size_t first_len = stamp.len;
	const char *const name = arena_printf(caller->arena, "npm-%02" PRIx64, span_hash(buf_span(&stamp)) >> 58);
	const char *const inputs_name = arena_printf(caller->arena, "%s-inputs", name);
	if (cache_get(caller, inputs_name, &stamp, &inputs)) {
		npm_stamp_inputs(caller, buf_span(&inputs), &stamp);
		if (cache_get(caller, name, &stamp, settings))
			return;
		buf_resize(&stamp, first_len);
	}
	const char *userconfig = npm_variable(caller, SPAN("npm_config_userconfig"));
	if (!userconfig || span_starts(span_of(userconfig), SPAN("~/")))
		userconfig = arena_printf(caller->arena, "%s/%s", caller->home, userconfig ? userconfig + 2 : ".npmrc");
	struct npm npm = { .arena = caller->arena };
	if (npm_ask(lookup, userconfig, &npm, settings)) {
		cache_put(caller, inputs_name, &stamp, buf_span(&npm.inputs));
		npm_stamp_inputs(caller, buf_span(&npm.inputs), &stamp);
		cache_put(caller, name, &stamp, buf_span(settings));
	}
	buf_free(&npm.inputs);
}

bool registry_resolve_npm(const struct registry_lookup *lookup, struct plan *plan, struct error *err)
{
	struct arena *const arena = lookup->caller->arena;
	AUTO_BUF struct buf settings = { 0 };
	npm_settings(lookup, &settings);
	for (struct ini ini = { .rest = buf_span(&settings) }; ini_next(&ini, false);) {
		struct registry registry;
		if (!registry_read(lookup, ini.key, ini.value, &registry))
			continue;
		if (!registry_allow(lookup, &registry, err))
			return false;
		if (plan && span_is(ini.key, "registry") && npm_variable(lookup->caller, SPAN("npm_config_registry")))
			plan_set(plan, "npm_config_registry", registry.url);
	}
	/* As npm's lowest layer, so that a project's .npmrc still wins, as it does outside. */
	if (plan && settings.len > 0) {
		plan_add(plan, (struct mount){ .kind = MOUNT_TEXT,
					       .path = NPMRC_INSIDE,
					       .text = span_of(arena_copy(arena, buf_span(&settings))),
					       .origin = { "@npm", 0 } });
		plan_set(plan, "NPM_CONFIG_GLOBALCONFIG", NPMRC_INSIDE);
	}
	return true;
}
