/* @pypi: the indexes in pip's files and variables. */
#include "cli/registries_shared.h"

#include <unistd.h>

static const struct {
	const char *key;
	const char *other_spelling;
	const char *variable;
	bool urls;
} pip_keys[] = {
	{ "index-url", "index_url", "PIP_INDEX_URL", true },
	{ "extra-index-url", "extra_index_url", "PIP_EXTRA_INDEX_URL", true },
	{ "trusted-host", "trusted_host", "PIP_TRUSTED_HOST", false },
};

/* By section, since [install] outranks [global] whichever file it is in. */
struct pip {
	const char *global[COUNT(pip_keys)];
	const char *install[COUNT(pip_keys)];
};

static void pip_read_file(const struct registry_lookup *lookup, const char *folder, const char *name, struct pip *pip)
{
	struct arena *const arena = lookup->caller->arena;
	if (!folder)
		return;
	const char *const path = arena_printf(arena, "%s%s", folder, name);
	AUTO_BUF struct buf content = { 0 };
	struct pip read = *pip;
	for (struct ini ini = ini_open(path, &content); ini_next(&ini, true);) {
		const char **const values = span_is(ini.section, "global")    ? read.global
					    : span_is(ini.section, "install") ? read.install
									      : NULL;
		for (size_t i = 0; values && i < COUNT(pip_keys); i++)
			if (span_equal_fold(ini.key, span_of(pip_keys[i].key)) ||
			    span_equal_fold(ini.key, span_of(pip_keys[i].other_spelling)))
				values[i] = arena_copy(arena, ini.value);
	}
	if (memcmp(&read, pip, sizeof(read)) != 0 && registry_trusts(lookup, path))
		*pip = read;
}

/* The files that pip reads, in its order. Reading them costs less than checking a cached answer would. */
static void pip_read_files(const struct registry_lookup *lookup, struct pip *pip)
{
	const struct caller *const caller = lookup->caller;
	const char *const named = caller_get(caller, "PIP_CONFIG_FILE");
	const char *const venv = caller_get(caller, "VIRTUAL_ENV");
	if (span_is(span_of(named), "/dev/null"))
		return;
	pip_read_file(lookup, "/etc/xdg", "/pip/pip.conf", pip);
	pip_read_file(lookup, "/etc", "/pip.conf", pip);
	if (!named || access(named, F_OK) < 0) {
		pip_read_file(lookup, caller->home, "/.pip/pip.conf", pip);
		pip_read_file(lookup, caller_folder(caller, "XDG_CONFIG_HOME", ".config"), "/pip/pip.conf", pip);
	}
	pip_read_file(lookup, venv ? venv : caller_get(caller, "CONDA_PREFIX"), "/pip.conf", pip);
	pip_read_file(lookup, named, "", pip);
}

/* Allows each URL of a setting, and writes the setting as it will be inside. */
static bool pip_apply(const struct registry_lookup *lookup, size_t key, const char *value, struct buf *inside,
		      struct error *err)
{
	while (value && *value) {
		const bool comment = *value == '#' || *value == ';';
		const struct span word = span_make(value, strcspn(value, comment ? "\n" : " \t\r\n"));
		struct registry registry;
		value += word.len + strspn(value + word.len, " \t\r\n");
		if (comment || word.len == 0)
			continue;
		if (!pip_keys[key].urls) {
			if (registry_is_plain(word) && !memchr(word.ptr, '@', word.len))
				buf_printf(inside, " %.*s", SPAN_ARG(word));
		} else if (registry_read(lookup, span_of(pip_keys[key].key), word, &registry)) {
			buf_printf(inside, " %s", registry.url);
			if (!registry_allow(lookup, &registry, err))
				return false;
		}
	}
	return true;
}

bool registry_resolve_pip(const struct registry_lookup *lookup, struct plan *plan, struct error *err)
{
	struct pip pip = { 0 };
	pip_read_files(lookup, &pip);
	for (size_t i = 0; i < COUNT(pip_keys); i++) {
		AUTO_BUF struct buf inside = { 0 };
		const char *const set = caller_get(lookup->caller, pip_keys[i].variable);
		if (!pip_apply(lookup, i, set ? set : pip.install[i] ? pip.install[i] : pip.global[i], &inside, err))
			return false;
		if (plan && inside.len > 0)
			plan_set(plan, pip_keys[i].variable,
				 arena_copy(lookup->caller->arena, span_trim(buf_span(&inside))));
	}
	return true;
}
