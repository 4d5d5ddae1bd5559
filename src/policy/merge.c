#include "policy/merge.h"

#include "base/data.h"
#include "policy/grant.h"
#include "policy/words.h"

static struct origin origin_of(const struct fragment *fragment, const struct node *node)
{
	return (struct origin){ fragment->origin.source, fragment->origin.line > 0 ? node->line : 0 };
}

static bool blame(struct arena *arena, struct origin origin, struct error *err)
{
	return error_context(err, "%s", origin_format(arena, origin));
}

static bool index_key(struct arena *arena, struct fragment *fragment, const struct node *item, struct error *err)
{
	const struct key *const key = key_find(item->key);
	const struct key *const near = key || fragment->preset ? NULL : key_near(item->key);
	if (near)
		return fail(err, arena_printf(arena, "did you mean %s?", near->name), "%s is not a key",
			    word_quote(arena, item->key));
	if (span_is(item->key, "<<"))
		return fail(err, "use `extends`", "YAML merge keys are not supported");
	if (key && fragment->values[key - keys])
		return fail(err, "keep one of them", "%s is given twice, first on line %u", key->name,
			    fragment->values[key - keys]->line);
	if (key)
		fragment->values[key - keys] = item;
	return true;
}

bool fragment_index(struct arena *arena, struct fragment *fragment, const struct node *root, struct error *err)
{
	if (root->kind != NODE_MAP && root->kind != NODE_EMPTY)
		return fail(err, "write `key: value` on each line, with a space after the colon",
			    "%s: this is not a key", origin_format(arena, origin_of(fragment, root)));
	for (size_t i = 0; i < root->count; i++)
		if (!index_key(arena, fragment, &root->items[i], err))
			return blame(arena, origin_of(fragment, &root->items[i]), err);
	return true;
}

static bool add_methods(struct arena *arena, const struct node *methods, struct grant *grant, struct error *err)
{
	struct span word;
	for (struct span rest = methods->text; word_next(&rest, &word);)
		if (!grant_add_method(arena, word, grant, err))
			return false;
	for (size_t i = 0; methods->kind == NODE_LIST && i < methods->count; i++)
		if (!grant_add_method(arena, span_trim(methods->items[i].text), grant, err))
			return false;
	return grant->methods.count > 0 || fail(err, "list some, or leave it out to allow any", "methods is empty");
}

static bool set_grant_field(struct arena *arena, const struct node *field, struct grant *grant, struct error *err)
{
	const struct span text = span_trim(field->text);
	if (span_equal_fold(field->key, SPAN("name")))
		return true;
	if (span_equal_fold(field->key, SPAN("host")) && !grant->host)
		return (!grant->path || !memchr(text.ptr, '/', text.len) ||
			fail(err, "keep one of them", "the secret has two paths")) &&
		       grant_parse_host(arena, text, grant, err);
	if (span_equal_fold(field->key, SPAN("path")) && !grant->path)
		return grant_set_path(arena, text, grant, err);
	if (span_equal_fold(field->key, SPAN("header")) && !grant->header)
		return grant_set_header(arena, text, grant, err);
	if (span_equal_fold(field->key, SPAN("methods")) && grant->methods.count == 0)
		return add_methods(arena, field, grant, err);
	return fail(err, "a secret has name, host, path, methods and header, each once", "%s is unknown or repeated",
		    word_quote(arena, field->key));
}

static bool merge_grant(struct policy *policy, const struct node *map, struct origin origin, struct error *err)
{
	const struct node *const name = node_get(map, "name");
	struct grant grant = { .origin = origin };
	if (!name)
		return fail(err, "write {name: NAME, host: HOST, methods: [GET]}", "the secret has no name");
	if (!grant_parse(policy->arena, span_trim(name->text), &grant, err))
		return false;
	for (const struct node *field = map->items; field < map->items + map->count; field++) {
		if (field != name && span_equal_fold(field->key, SPAN("name")))
			return fail(err, "start each secret with a -", "the secret has two names");
		if (!set_grant_field(policy->arena, field, &grant, err))
			return false;
	}
	return policy_add_grant(policy, &grant, err);
}

