/* The role card: what `explain` prints, and what the agent finds in /run/ambit. */
#pragma once

#include "base/buf.h"
#include "cli/setup.h"

void card_write(const struct setup *setup, bool colour, struct buf *out);
