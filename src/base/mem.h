/* Allocation. Nothing here returns NULL: out of memory ends the process with EXIT_AMBIT. */
#pragma once

#include "base/error.h"
#include "base/span.h"

/* Zeroed; release with free(). */
void *mem_alloc(size_t size) __attribute__((returns_nonnull, malloc));
void mem_cleanup(void *pointer_to_pointer);
#define AUTO_FREE __attribute__((cleanup(mem_cleanup)))

/* Owns many allocations that end together. Starts as { 0 }. */
struct arena {
	struct arena_block *blocks;
};

void arena_free(struct arena *arena);
#define AUTO_ARENA __attribute__((cleanup(arena_free)))

/* Zeroed. */
void *arena_alloc(struct arena *arena, size_t size) __attribute__((returns_nonnull));
/* A NUL-terminated copy. */
char *arena_copy(struct arena *arena, struct span text) __attribute__((returns_nonnull));
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF(2, 3) __attribute__((returns_nonnull));

/* A growing array in an arena; starts as { 0 }. A zeroed item follows the last, so a list of strings is an argv. */
#define LIST(type)                                                                                                     \
	struct {                                                                                                       \
		type *items;                                                                                           \
		size_t count;                                                                                          \
	}
void *list_grow(struct arena *arena, void *items, size_t count, size_t item_size) __attribute__((returns_nonnull));
/* Appends a zeroed item and yields its address, which holds until the next push. */
#define LIST_PUSH(arena, list)                                                                                         \
	((list)->items = list_grow(arena, (list)->items, (list)->count, sizeof(*(list)->items)),                       \
	 &(list)->items[(list)->count++])

struct strings {
	const char **items;
	size_t count;
};

/* Borrows `text`. */
void strings_add(struct arena *arena, struct strings *list, const char *text);
bool strings_have(const struct strings *list, const char *text);
