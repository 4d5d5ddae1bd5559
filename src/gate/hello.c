#include "gate/hello.h"

#include "gate/cursor.h"

enum {
	RECORD_HANDSHAKE = 22,
	RECORD_MAX = 16384,
	CLIENT_HELLO = 1,
	EXTENSION_SERVER_NAME = 0,
};

/* Exactly one name: with two, the server might choose the one that was not checked. */
static bool read_name(struct span extension, char name[HOST_NAME_SIZE])
{
	struct cursor outer = { .rest = extension };
	struct cursor list = { .rest = cursor_vector(&outer, 2) };
	const size_t type = cursor_number(&list, 1);
	const struct span text = cursor_vector(&list, 2);
	return !name[0] && cursor_done(&outer) && cursor_done(&list) && type == 0 && host_normalize(text, name);
}

static bool read_body(struct span bytes, char name[HOST_NAME_SIZE])
{
	struct cursor body = { .rest = bytes };
	cursor_take(&body, 2 + 32); /* version and random */
	cursor_vector(&body, 1);    /* session */
	cursor_vector(&body, 2);    /* cipher suites */
	cursor_vector(&body, 1);    /* compression methods */
	struct cursor extensions = { .rest = body.rest.len > 0 ? cursor_vector(&body, 2) : SPAN("") };
	while (extensions.rest.len > 0) {
		const size_t type = cursor_number(&extensions, 2);
		const struct span content = cursor_vector(&extensions, 2);
		if (type == EXTENSION_SERVER_NAME && !read_name(content, name))
			return false;
	}
	return cursor_done(&body) && cursor_done(&extensions);
}

enum hello hello_parse(struct span stream, char name[HOST_NAME_SIZE])
{
	char joined[HELLO_MAX];
	size_t len = 0;
	struct cursor records = { .rest = span_head(stream, HELLO_MAX) };
	name[0] = '\0';
	while (records.rest.len > 0) {
		if (cursor_number(&records, 1) != RECORD_HANDSHAKE)
			return HELLO_BAD;
		cursor_take(&records, 2); /* version */
		const struct span fragment = cursor_vector(&records, 2);
		if (records.broken)
			break;
		if (fragment.len == 0 || fragment.len > RECORD_MAX)
			return HELLO_BAD;
		memcpy(joined + len, fragment.ptr, fragment.len);
		len += fragment.len;
		struct cursor message = { .rest = span_make(joined, len) };
		if (cursor_number(&message, 1) != CLIENT_HELLO)
			return HELLO_BAD;
		const struct span body = cursor_vector(&message, 3);
		if (!message.broken)
			return cursor_done(&message) && read_body(body, name) ? HELLO_WHOLE : HELLO_BAD;
	}
	return stream.len >= HELLO_MAX ? HELLO_BAD : HELLO_PARTIAL;
}
