/* A log as a table for people. */
#pragma once

#include "audit/reader.h"
#include "base/buf.h"

/* Appends the rows of one line of the log, if it has any. */
void log_table_add(const struct log_line *line, bool colour, struct buf *out);
/* Appends a field, safe for a terminal. What the log escaped as \uXXXX stays so. */
void log_field_add(struct span field, struct buf *out);
