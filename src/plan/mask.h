/* A file's text without its secrets. Pure. Each fills the empty `out`, and returns whether it found any. */
#pragma once

#include "base/buf.h"

enum {
	MASKED_FILE_MAX = 1024 * 1024,
};

/* For .env and .npmrc files. */
bool mask_dotenv(struct span text, struct buf *out);
/* Drops credentials whole: the broker would refuse a stand-in, and git asks its helper only if it has none. */
bool mask_git_config(struct span text, struct buf *out);
/* Also drops core.worktree, which `git submodule update` would write anew, and fail. The .git file says the same. */
bool mask_submodule_config(struct span text, struct buf *out);
