#include "plan/gitconfig.h"
#include "plan/gitindex.h"
#include "plan/mask.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_config(struct span text)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct git_settings settings = git_config_parse(&arena, text);
	const char *passed = text.ptr;
	for (size_t i = 0; i < settings.count; i++) {
		const struct span written = settings.items[i].written;
		const char *const name = git_url_github(&arena, settings.items[i].value);
		if (written.ptr < passed || written.ptr + written.len > text.ptr + text.len ||
		    (name && strchr(name, '*')))
			abort();
		passed = written.ptr + written.len;
	}
}

static void read_index(struct span bytes)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct table wanted = { 0 };
	struct git_entry tracked = { 0 };
	FILE *const file = fmemopen(arena_copy(&arena, bytes), bytes.len, "r");
	if (!file)
		return;
	table_put(&arena, &wanted, SPAN(".env"), &tracked);
	git_index_mark(file, bytes.len % 2 ? 32 : 20, &wanted, "\xff");
	fclose(file);
}

/* All that ambit reads in a work folder, which a sandbox may have written: git's config and index, and .env files. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct span text = span_make(data, size);
	AUTO_BUF struct buf config = { 0 };
	AUTO_BUF struct buf dotenv = { 0 };
	read_config(text);
	read_index(text);
	mask_submodule_config(text, &config);
	mask_dotenv(text, &dotenv);
	return 0;
}
