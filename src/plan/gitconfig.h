/* Reads git's config syntax. Pure. It takes more than git does, so that a flawed file is still guarded. */
#pragma once

#include "base/mem.h"

struct git_setting {
	const char *section;    /* lower case */
	const char *subsection; /* or "" */
	const char *key;        /* lower case */
	const char *value;
	struct span written; /* from the key to the end of the value's line */
};

struct git_settings {
	struct git_setting *items;
	size_t count;
};

struct git_settings git_config_parse(struct arena *arena, struct span text);
bool git_setting_is(const struct git_setting *setting, const char *section, const char *key);
/* The last value of a key outside any subsection, or NULL. */
const char *git_settings_get(const struct git_settings *settings, const char *section, const char *key);
/* "owner/name" if `url` is a repository on github.com, else NULL. */
const char *git_url_github(struct arena *arena, const char *url);
