#include "policy/keys.h"

#include "policy/grant.h"
#include "policy/words.h"

#include <limits.h>

enum {
	HOME_NAME_MAX = 64,
	TIMEOUT_MAX_S = 366 * 24 * 3600,
};

struct setting {
	struct span text;
	unsigned choice; /* its place among the key's words */
	struct origin origin;
};

#define SETTER(name) static bool name(struct policy *policy, const struct setting *setting, struct error *err)
#define CHOICE_SETTER(name, field, value)                                                                              \
	SETTER(name)                                                                                                   \
	{                                                                                                              \
		(void)err;                                                                                             \
		policy->field = (value);                                                                               \
		return true;                                                                                           \
	}

static struct span choice_word(const struct key *key, unsigned choice)
{
	struct span rest = span_of(key->value);
	for (; choice > 0; choice--)
		span_cut(&rest, '|');
	return span_cut(&rest, '|');
}

// clang-format off
CHOICE_SETTER(set_net, net, (enum net_tier)setting->choice)
CHOICE_SETTER(set_offline, offline, setting->choice == 0)
CHOICE_SETTER(set_creds, creds, (enum creds_tier)setting->choice)
CHOICE_SETTER(set_merge, merge, setting->choice == 1)
CHOICE_SETTER(set_fs_work, fs_work, setting->choice == 0 ? ACCESS_READ : ACCESS_WRITE)
CHOICE_SETTER(set_fs_cbnet, fs_cbnet, (enum access)setting->choice)
CHOICE_SETTER(set_profile, profile, setting->choice > PROFILE_NESTED ? PROFILE_ANALYST : (enum profile)setting->choice)
CHOICE_SETTER(set_agent, agent, arena_copy(policy->arena, choice_word(&keys[KEY_AGENT], setting->choice)))
// clang-format on

static bool refuse(struct policy *policy, const struct setting *setting, const char *what, const char *hint,
		   struct error *err)
{
	return fail(err, hint, "%s is not %s", word_quote(policy->arena, setting->text), what);
}

static bool add_entry(struct policy *policy, struct entries *list, const struct setting *setting, struct error *err)
{
	if (list->count >= POLICY_LIST_MAX)
		return fail(err, "list fewer", "the list is over the limit of %d entries", POLICY_LIST_MAX);
	*LIST_PUSH(policy->arena, list) = (struct entry){ arena_copy(policy->arena, setting->text), setting->origin };
	return true;
}

SETTER(add_allow)
{
	return host_rules_add(policy, &policy->allow, setting->text, setting->origin, err);
}

SETTER(add_deny)
{
	return host_rules_add(policy, &policy->deny, setting->text, setting->origin, err);
}

SETTER(add_publish)
{
	struct span rest = setting->text;
	const struct span first = span_cut(&rest, ':');
	struct publication added = { .origin = setting->origin };
	if (!port_parse(first, &added.host_port) ||
	    !port_parse(first.len == setting->text.len ? first : rest, &added.port))
		return refuse(policy, setting, "a port", "write PORT or HOSTPORT:PORT, from 1 to 65535", err);
	for (size_t i = 0; i < policy->publish.count; i++)
		if (policy->publish.items[i].host_port == added.host_port)
			return policy->publish.items[i].port == added.port ||
			       fail(err, "choose another HOSTPORT", "host port %u is published twice", added.host_port);
	if (policy->publish.count >= POLICY_PUBLISH_MAX)
		return fail(err, "publish fewer", "the list is over the limit of %d ports", POLICY_PUBLISH_MAX);
	*LIST_PUSH(policy->arena, &policy->publish) = added;
	return true;
}

SETTER(add_repo)
{
	struct setting repo = *setting;
	if (span_ends(repo.text, SPAN(".git")))
		repo.text.len -= strlen(".git");
	struct span name = repo.text;
	const struct span owner = span_cut(&name, '/');
	if (!span_is(repo.text, "*") &&
	    !(word_made_of(owner, "-_") && (span_is(name, "*") || word_made_of(name, "-_."))))
		return refuse(policy, setting, "a repository", "write owner/name, owner/* or *", err);
	return add_entry(policy, &policy->repos, &repo, err);
}

SETTER(add_branch)
{
	struct setting branch = *setting;
	span_eat(&branch.text, SPAN("refs/heads/"));
	for (size_t i = 0; i < branch.text.len; i++)
		if ((uint8_t)branch.text.ptr[i] <= ' ' || strchr("~:\\\x7f", branch.text.ptr[i]))
			return refuse(policy, setting, "a branch", "write a name or a glob, such as task/*", err);
	return add_entry(policy, &policy->branches, &branch, err);
}

SETTER(add_secret)
{
	struct grant grant = { .origin = setting->origin };
	return grant_parse(policy->arena, setting->text, &grant, err) && policy_add_grant(policy, &grant, err);
}

SETTER(add_env)
{
	struct span rest = setting->text;
	if (!word_is_variable(span_cut(&rest, '=')))
		return refuse(policy, setting, "a variable", "write NAME or NAME=VALUE", err);
	return add_entry(policy, &policy->env, setting, err);
}

SETTER(add_reveal)
{
	if (!word_is_variable(setting->text))
		return fail(err, "give the name alone, never the value",
			    "the name to reveal is not that of a variable");
	return add_entry(policy, &policy->reveal, setting, err);
}

