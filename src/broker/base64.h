#pragma once

#include "base/buf.h"

/* Appends padded base64 (RFC 4648 section 4). */
void base64_encode(struct buf *out, struct span bytes);
MUST_USE bool base64_decode(struct buf *out, struct span text);
