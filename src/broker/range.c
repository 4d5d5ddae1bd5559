#include "broker/range.h"

#include <inttypes.h>

#define UNKNOWN UINT64_MAX

static bool parse_number(struct span text, uint64_t *out)
{
	return span_to_number(text, INT64_MAX / 2, out);
}

static bool eat_unit(struct span *text)
{
	const bool bytes = span_equal_fold(span_head(*text, 5), SPAN("bytes"));
	if (bytes)
		*text = span_skip(*text, 6);
	return bytes;
}

void range_ask(struct range *range, struct span value, size_t margin, struct buf *out)
{
	struct span last = value;
	/* Some APIs page through their items with it. */
	if (!eat_unit(&last)) {
		http_add_field(out, SPAN("Range"), value);
		return;
	}
	const struct span first = span_cut(&last, '-');
	struct range asked = { .asked = true, .suffix = first.len == 0, .last = UNKNOWN };
	if (range->asked || (!asked.suffix && !parse_number(first, &asked.first)) ||
	    ((asked.suffix || last.len > 0) && !parse_number(last, &asked.last)) || asked.last < asked.first)
		return;
	*range = asked;
	buf_add(out, SPAN("Range: bytes="));
	if (!asked.suffix)
		http_add_number(out, asked.first > margin ? asked.first - margin : 0, 10);
	buf_add_char(out, '-');
	if (asked.last != UNKNOWN)
		http_add_number(out, asked.last + margin, 10);
	buf_add(out, SPAN("\r\n"));
}

static bool plan_trim(struct range *range, struct span rest, size_t margin)
{
	uint64_t start = 0;
	uint64_t end = 0;
	range->total = UNKNOWN;
	if (!parse_number(span_cut(&rest, '-'), &start) || !parse_number(span_cut(&rest, '/'), &end) ||
	    !(parse_number(rest, &range->total) || (span_is(rest, "*") && !range->suffix)) || end >= range->total)
		return false;
	if (range->suffix) {
		range->first = range->total > range->last ? range->total - range->last : 0;
		range->last = UNKNOWN;
	}
	range->trimmed = true;
	if (range->first >= range->total)
		return true;
	const uint64_t lost = end + 1 == range->total ? 0 : margin;
	if ((start > 0 && range->first < start + margin) || end < range->first + lost)
		return false;
	range->last = range->last < end - lost ? range->last : end - lost;
	range->skip = range->first - start;
	range->left = range->last - range->first + 1;
	return true;
}

bool range_answer(struct range *range, const struct http *response, size_t margin)
{
	if (response->status != 206 || response->answers_head)
		return true;
	struct span value = http_find(response, SPAN("content-range"));
	return eat_unit(&value) ? range->asked && plan_trim(range, value, margin) : value.len > 0;
}

void range_describe(const struct range *range, struct buf *out)
{
	if (range->left == 0)
		buf_add(out, SPAN("Content-Range: bytes */"));
	else
		buf_printf(out, "Content-Range: bytes %" PRIu64 "-%" PRIu64 "/", range->first, range->last);
	if (range->total == UNKNOWN)
		buf_add_char(out, '*');
	else
		http_add_number(out, range->total, 10);
	buf_printf(out, "\r\nContent-Length: %" PRIu64 "\r\n", range->left);
}

struct span range_trim(struct range *range, struct span piece)
{
	if (!range->trimmed)
		return piece;
	const size_t skipped = span_head(piece, range->skip).len;
	piece = span_head(span_skip(piece, skipped), range->left);
	range->skip -= skipped;
	range->left -= piece.len;
	return piece;
}