static bool add_path(struct policy *policy, struct entries *list, const struct setting *setting, struct error *err)
{
	const struct span path = setting->text;
	if (path.len >= PATH_MAX)
		return fail(err, "use a shorter one", "the path is over the limit of %d bytes", PATH_MAX - 1);
	/* Taken as the name of a file in the work folder, these would hide nothing and say nothing. */
	if (memchr(path.ptr, '*', path.len))
		return refuse(policy, setting, "expanded", "name each file, or the folder that holds them", err);
	if (path.ptr[0] == '$' || path.ptr[0] == '-' || (path.ptr[0] == '~' && path.len > 1 && path.ptr[1] != '/'))
		return refuse(policy, setting, "a plain path", "start the path with /, ~/ or ./", err);
	return add_entry(policy, list, setting, err);
}

SETTER(add_read)
{
	return add_path(policy, &policy->read, setting, err);
}

SETTER(add_write)
{
	return add_path(policy, &policy->write, setting, err);
}

SETTER(add_hide)
{
	return add_path(policy, &policy->hide, setting, err);
}

SETTER(set_home)
{
	const struct span name = setting->text;
	if (!word_made_of(name, "-_.") || !char_is_alnum(name.ptr[0]) || name.len > HOME_NAME_MAX)
		return refuse(policy, setting, "the name of a home",
			      "use up to 64 letters, digits, - and _, or temp for a home that is discarded", err);
	policy->home = span_equal_fold(name, SPAN("temp")) ? "temp" : arena_copy(policy->arena, name);
	return true;
}

SETTER(set_timeout)
{
	struct span digits = setting->text;
	const char unit = char_lower(digits.ptr[digits.len - 1]);
	const uint32_t unit_s = unit == 'd' ? 24 * 3600 : unit == 'h' ? 3600 : unit == 'm' ? 60 : 1;
	uint64_t count = 0;
	digits.len -= unit_s > 1 || unit == 's' ? 1 : 0;
	if (!span_equal_fold(setting->text, SPAN("none")) &&
	    (!span_to_number(span_trim(digits), TIMEOUT_MAX_S / unit_s, &count) || count == 0))
		return refuse(policy, setting, "a time", "write 90, 30m, 2h or none, up to 366d", err);
	policy->timeout_s = (uint32_t)count * unit_s;
	return true;
}

const struct key keys[KEY_COUNT] = {
#define KEY(id, ...) { __VA_ARGS__ },
#include "policy/keys.def"
#undef KEY
};

const struct key *key_find(struct span name)
{
	for (const struct key *key = keys; key < keys + KEY_COUNT; key++)
		if (strlen(key->name) == name.len && word_slips(name, span_of(key->name)) == 0)
			return key;
	return NULL;
}

const struct key *key_near(struct span name)
{
	/* A character that cannot be seen, such as a no-break space, counts as no slip. */
	char visible[32];
	size_t len = 0;
	for (size_t i = 0; i < name.len && len < sizeof(visible); i++)
		if (name.ptr[i] > ' ' && name.ptr[i] < 0x7f)
			visible[len++] = name.ptr[i];
	for (const struct key *key = keys; key < keys + KEY_COUNT; key++)
		if (word_slips(span_make(visible, len), span_of(key->name)) <= 1 ||
		    span_equal_fold(name, span_of(key->flag ? key->flag : key->name)))
			return key;
	return NULL;
}

/* YAML's other words for true and false. */
static struct span plain_switch(struct span text)
{
	if (span_equal_fold(text, SPAN("yes")) || span_equal_fold(text, SPAN("on")))
		return SPAN("true");
	return span_equal_fold(text, SPAN("no")) || span_equal_fold(text, SPAN("off")) ? SPAN("false") : text;
}

static bool find_choice(struct arena *arena, const struct key *key, struct span text, unsigned *choice,
			struct error *err)
{
	const char *hint = "";
	text = key->form == FORM_SWITCH ? plain_switch(text) : text;
	for (unsigned i = 0; choice_word(key, i).len > 0; i++) {
		const struct span word = choice_word(key, i);
		const size_t slips = word_slips(text, word);
		if (slips == 0) {
			*choice = i;
			return true;
		}
		if (!hint[0] && (slips == 1 || (text.len > 2 && memmem(word.ptr, word.len, text.ptr, text.len))))
			hint = arena_printf(arena, "did you mean %.*s? Otherwise ", SPAN_ARG(word));
	}
	return fail(err, arena_printf(arena, "%suse one of %s", hint, key->value), "%s is not a value of %s",
		    word_quote(arena, text), key->name);
}

bool key_set(struct policy *policy, const struct key *key, struct span text, struct origin origin,
	     enum unknown_choice unknown, struct error *err)
{
	struct setting setting = { key->form == FORM_TEXTS ? text : span_trim(text), 0, origin };
	if (key->form != FORM_CHOICE && key->form != FORM_SWITCH) {
		if (setting.text.len == 0)
			return fail(err, arena_printf(policy->arena, "give it %s", key->value), "%s has an empty value",
				    key->name);
	} else if (!find_choice(policy->arena, key, setting.text, &setting.choice, err)) {
		if (unknown == UNKNOWN_FAILS)
			return false;
		policy_warn(policy, origin, "%s, so it is %.*s; %s", err->message, SPAN_ARG(choice_word(key, 0)),
			    err->hint);
	}
	policy->origins[key - keys] = origin;
	return key->set(policy, &setting, err);
}
