#include "base/data.h"

struct span data_get(const char *name)
{
	for (const struct data_file *file = data_files; file->name; file++)
		if (strcmp(file->name, name) == 0)
			return file->content;
	return span_make(NULL, 0);
}

bool data_next_line(struct span *rest, struct span *line)
{
	while (rest->len > 0) {
		*line = span_trim(span_cut(rest, '\n'));
		if (line->len > 0 && line->ptr[0] != '#')
			return true;
	}
	return false;
}
