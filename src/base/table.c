#include "base/table.h"

#include <sys/auxv.h>

struct table_slot {
	struct span key; /* ptr is NULL in a free slot */
	void *value;
};

/* Keys may come from the sandbox, so the hash is seeded by the kernel: collisions cannot be prepared. */
static uint64_t hash_key(struct span key)
{
	uint64_t seed[2];
	memcpy(seed, (const void *)getauxval(AT_RANDOM), sizeof(seed)); // NOLINT(performance-no-int-to-ptr)
	uint64_t hash = seed[0] ^ seed[1];
	for (size_t i = 0; i < key.len; i++) {
		hash = (hash ^ (uint8_t)key.ptr[i]) * 0x9e3779b97f4a7c15U;
		hash ^= hash >> 32;
	}
	return hash;
}

static struct table_slot *find_slot(const struct table *table, struct span key)
{
	size_t at = hash_key(key) & (table->capacity - 1);
	while (table->slots[at].key.ptr && !span_equal(table->slots[at].key, key))
		at = (at + 1) & (table->capacity - 1);
	return &table->slots[at];
}

void *table_get(const struct table *table, struct span key)
{
	return table->count > 0 ? find_slot(table, key)->value : NULL;
}

void table_put(struct arena *arena, struct table *table, struct span key, void *value)
{
	if (2 * table->count >= table->capacity) {
		const struct table old = *table;
		table->capacity = old.capacity > 0 ? 2 * old.capacity : 32;
		table->slots = arena_alloc(arena, table->capacity * sizeof(*table->slots));
		for (size_t i = 0; i < old.capacity; i++)
			if (old.slots[i].key.ptr)
				*find_slot(table, old.slots[i].key) = old.slots[i];
	}
	struct table_slot *const slot = find_slot(table, key);
	table->count += slot->key.ptr ? 0 : 1;
	*slot = (struct table_slot){ key.ptr ? key : SPAN(""), value };
}
