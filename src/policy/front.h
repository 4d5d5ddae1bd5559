/* From a role file as people save it to YAML that holds only our keys, each on the line where it stood. */
#pragma once

#include "base/buf.h"

/* The end of `source`, the file's name, tells Markdown from plain YAML. */
MUST_USE bool front_extract(const char *source, struct span file, struct buf *yaml, struct error *err);
