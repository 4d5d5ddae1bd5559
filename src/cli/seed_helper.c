/*
 * ambit-seed AGENT keyed|"" PLACEHOLDER|"" URL|"": gives the private home, which is descriptor 3, the settings that an
 * agent will not start without. The home is untrusted: no link in it is followed, and no secret is in this process.
 */
#include "base/data.h"
#include "base/file.h"
#include "env/detect.h"
#include "policy/document.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <sys/stat.h>
#include <unistd.h>

#define URL_SETTING "openai_base_url"
#define OWN_LINE " # set by ambit"

enum {
	HOME_FD = 3,
	SETTINGS_MAX = 8 * 1024 * 1024,
	KEY_TAIL_SIZE = 20, /* how much of a key Claude Code files its approval under */
};

struct agent {
	bool keyed;
	struct span placeholder; /* empty where the agent has no key, or has the real one, which must not be saved */
	const char *url;         /* or NULL */
};

/* $KEY stands for the placeholder, and $KEY_TAIL for its end. NULL, which adds nothing, if there is none. */
static json_t *text_value(struct span text, struct span key)
{
	if (span_is(text, "true") || span_is(text, "false"))
		return json_boolean(span_is(text, "true"));
	if (span_is(text, "$KEY_TAIL"))
		text = span_skip(key, key.len > KEY_TAIL_SIZE ? key.len - KEY_TAIL_SIZE : 0);
	else if (span_is(text, "$KEY"))
		text = key;
	return text.len > 0 ? json_stringn(text.ptr, text.len) : NULL;
}

static bool array_has(const json_t *array, const json_t *value)
{
	for (size_t i = 0; i < json_array_size(array); i++)
		if (json_equal(json_array_get(array, i), value))
			return true;
	return false;
}

/* Adds what `settings` lacks and changes nothing that it has. Returns whether it added anything. */
static bool add_missing(json_t *settings, const struct node *wanted, struct span key) // NOLINT(misc-no-recursion)
{
	bool added = false;
	for (size_t i = 0; i < wanted->count; i++) {
		const struct node *const item = &wanted->items[i];
		json_auto_t *fresh = item->kind == NODE_TEXT   ? text_value(item->text, key)
				     : item->kind == NODE_LIST ? json_array()
							       : json_object();
		if (wanted->kind == NODE_LIST) {
			added |= !array_has(settings, fresh) && json_array_append(settings, fresh) == 0;
			continue;
		}
		if (!json_object_getn(settings, item->key.ptr, item->key.len))
			added |= json_object_setn(settings, item->key.ptr, item->key.len, fresh) == 0;
		added |= add_missing(json_object_getn(settings, item->key.ptr, item->key.len), item, key);
	}
	return added;
}

/* Another file system there is a folder of the host's that the role shows. */
static bool open_folder(int home, const char *name, int *folder, struct error *err)
{
	struct stat outer;
	struct stat inner;
	if (mkdirat(home, name, 0700) == 0 || errno == EEXIST)
		*folder = file_open_nolinks(home, name, O_RDONLY | O_DIRECTORY);
	if (*folder < 0 || fstat(home, &outer) < 0 || fstat(*folder, &inner) < 0)
		return fail_errno(err, NULL, "cannot open %s", name);
	return outer.st_dev == inner.st_dev || fail(err, NULL, "%s is the host's", name);
}

/* No file is as good as an empty one. Drops a byte-order mark, which must not end up below an added line. */
static bool read_settings(int folder, const char *name, struct buf *text, struct error *err)
{
	AUTO_BUF struct buf saved = { 0 };
	if (!file_read_nolinks(folder, name, SETTINGS_MAX, &saved, err))
		return err->code == ENOENT;
	struct span content = buf_span(&saved);
	span_eat(&content, SPAN("\xef\xbb\xbf"));
	buf_add(text, content);
	return true;
}

static bool load(int folder, const char *name, json_t **settings, struct error *err)
{
	AUTO_BUF struct buf text = { 0 };
	if (!read_settings(folder, name, &text, err))
		return false;
	*settings = text.len > 0 ? json_loadb(text.ptr, text.len, JSON_ALLOW_NUL, NULL) : json_object();
	return json_is_object(*settings) || fail(err, NULL, "it is not a plain JSON object");
}

