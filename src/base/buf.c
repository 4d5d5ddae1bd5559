#include "base/buf.h"

#include "base/mem.h"

#include <stdio.h>
#include <stdlib.h>

void buf_free(struct buf *buf)
{
	if (buf->ptr)
		explicit_bzero(buf->ptr, buf->len);
	free(buf->ptr);
	*buf = (struct buf){ 0 };
}

const char *buf_text(const struct buf *buf)
{
	return buf->ptr ? buf->ptr : "";
}

struct span buf_span(const struct buf *buf)
{
	return span_make(buf_text(buf), buf->len);
}

char *buf_reserve(struct buf *buf, size_t size)
{
	if (!buf->ptr || size >= buf->capacity - buf->len) {
		struct buf grown = { .len = buf->len, .capacity = 2 * buf->len + size + 128 };
		grown.ptr = memcpy(mem_alloc(grown.capacity), buf_text(buf), buf->len);
		buf_free(buf);
		*buf = grown;
	}
	return buf->ptr + buf->len;
}

void buf_resize(struct buf *buf, size_t len)
{
	if (!buf->ptr)
		return;
	if (len < buf->len)
		explicit_bzero(buf->ptr + len, buf->len - len);
	buf->len = len;
	buf->ptr[len] = '\0';
}

void buf_add(struct buf *buf, struct span text)
{
	if (text.len == 0)
		return;
	memcpy(buf_reserve(buf, text.len), text.ptr, text.len);
	buf_resize(buf, buf->len + text.len);
}

void buf_add_char(struct buf *buf, char c)
{
	buf_add(buf, span_make(&c, 1));
}

void buf_vprintf(struct buf *buf, const char *format, va_list arguments)
{
	va_list again;
	va_copy(again, arguments);
	char *const end = buf_reserve(buf, 0);
	const size_t room = buf->capacity - buf->len;
	const int printed = vsnprintf(end, room, format, arguments);
	const size_t size = printed > 0 ? (size_t)printed : 0;
	if (size >= room) {
		explicit_bzero(end, room);
		vsnprintf(buf_reserve(buf, size), size + 1, format, again);
	}
	va_end(again);
	buf_resize(buf, buf->len + size);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	buf_vprintf(buf, format, arguments);
	va_end(arguments);
}

void buf_add_percent_decoded(struct buf *buf, struct span text)
{
	for (size_t i = 0; i < text.len; i++) {
		char c = text.ptr[i];
		if (c == '%' && i + 2 < text.len && char_hex(text.ptr[i + 1]) >= 0 && char_hex(text.ptr[i + 2]) >= 0) {
			c = (char)(char_hex(text.ptr[i + 1]) * 16 + char_hex(text.ptr[i + 2]));
			i += 2;
		}
		buf_add_char(buf, c);
	}
}

void buf_add_base64(struct buf *buf, struct span bytes)
{
	static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=";
	for (; bytes.len > 0; bytes = span_skip(bytes, 3)) {
		uint32_t group = 0;
		for (size_t i = 0; i < 3; i++)
			group = group << 8 | (i < bytes.len ? (uint8_t)bytes.ptr[i] : 0);
		for (size_t i = 0; i < 4; i++)
			buf_add_char(buf, digits[i <= bytes.len ? group >> (18 - 6 * i) & 63 : 64]);
	}
}

/* The length of the character that `text` starts with, or 0 if that is not UTF-8 (RFC 3629). */
static size_t utf8_decode(struct span text, uint32_t *point)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const uint8_t first = (uint8_t)text.ptr[0];
	const size_t len = first < 0x80 ? 1 : first < 0xc0 ? 0 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
	if (len == 0 || len > text.len || first > 0xf4)
		return 0;
	*point = len == 1 ? first : first & (0x7fU >> len);
	for (size_t i = 1; i < len; i++) {
		if (((uint8_t)text.ptr[i] & 0xc0) != 0x80)
			return 0;
		*point = *point << 6 | ((uint8_t)text.ptr[i] & 0x3f);
	}
	return *point < least[len] || *point > 0x10ffff || (*point >= 0xd800 && *point <= 0xdfff) ? 0 : len;
}

static bool is_control(uint32_t point)
{
	return point < 0x20 || (point >= 0x7f && point <= 0x9f) || point == 0x200e || point == 0x200f ||
	       (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

static void add_escaped(struct buf *buf, struct span text, bool json)
{
	size_t plain = 0;
	while (plain < text.len) {
		uint32_t point = 0;
		const size_t len = utf8_decode(span_skip(text, plain), &point);
		const bool quote = json && (point == '"' || point == '\\');
		if (len > 0 && !quote && !is_control(point)) {
			plain += len;
			continue;
		}
		buf_add(buf, span_head(text, plain));
		if (!json)
			buf_printf(buf, "\\x%02x", (uint8_t)text.ptr[plain]);
		else if (len > 0 && quote)
			buf_printf(buf, "\\%c", (char)point);
		else
			buf_printf(buf, "\\u%04x", len > 0 ? point : 0xfffd);
		text = span_skip(text, plain + (json && len > 0 ? len : 1));
		plain = 0;
	}
	buf_add(buf, text);
}

void buf_add_printable(struct buf *buf, struct span text)
{
	add_escaped(buf, text, false);
}

void buf_add_json(struct buf *buf, struct span text)
{
	buf_add_char(buf, '"');
	add_escaped(buf, text, true);
	buf_add_char(buf, '"');
}

void buf_add_shell(struct buf *buf, struct span text)
{
	bool plain = text.len > 0;
	for (size_t i = 0; i < text.len; i++)
		plain = plain && (char_is_alnum(text.ptr[i]) || (text.ptr[i] && strchr("%+,-./:=@_", text.ptr[i])));
	if (plain) {
		buf_add(buf, text);
		return;
	}
	buf_add_char(buf, '\'');
	for (size_t i = 0; i < text.len; i++)
		buf_add(buf, text.ptr[i] == '\'' ? SPAN("'\\''") : span_make(text.ptr + i, 1));
	buf_add_char(buf, '\'');
}
