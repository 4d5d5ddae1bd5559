#include "env/set.h"

#include <stdlib.h>

enum {
	NEEDLE_LEAST = 6,
	NEEDLE_WORD_MOST = 11,
	NEEDLE_MOST = 64,
};

static uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
	return hash ^ hash >> 32;
}

static uint64_t word_at(const char *bytes)
{
	uint64_t word = 0;
	memcpy(&word, bytes, sizeof(word));
	return word;
}

static uint64_t hash_of(struct span key)
{
	uint64_t hash = key.len;
	if (key.len < sizeof(hash))
		return mix(0, span_hash(key));
	for (size_t at = 0; at + sizeof(hash) < key.len; at += sizeof(hash))
		hash = mix(hash, word_at(key.ptr + at));
	return mix(mix(hash, word_at(key.ptr + key.len - sizeof(hash))), 0);
}

static uint32_t *place_of(const struct set *set, struct span key)
{
	const size_t mask = 2 * set->room - 1;
	size_t at = (size_t)hash_of(key) & mask;
	while (set->numbers[at] && !span_equal(set->keys[set->numbers[at] - 1], key))
		at = (at + 1) & mask;
	return &set->numbers[at];
}

bool set_reserve(struct set *set, size_t room)
{
	if (room <= set->room)
		return true;
	struct set grown = { .room = 32 };
	while (grown.room < room && grown.room < UINT32_MAX / 32)
		grown.room *= 2;
	grown.keys = malloc(grown.room * sizeof(*grown.keys));
	grown.numbers = calloc(2 * grown.room, sizeof(*grown.numbers));
	if (!grown.keys || !grown.numbers || grown.room < room) {
		set_free(&grown);
		return false;
	}
	for (size_t i = 0; i < set->count; i++) {
		grown.keys[i] = set->keys[i];
		*place_of(&grown, set->keys[i]) = (uint32_t)++grown.count;
	}
	set_free(set);
	*set = grown;
	return true;
}

size_t set_find(const struct set *set, struct span key)
{
	return set->count > 0 ? *place_of(set, key) : 0;
}

size_t set_add(struct set *set, struct span key)
{
	if (!set_reserve(set, set->count + 1))
		return 0;
	uint32_t *const place = place_of(set, key);
	if (!*place) {
		set->keys[set->count] = key;
		*place = (uint32_t)++set->count;
	}
	return *place;
}

void set_free(struct set *set)
{
	free(set->keys);
	free(set->numbers);
}

/* One of the 4,096 bits of `heads`, by the first four bytes. */
static uint32_t head_of(const char *bytes)
{
	uint32_t head = 0;
	memcpy(&head, bytes, sizeof(head));
	return (head * 0x9e3779b1U) >> 20;
}

/* A password like "postgres" is also part of innocent values, such as PATH. */
static bool is_everyday_word(struct span secret)
{
	if (secret.len > NEEDLE_WORD_MOST)
		return false;
	for (size_t i = 0; i < secret.len; i++)
		if (secret.ptr[i] < 'a' || secret.ptr[i] > 'z')
			return false;
	return true;
}

bool needles_add(struct needles *needles, struct span secret)
{
	/* A long secret is known by its end, which bounds the work at each place in a text. */
	if (secret.len > NEEDLE_MOST)
		secret = span_skip(secret, secret.len - NEEDLE_MOST);
	if (secret.len >= NEEDLE_LEAST && !is_everyday_word(secret)) {
		const uint32_t head = head_of(secret.ptr);
		needles->heads[head / 64] |= (uint64_t)1 << head % 64;
		needles->lengths |= (uint64_t)1 << (secret.len - 1);
	}
	return set_add(&needles->set, secret) > 0;
}

static bool begins_with_needle(const struct needles *needles, struct span text)
{
	for (size_t len = NEEDLE_LEAST; len <= NEEDLE_MOST && len <= text.len; len++)
		if (needles->lengths >> (len - 1) & 1 && set_find(&needles->set, span_head(text, len)) &&
		    !is_everyday_word(span_head(text, len)))
			return true;
	return false;
}

bool needles_found(const struct needles *needles, struct span text)
{
	for (size_t at = 0; needles->lengths && at + NEEDLE_LEAST <= text.len; at++) {
		const uint32_t head = head_of(text.ptr + at);
		if (needles->heads[head / 64] >> head % 64 & 1 && begins_with_needle(needles, span_skip(text, at)))
			return true;
	}
	return set_find(&needles->set, text) > 0;
}