/* The setting that holds the key, if `seed` is a login; else empty. */
static struct span login_setting(const struct node *seed)
{
	for (size_t i = 0; i < seed->count; i++)
		if (span_is(seed->items[i].text, "$KEY"))
			return seed->items[i].key;
	return SPAN("");
}

static bool seed_json(const struct agent *agent, int folder, const char *name, const struct node *seed,
		      struct error *err)
{
	const struct span key = agent->placeholder;
	const struct span login = login_setting(seed);
	const bool wanted = login.len > 0 ? key.len > 0 : agent->keyed;
	json_auto_t *settings = NULL;
	if (!load(folder, name, &settings, err))
		return !wanted;
	/* The placeholder of an earlier run's key would be refused, or keep the user from signing in. */
	const struct span saved = span_of(json_string_value(json_object_getn(settings, login.ptr, login.len)));
	const bool dropped = placeholder_name(saved).len > 0 && !span_equal(saved, key) &&
			     json_object_deln(settings, login.ptr, login.len) == 0;
	if (!(wanted && add_missing(settings, seed, key)) && !dropped)
		return true;
	/* The rest of the seed alone would still pass for a login. */
	if (!wanted && json_object_size(settings) < seed->count)
		return unlinkat(folder, name, 0) == 0 || fail_errno(err, NULL, "cannot remove it");
	AUTO_FREE char *text = json_dumps(settings, JSON_INDENT(2));
	return text ? file_replace(folder, name, span_of(text), 0600, FILE_SYNCED, err) : fail(err, NULL, "no memory");
}

/* Codex reads no variable for its base URL, so the first line of its settings follows that variable. */
static bool seed_toml(int folder, const char *name, const struct node *seed, const char *url, struct error *err)
{
	AUTO_BUF struct buf before = { 0 };
	AUTO_BUF struct buf after = { 0 };
	if (!read_settings(folder, name, &before, err))
		return false;
	struct span text = before.len > 0 ? buf_span(&before) : seed->text;
	struct span rest = text;
	if (span_ends(span_trim(span_cut(&rest, '\n')), SPAN(OWN_LINE)))
		text = rest;
	if (url && !strstr(text.ptr, URL_SETTING))
		buf_printf(&after, URL_SETTING " = \"%s\"" OWN_LINE "\n", url);
	buf_add(&after, text);
	return span_equal(buf_span(&before), buf_span(&after)) ||
	       file_replace(folder, name, buf_span(&after), 0600, FILE_SYNCED, err);
}

/* The key of `seed` is FILE or FOLDER/FILE. Its value is a map of JSON settings, or the text of a new TOML file. */
static bool seed_file(const struct agent *agent, const struct node *seed, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_FD int folder = -1;
	struct span rest = seed->key;
	const struct span first = span_cut(&rest, '/');
	const char *const name = arena_copy(&arena, rest.len > 0 ? rest : first);
	return open_folder(HOME_FD, rest.len > 0 ? arena_copy(&arena, first) : ".", &folder, err) &&
	       (seed->kind == NODE_MAP ? seed_json(agent, folder, name, seed, err)
				       : seed_toml(folder, name, seed, agent->url, err));
}

int main(int argc, char **argv)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct node preset;
	struct error err;
	const struct span text = data_get(arena_printf(&arena, "agents/%s.yaml", argc == 5 ? argv[1] : ""));
	if (!text.ptr || !document_parse(&arena, argv[1], text, &preset, &err)) {
		say("ambit-seed is a helper that `ambit run` starts by itself");
		return EXIT_AMBIT;
	}
	const struct agent agent = { argv[2][0] != '\0', span_of(argv[3]), argv[4][0] ? argv[4] : NULL };
	const struct node *const seeds = node_get(&preset, "seeds");
	for (size_t i = 0; seeds && i < seeds->count; i++)
		if (!seed_file(&agent, &seeds->items[i], &err))
			say("~/%.*s in the private home is left as it is (%s), so %s may ask to be set up",
			    SPAN_ARG(seeds->items[i].key), err.message, argv[1]);
	return 0;
}
