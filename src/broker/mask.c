#include "broker/mask.h"

#include "base/mem.h"
#include "base/secret.h"

#include <stdlib.h>
#include <sys/random.h>

enum {
	/*
	 * A tail is held back for its first few bytes alone. If it had to match throughout, a command that can have
	 * text echoed would see from what is held whether its guess is right so far, and learn a secret byte by byte.
	 */
	LEAD = 3,
	ENCODED_MIN = 4, /* an encoded form shorter than this would be found everywhere */
	WINDOW_MIN = 16,
	WINDOW_MAX = 64,
	SLOTS_PER_SAMPLE = 16,
};

/*
 * To find out quickly that a text holds no form, it is sampled at every `stride` bytes. Wherever a form stands, one
 * sample falls within its last bytes, and all such samples are in `slots`. Samples are long, their hash is keyed, and
 * a provider's known prefix is at the other end, so that the time taken does not answer guesses either.
 */
struct mask {
	struct buf draft;     /* of `forms`, while they are made */
	struct secret *forms; /* each is a size_t and that many bytes */
	size_t longest;
	bool occurs[256];
	bool leads[256];
	size_t sample; /* 0 if a form is too short for sampling */
	size_t stride;
	uint64_t keys[2];
	unsigned shift;
	uint32_t *slots;
};

static bool next_form(struct span *rest, struct span *form)
{
	size_t len = 0;
	if (rest->len == 0)
		return false;
	memcpy(&len, rest->ptr, sizeof(len));
	*form = span_make(rest->ptr + sizeof(len), len);
	*rest = span_skip(*rest, sizeof(len) + len);
	return true;
}

static void add_form(struct mask *mask, struct span form)
{
	struct span rest = buf_span(&mask->draft);
	for (struct span other; next_form(&rest, &other);)
		if (span_equal(form, other))
			return;
	buf_add(&mask->draft, span_make(&form.len, sizeof(form.len)));
	buf_add(&mask->draft, form);
	mask->longest = form.len > mask->longest ? form.len : mask->longest;
	mask->leads[(uint8_t)form.ptr[0]] = true;
	for (size_t i = 0; i < form.len; i++)
		mask->occurs[(uint8_t)form.ptr[i]] = true;
}

/* The characters of base64 that `value` alone decides, when `offset` other bytes stand before it. */
static void add_base64(struct mask *mask, struct span value, size_t offset)
{
	AUTO_BUF struct buf bytes = { 0 };
	AUTO_BUF struct buf text = { 0 };
	buf_add(&bytes, span_make("\0", offset));
	buf_add(&bytes, value);
	buf_add_base64(&text, buf_span(&bytes));
	const struct span form = span_skip(span_head(buf_span(&text), bytes.len * 8 / 6), (offset * 8 + 5) / 6);
	if (form.len < ENCODED_MIN)
		return;
	add_form(mask, form);
	for (char *c = text.ptr; *c; c++)
		*c = (char)(*c == '+' ? '-' : *c == '/' ? '_' : *c);
	add_form(mask, form);
}

/* As in a URL, and as in JSON with "/" escaped or not. */
static void add_escaped(struct mask *mask, struct span value)
{
	struct buf forms[3] = { 0 };
	for (size_t i = 0; i < value.len; i++) {
		const char c = value.ptr[i];
		const bool quoted = c == '"' || c == '\\';
		buf_printf(&forms[0], char_is_alnum(c) || strchr("-._~", c) ? "%c" : "%%%02X", (uint8_t)c);
		buf_printf(&forms[1], quoted ? "\\%c" : "%c", c);
		buf_printf(&forms[2], quoted || c == '/' ? "\\%c" : "%c", c);
	}
	for (size_t i = 0; i < COUNT(forms); i++) {
		add_form(mask, buf_span(&forms[i]));
		buf_free(&forms[i]);
	}
}

/* The slot that holds the sample at `at`, or the empty one where it belongs. */
static inline uint32_t *find_slot(const struct mask *mask, const char *at, uint32_t *print)
{
	uint64_t front = 0;
	uint64_t back = 0;
	memcpy(&front, at, sizeof(front));
	memcpy(&back, at + mask->sample - sizeof(back), sizeof(back));
	const uint64_t mixed = front * mask->keys[0];
	const uint64_t hash = ((mixed >> 32 | mixed << 32) ^ back) * mask->keys[1];
	uint64_t index = hash >> mask->shift;
	*print = (uint32_t)(hash >> 16) | 1;
	while (mask->slots[index] != 0 && mask->slots[index] != *print)
		index = (index + 1) & (UINT64_MAX >> mask->shift);
	return &mask->slots[index];
}

