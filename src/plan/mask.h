/* A file's text without its secrets. Pure. Each mask fills the empty `out`, and returns whether it found any. */
#pragma once

#include "base/buf.h"

enum {
	MASKED_FILE_MAX = 1024 * 1024,
};

/* The first word in any text that looks like a token and follows a secret's name or "Bearer"; else an empty span. */
struct span mask_find_labelled(struct span text);

/* For .env and .npmrc files. */
bool mask_dotenv(struct span text, struct buf *out);
/* Drops credentials whole: the broker would refuse a stand-in, and git asks its helper only if it has none. */
bool mask_git_config(struct span text, struct buf *out);
/* Also drops core.worktree, which `git submodule update` would write anew, and fail. The .git file says the same. */
bool mask_submodule_config(struct span text, struct buf *out);
