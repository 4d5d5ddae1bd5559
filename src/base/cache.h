/* Answers that are slow to get (from git or npm, say), kept in the state until what they came from changes. */
#pragma once

#include "base/buf.h"
#include "base/caller.h"

/* A stamp describes an answer's inputs. This adds a file's identity, size and times, or its absence. */
void cache_stamp_file(struct buf *stamp, const char *path);
/* Appends the answer kept under `name`, if it has this stamp. Only a hash of the stamp is ever stored. */
MUST_USE bool cache_get(const struct caller *caller, const char *name, const struct buf *stamp, struct buf *answer);
/* `answer` must hold no secret. A failure only costs time later, so none is reported. */
void cache_put(const struct caller *caller, const char *name, const struct buf *stamp, struct span answer);