static void index_samples(struct mask *mask)
{
	size_t window = WINDOW_MAX;
	size_t count = 0;
	struct span form;
	for (struct span rest = secret_expose(mask->forms); next_form(&rest, &form); count++)
		window = form.len < window ? form.len : window;
	if (window < WINDOW_MIN || getrandom(mask->keys, sizeof(mask->keys), 0) != sizeof(mask->keys))
		return;
	mask->keys[0] |= 1;
	mask->keys[1] |= 1;
	mask->sample = window >= 32 ? 16 : window / 2;
	mask->stride = window - mask->sample + 1;
	unsigned bits = 1;
	while (((size_t)1 << bits) < count * mask->stride * SLOTS_PER_SAMPLE)
		bits++;
	mask->shift = 64 - bits;
	mask->slots = mem_alloc(sizeof(*mask->slots) << bits);
	for (struct span rest = secret_expose(mask->forms); next_form(&rest, &form);) {
		for (size_t i = 0; i < mask->stride; i++) {
			uint32_t print = 0;
			uint32_t *const slot = find_slot(mask, form.ptr + form.len - window + i, &print);
			*slot = print;
		}
	}
}

struct mask *mask_new(const struct span *values, size_t count)
{
	struct mask *const mask = mem_alloc(sizeof(*mask));
	struct error ignored;
	for (size_t i = 0; i < count; i++) {
		if (values[i].len == 0)
			continue;
		add_form(mask, values[i]);
		add_escaped(mask, values[i]);
		for (size_t offset = 0; offset < 3; offset++)
			add_base64(mask, values[i], offset);
	}
	/* What is held back must not tell which letters a secret lacks. */
	for (int c = '!'; c <= '~'; c++)
		mask->occurs[c] |= char_is_alnum((char)c) || strchr("+-./=_", c);
	const bool locked = secret_new_unlimited(buf_span(&mask->draft), &mask->forms, &ignored);
	buf_free(&mask->draft);
	if (!locked) {
		mask_free(mask);
		return NULL;
	}
	index_samples(mask);
	return mask;
}

void mask_free(struct mask *mask)
{
	if (!mask)
		return;
	secret_free(mask->forms);
	free(mask->slots);
	explicit_bzero(mask, sizeof(*mask));
	free(mask);
}

size_t mask_reach(const struct mask *mask)
{
	return mask->longest;
}

static bool may_hold_form(const struct mask *mask, struct span text)
{
	uint32_t print = 0;
	if (mask->sample == 0)
		return true;
	for (size_t at = 0; at + mask->sample <= text.len; at += mask->stride)
		if (*find_slot(mask, text.ptr + at, &print) != 0)
			return true;
	return false;
}

static bool may_begin_form(const struct mask *mask, struct span tail)
{
	struct span rest = secret_expose(mask->forms);
	for (struct span form; next_form(&rest, &form);)
		if (tail.len < form.len && span_starts(form, span_head(tail, LEAD)))
			return true;
	return false;
}

static size_t count_to_hold(const struct mask *mask, struct span text)
{
	size_t hold = 0;
	for (size_t len = 1; len < mask->longest && len <= text.len; len++) {
		const struct span tail = span_skip(text, text.len - len);
		if (!mask->occurs[(uint8_t)tail.ptr[0]])
			break;
		if (mask->leads[(uint8_t)tail.ptr[0]] && may_begin_form(mask, tail))
			hold = len;
	}
	return hold;
}

/* Paints in `out`, a copy of the front of `text`, each form that begins there. Returns where the farthest ends. */
static size_t paint(const struct mask *mask, struct span text, struct buf *out)
{
	struct span rest = secret_expose(mask->forms);
	size_t reach = 0;
	for (struct span form; next_form(&rest, &form);) {
		for (size_t at = 0; at < out->len; at++) {
			const char *const found = memmem(text.ptr + at, text.len - at, form.ptr, form.len);
			at = found ? (size_t)(found - text.ptr) : out->len;
			if (at >= out->len)
				break;
			memset(out->ptr + at, '*', form.len < out->len - at ? form.len : out->len - at);
			reach = at + form.len > reach ? at + form.len : reach;
		}
	}
	return reach;
}

struct span mask_feed(const struct mask *mask, struct masking *masking, struct span piece, bool last)
{
	AUTO_BUF struct buf joined = masking->held;
	masking->held = (struct buf){ 0 };
	buf_resize(&masking->out, 0);
	if (joined.len > 0)
		buf_add(&joined, piece);
	const struct span text = joined.len > 0 ? buf_span(&joined) : piece;
	const struct span front = span_head(text, text.len - (last ? 0 : count_to_hold(mask, text)));
	const bool suspect = may_hold_form(mask, text);
	buf_add(&masking->held, span_skip(text, front.len));
	if (front.len == 0)
		return SPAN("");
	if (joined.len == 0 && !suspect)
		return front;
	buf_add(&masking->out, front);
	memset(masking->out.ptr, '*', span_head(front, masking->covered).len);
	const size_t painted = suspect ? paint(mask, text, &masking->out) : 0;
	const size_t reach = painted > masking->covered ? painted : masking->covered;
	masking->covered = reach > front.len ? reach - front.len : 0;
	return buf_span(&masking->out);
}

void masking_free(struct masking *masking)
{
	buf_free(&masking->held);
	buf_free(&masking->out);
	masking->covered = 0;
}