/* `env: {NAME: value}`, as CI files have it. */
static bool merge_variables(struct policy *policy, const struct node *map, struct origin origin, struct error *err)
{
	for (const struct node *item = map->items; item && item < map->items + map->count; item++) {
		const char *const entry = arena_printf(policy->arena, "%.*s%s%s", SPAN_ARG(item->key),
						       item->kind == NODE_TEXT ? "=" : "", item->text.ptr);
		if (item->kind > NODE_TEXT)
			return fail(err, "put quotes around it", "the value of %s is not text",
				    word_quote(policy->arena, item->key));
		if (!key_set(policy, &keys[KEY_ENV], span_of(entry), origin, UNKNOWN_FAILS, err))
			return false;
	}
	return true;
}

static bool merge_entry(struct policy *policy, const struct key *key, const struct node *entry, struct origin origin,
			struct error *err)
{
	if (entry->kind == NODE_MAP && key == &keys[KEY_SECRETS])
		return merge_grant(policy, entry, origin, err);
	if (entry->kind == NODE_MAP && key == &keys[KEY_ENV])
		return merge_variables(policy, entry, origin, err);
	if (entry->kind > NODE_TEXT)
		return fail(err,
			    arena_printf(policy->arena, "write %s, in quotes if it holds [ or a colon", key->value),
			    "%s takes plain text here, not a list or a mapping", key->name);
	return key_set(policy, key, entry->text, origin, UNKNOWN_CLOSES, err);
}

static bool merge_commas(struct policy *policy, const struct key *key, struct span rest, struct origin origin,
			 struct error *err)
{
	bool assigned = false;
	for (struct span word; word_next(&rest, &word);) {
		const bool assigns = key == &keys[KEY_ENV] && memchr(word.ptr, '=', word.len);
		if (assigned && !assigns && word.ptr[-1] == ',')
			return fail(err, "write [\"A=1,2\"] for one variable, or [A=1, B] for two",
				    "the comma could end the value or be part of it");
		assigned = assigns;
		if (!key_set(policy, key, word_unquote(word), origin, UNKNOWN_CLOSES, err))
			return false;
	}
	return true;
}

static bool merge_key(struct policy *policy, const struct fragment *fragment, const struct key *key,
		      const struct node *value, struct error *err)
{
	const struct origin origin = origin_of(fragment, value);
	if (!key_is_list(key) && fragment->preset && policy->origins[key - keys].source)
		return true;
	if (!key_is_list(key) || value->kind == NODE_MAP)
		return merge_entry(policy, key, value, origin, err) || blame(policy->arena, origin, err);
	/* YAML joins such lines into one, which is a good path or value too, though not the one meant. */
	if (key->form == FORM_TEXTS && value->wrapped)
		return fail(err, "start each entry with a - and a space", "%s: %s goes on over several lines",
			    origin_format(policy->arena, origin), key->name);
	if (!merge_commas(policy, key, value->text, origin, err))
		return blame(policy->arena, origin, err);
	for (const struct node *item = value->items; item && item < value->items + value->count; item++)
		if (!merge_entry(policy, key, item, origin_of(fragment, item), err))
			return blame(policy->arena, origin_of(fragment, item), err);
	/* These two narrow, so an empty list would grant more than it seems to. */
	if ((key == &keys[KEY_BRANCHES] && policy->branches.count == 0) ||
	    (key == &keys[KEY_REPOS] && policy->repos.count == 0))
		return fail(err, "list some, leave the key out for its default, or lower `creds`", "%s: %s is empty",
			    origin_format(policy->arena, origin), key->name);
	return true;
}

bool fragment_merge(struct policy *policy, const struct fragment *fragment, struct error *err)
{
	for (size_t id = 0; id < KEY_COUNT; id++)
		if (keys[id].set && fragment->values[id] &&
		    !merge_key(policy, fragment, &keys[id], fragment->values[id], err))
			return false;
	return true;
}

bool policy_merge_data(struct policy *policy, const char *file, struct origin origin, struct error *err)
{
	const struct span text = data_get(file);
	struct fragment fragment = { .origin = origin, .preset = true };
	struct node root;
	if (!text.ptr)
		return fail(err, "install ambit again", "%s is not built in", file);
	if (!document_parse(policy->arena, file, text, &root, err) ||
	    !fragment_index(policy->arena, &fragment, &root, err) || !fragment_merge(policy, &fragment, err))
		return false;
	const struct node *const quiet = node_get(&root, "quiet");
	for (size_t i = 0; quiet && i < quiet->count; i++)
		if (!host_rules_add(policy, &policy->quiet, quiet->items[i].text, origin, err))
			return false;
	return true;
}
