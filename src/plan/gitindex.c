/* The format is in gitformat-index(5). */
#include "plan/gitindex.h"

#include <limits.h>

enum {
	STAT_SIZE = 40,
	FLAG_EXTENDED = 0x40,
};

struct reader {
	FILE *file;
	uint32_t version;
	size_t id_size;
	struct git_entry entry;
	char name[PATH_MAX];
	size_t len;
};

static uint32_t number_at(const uint8_t *bytes)
{
	return (uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 | bytes[3];
}

static bool read_bytes(const struct reader *reader, void *bytes, size_t size)
{
	return fread(bytes, 1, size, reader->file) == size;
}

/* From version 4, a name starts with how many bytes to drop from the one before. */
static bool keep_shared_start(struct reader *reader)
{
	for (size_t dropped = 0; dropped <= reader->len; dropped = (dropped + 1) << 7) {
		const int byte = getc_unlocked(reader->file);
		dropped += (size_t)byte & 0x7f;
		if (byte == EOF || dropped > reader->len)
			return false;
		if (byte < 0x80) {
			reader->len -= dropped;
			return true;
		}
	}
	return false;
}

static bool read_entry(struct reader *reader)
{
	uint8_t fixed[STAT_SIZE + GIT_ID_SIZE_MAX + 2];
	const size_t fixed_size = STAT_SIZE + reader->id_size + 2;
	if (!read_bytes(reader, fixed, fixed_size))
		return false;
	memcpy(reader->entry.id, fixed + STAT_SIZE, reader->id_size);
	const size_t extra_size = fixed[fixed_size - 2] & FLAG_EXTENDED ? 2 : 0;
	reader->len = reader->version < 4 ? 0 : reader->len;
	if (!read_bytes(reader, fixed, extra_size) || (reader->version >= 4 && !keep_shared_start(reader)))
		return false;
	for (int byte; (byte = getc_unlocked(reader->file)) != '\0'; reader->name[reader->len++] = (char)byte)
		if (byte == EOF || reader->len + 1 == sizeof(reader->name))
			return false;
	reader->name[reader->len] = '\0';
	return reader->version >= 4 || read_bytes(reader, fixed, 7 - (fixed_size + extra_size + reader->len) % 8);
}

void git_index_mark(FILE *index, size_t id_size, const struct table *wanted, const char *last)
{
	struct reader reader = { .file = index, .id_size = id_size, .entry.tracked = true };
	uint8_t header[12];
	if (!read_bytes(&reader, header, sizeof(header)) || memcmp(header, "DIRC", 4) != 0)
		return;
	reader.version = number_at(header + 4);
	for (uint32_t left = number_at(header + 8); left > 0 && read_entry(&reader); left--) {
		struct git_entry *const entry = table_get(wanted, span_make(reader.name, reader.len));
		if (entry && !entry->tracked)
			*entry = reader.entry;
		if (strcmp(reader.name, last) >= 0)
			return;
	}
}
