#include "env/detect.h"
#include "vault/record.h"
#include "vault/scan.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Every secret without an obstacle can give way to its placeholder, and its place is then the same. */
static void try_as(const char *path, struct span text)
{
	AUTO_SCAN struct scan before = { 0 };
	AUTO_SCAN struct scan after = { 0 };
	AUTO_BUF struct buf migrated = { 0 };
	struct error err;
	if (!scan_file(&before, path, text, &err))
		return;
	struct span *const values = arena_alloc(&before.arena, (before.slots.count + 1) * sizeof(*values));
	for (size_t i = 0; i < before.slots.count; i++) {
		const struct slot *const slot = &before.slots.items[i];
		char *const placeholder = arena_alloc(&before.arena, PLACEHOLDER_SIZE);
		if (!record_name_is_valid(span_of(slot->name)))
			abort();
		placeholder_make(span_of(slot->name), buf_span(&slot->value), placeholder);
		if (!slot->obstacle)
			values[i] = span_of(placeholder);
	}
	const bool replaced = scan_replace(&before, path, text, values, &migrated, &err);
	/* In a .env file a value may hold the quote that closes an earlier line's, and then refusing is right. */
	if (!replaced && !before.json)
		return;
	if (!replaced || !scan_file(&after, path, buf_span(&migrated), &err))
		abort();
	for (size_t i = 0; i < before.slots.count; i++)
		if (strcmp(before.slots.items[i].place, after.slots.items[i].place) != 0)
			abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	try_as("/work/config", span_make(data, size));
	try_as("/work/.env", span_make(data, size));
	return 0;
}
