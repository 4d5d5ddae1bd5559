#include "base/mem.h"

#include "base/buf.h"
#include "base/file.h"

#include <stdlib.h>
#include <unistd.h>

struct arena_block {
	struct arena_block *next;
	max_align_t bytes[];
};

void *mem_alloc(size_t size)
{
	void *const memory = calloc(1, size > 0 ? size : 1);
	if (memory)
		return memory;
	const bool told = fd_write(STDERR_FILENO, SPAN("ambit: out of memory\n"));
	(void)told;
	_exit(EXIT_AMBIT);
}

void mem_cleanup(void *pointer_to_pointer)
{
	free(*(void **)pointer_to_pointer);
}

void arena_free(struct arena *arena)
{
	while (arena->blocks) {
		struct arena_block *const block = arena->blocks;
		arena->blocks = block->next;
		free(block);
	}
}

/* One block for each allocation, so that ASan sees every overrun. */
void *arena_alloc(struct arena *arena, size_t size)
{
	struct arena_block *const block = mem_alloc(sizeof(*block) + size);
	block->next = arena->blocks;
	arena->blocks = block;
	return block->bytes;
}

char *arena_copy(struct arena *arena, struct span text)
{
	char *const copy = arena_alloc(arena, text.len + 1);
	return text.len > 0 ? memcpy(copy, text.ptr, text.len) : copy;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	AUTO_BUF struct buf text = { 0 };
	va_list arguments;
	va_start(arguments, format);
	buf_vprintf(&text, format, arguments);
	va_end(arguments);
	return arena_copy(arena, buf_span(&text));
}

void *list_grow(struct arena *arena, void *items, size_t count, size_t item_size)
{
	/* The capacity is implied: it doubles whenever the count reaches a power of two. */
	const size_t least = 4;
	if (items && (count < least || (count & (count - 1)) != 0))
		return memset((char *)items + count * item_size, 0, 2 * item_size), items;
	void *const grown = arena_alloc(arena, ((count < least ? least : 2 * count) + 1) * item_size);
	return items ? memcpy(grown, items, count * item_size) : grown;
}

void strings_add(struct arena *arena, struct strings *list, const char *text)
{
	*LIST_PUSH(arena, list) = text;
}

bool strings_have(const struct strings *list, const char *text)
{
	for (size_t i = 0; i < list->count; i++)
		if (strcmp(list->items[i], text) == 0)
			return true;
	return false;
}
