#include "cli/options.h"

#include "base/file.h"
#include "policy/keys.h"
#include "policy/role.h"
#include "policy/words.h"

/* A policy flag waits here until the role, which it overrides, has been loaded. */
struct override {
	const struct key *key;
	const char *value;
};

struct parser {
	struct options *options;
	struct caller *caller;
	const char *const *args; /* those not yet read */
	const char *role;
	const char *manifest;
	struct flag role_flags[3];
	LIST(struct override) overrides;
	struct strings seen; /* the flags that take one value */
	bool help;
};

bool options_take_key(enum policy_flags flags, const struct key *key)
{
	const enum key_id id = (enum key_id)(key - keys);
	if (flags == POLICY_FLAGS_ENV)
		return id == KEY_ENV || id == KEY_REVEAL;
	if (flags == POLICY_FLAGS_HOSTS)
		return id == KEY_NET || id == KEY_ALLOW || id == KEY_DENY || id == KEY_OFFLINE;
	return flags == POLICY_FLAGS_ALL && key->flag;
}

static const struct flag *find_flag(const struct flag *flags, struct span name, size_t slips)
{
	for (; flags && flags->name; flags++)
		if (slips ? word_slips(name, span_of(flags->name)) <= slips : span_is(name, flags->name))
			return flags;
	return NULL;
}

static const struct flag *find_own_flag(const struct parser *parser, struct span name, size_t slips)
{
	const struct flag *const flag = find_flag(parser->options->flags, name, slips);
	return flag ? flag : find_flag(parser->role_flags, name, slips);
}

static bool refuse_flag(const struct parser *parser, struct span arg, struct span name, struct error *err)
{
	const struct options *const options = parser->options;
	const struct flag *const flag = find_own_flag(parser, name, 1);
	const struct key *const key = key_find(name) ? key_find(name) : key_near(name);
	error_set(err, 0, NULL, "`ambit %s` has no flag %s", options->command, word_quote(parser->caller->arena, arg));
	if (flag || (key && options_take_key(options->policy_flags, key)))
		return error_hint(err, "did you mean --%s?", flag ? flag->name : key->flag);
	if (key && span_is(name, key->flag) && options->policy_flags != POLICY_FLAGS_NONE)
		return error_hint(err, "it cannot enforce that, but `ambit run` can");
	return error_hint(err, "see `ambit %s --help`%s", options->command,
			  options->takes_command ? ", or put the command's own flags after its name" : "");
}

/* *value is what followed a "=", or NULL. */
static bool take_value(struct parser *parser, const char *name, const char **value, struct error *err)
{
	if (!*value && *parser->args && !span_starts(span_of(*parser->args), SPAN("--")))
		*value = *parser->args++;
	if (*value && (*value)[0])
		return true;
	error_set(err, 0, NULL, "--%s needs a value", name);
	return error_hint(err, "see `ambit %s --help`", parser->options->command);
}

static bool read_own_flag(struct parser *parser, const struct flag *flag, const char *value, struct error *err)
{
	if (flag->set) {
		*flag->set = true;
		return !value || fail(err, "leave out the = and what follows", "--%s takes no value", flag->name);
	}
	if (!take_value(parser, flag->name, &value, err))
		return false;
	if (flag->values) {
		strings_add(parser->caller->arena, flag->values, value);
		return true;
	}
	if (strings_have(&parser->seen, flag->name))
		return fail(err, "keep one of them", "--%s is given twice", flag->name);
	strings_add(parser->caller->arena, &parser->seen, flag->name);
	*flag->value = value;
	return true;
}

static bool read_flag(struct parser *parser, const char *arg, struct error *err)
{
	const char *const equals = strchr(arg, '=');
	const char *value = equals ? equals + 1 : NULL;
	const struct span written = span_make(arg, equals ? (size_t)(equals - arg) : strlen(arg));
	struct span name = written;
	if (!span_eat(&name, SPAN("--")))
		return refuse_flag(parser, written, span_skip(name, 1), err);
	const struct flag *const flag = find_own_flag(parser, name, 0);
	if (flag)
		return read_own_flag(parser, flag, value, err);
	for (const struct key *key = keys; key < keys + KEY_COUNT; key++) {
		if (!options_take_key(parser->options->policy_flags, key) || !span_is(name, key->flag))
			continue;
		value = !value && key->form == FORM_SWITCH ? "true" : value;
		if (!take_value(parser, key->flag, &value, err))
			return false;
		*LIST_PUSH(parser->caller->arena, &parser->overrides) = (struct override){ key, value };
		return true;
	}
	return refuse_flag(parser, written, name, err);
}

static bool read_args(struct parser *parser, struct error *err)
{
	struct options *const options = parser->options;
	bool flags_ended = false;
	while (*parser->args && !parser->help) {
		const char *const arg = *parser->args++;
		if (flags_ended || arg[0] != '-' || !arg[1]) {
			strings_add(parser->caller->arena, &options->words, arg);
			flags_ended = flags_ended || options->takes_command;
		} else if (strcmp(arg, "--") == 0) {
			flags_ended = true;
		} else if (strcmp(arg, "--help") == 0 || strcmp(arg, "-h") == 0) {
			parser->help = true;
		} else if (!read_flag(parser, arg, err)) {
			return false;
		}
	}
	if (!options->words.items)
		options->words.items = arena_alloc(parser->caller->arena, sizeof(*options->words.items));
	return true;
}

static bool apply_override(struct policy *policy, const struct override *override, struct error *err)
{
	const struct key *const key = override->key;
	const struct origin origin = { arena_printf(policy->arena, "--%s", key->flag), 0 };
	struct span rest = span_of(override->value);
	struct span entry = rest;
	/* A path or a variable's value may hold a comma, so those are never split. */
	const bool split = key->form == FORM_LIST || (key == &keys[KEY_ENV] && !strchr(override->value, '='));
	bool more = split && word_next(&rest, &entry);
	do {
		if (!key_set(policy, key, entry, origin, UNKNOWN_FAILS, err))
			return error_context(err, "%s", origin.source);
	} while (more && (more = word_next(&rest, &entry)));
	return true;
}

static bool load_role(const struct parser *parser, struct policy *policy, struct error *err)
{
	const struct role_search search = options_role_search(parser->caller, parser->manifest);
	const char *const manifest = search.manifest ? path_resolve(policy->arena, search.manifest) : NULL;
	if (manifest)
		role_note_path(policy, manifest, search.manifest);
	return !parser->role || role_load(policy, &search, parser->role, err);
}

static bool build_policy(const struct parser *parser, struct error *err)
{
	const enum policy_flags flags = parser->options->policy_flags;
	struct policy *const policy = &parser->options->policy;
	policy_init(policy, parser->caller->arena);
	if (flags >= POLICY_FLAGS_HOSTS && !load_role(parser, policy, err))
		return false;
	for (size_t i = 0; i < parser->overrides.count; i++)
		if (!apply_override(policy, &parser->overrides.items[i], err))
			return false;
	if (flags == POLICY_FLAGS_HOSTS) {
		const char *const ambient = caller_get(parser->caller, "CB_NET");
		/* A proxy holds no credentials, so it has nothing to say about them. */
		policy->creds = CREDS_NONE;
		policy->merge = false;
		if (ambient && !parser->role && !policy->origins[KEY_NET].source &&
		    !key_set(policy, &keys[KEY_NET], span_of(ambient), (struct origin){ "CB_NET", 0 }, UNKNOWN_CLOSES,
			     err))
			return false;
	}
	return flags < POLICY_FLAGS_HOSTS || policy_finish(policy, err);
}

struct role_search options_role_search(const struct caller *caller, const char *manifest)
{
	return (struct role_search){ manifest ? manifest : caller_get(caller, "CB_MANIFEST"), caller->config };
}

bool options_parse(struct options *options, struct caller *caller, const char *const *args)
{
	struct parser parser = { .options = options, .caller = caller, .args = args };
	struct error err;
	if (options->policy_flags >= POLICY_FLAGS_HOSTS) {
		parser.role_flags[0] = (struct flag){ "role", .value = &parser.role };
		parser.role_flags[1] = (struct flag){ "manifest", .value = &parser.manifest };
	}
	if (!read_args(&parser, &err) || (!parser.help && !build_policy(&parser, &err))) {
		options->status = error_report(&err);
		return false;
	}
	options->status = 0;
	if (parser.help)
		help_print(options->command);
	return !parser.help;
}
