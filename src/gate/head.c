#include "gate/head.h"

#include <errno.h>

/* Where the blank line ends, looking from `from` on; 0 if there is none. A bare LF ends a line too. */
static size_t find_end(struct span text, size_t from)
{
	for (size_t end = from + 1; end <= text.len; end++)
		if (text.ptr[end - 1] == '\n' &&
		    (span_ends(span_head(text, end), SPAN("\n\n")) || span_ends(span_head(text, end), SPAN("\n\r\n"))))
			return end;
	return 0;
}

enum head head_read(int fd, struct buf *head)
{
	const size_t had = head->len;
	const size_t room = HEAD_MAX - had < 1024 ? HEAD_MAX - had : 1024;
	char *const fresh = buf_reserve(head, room);
	const ssize_t seen = recv(fd, fresh, room, MSG_PEEK);
	if (seen <= 0)
		return seen < 0 && errno == EAGAIN ? HEAD_PARTIAL : HEAD_BAD;
	const size_t end = find_end(span_make(head->ptr, had + (size_t)seen), had);
	const size_t wanted = end > 0 ? end - had : (size_t)seen;
	if (recv(fd, fresh, wanted, 0) != (ssize_t)wanted)
		return HEAD_BAD;
	buf_resize(head, had + wanted);
	return end > 0 ? HEAD_WHOLE : head->len < HEAD_MAX ? HEAD_PARTIAL : HEAD_BAD;
}

static struct span take_line(struct span *rest)
{
	const struct span line = span_cut(rest, '\n');
	return span_ends(line, SPAN("\r")) ? span_head(line, line.len - 1) : line;
}

static bool is_version(struct span text)
{
	return span_is(text, "HTTP/1.1") || span_is(text, "HTTP/1.0");
}

/* No field matters here, but one that announces a body would make the start of the tunnel ambiguous. */
static bool is_plain_field(struct span line)
{
	struct span value = line;
	const struct span name = span_cut(&value, ':');
	for (size_t i = 0; i < line.len; i++) {
		const uint8_t c = (uint8_t)line.ptr[i];
		if (i < name.len ? c <= ' ' || c >= 0x7f : c < ' ' && c != '\t')
			return false;
	}
	return name.len > 0 && name.len < line.len && !span_equal_fold(name, SPAN("Transfer-Encoding")) &&
	       (!span_equal_fold(name, SPAN("Content-Length")) || span_is(span_trim(value), "0"));
}

bool head_parse_connect(struct span head, char name[HOST_NAME_SIZE], uint16_t *port)
{
	struct span request = take_line(&head);
	*port = 0;
	if (!span_eat(&request, SPAN("CONNECT ")) || !host_port_parse(span_cut(&request, ' '), name, port) ||
	    *port == 0 || !is_version(request))
		return false;
	for (struct span line; (line = take_line(&head)).len > 0;)
		if (!is_plain_field(line))
			return false;
	return true;
}

uint32_t head_parse_status(struct span head)
{
	struct span line = take_line(&head);
	uint64_t status = 0;
	return is_version(span_cut(&line, ' ')) && span_to_number(span_cut(&line, ' '), 999, &status) ? (uint32_t)status
												      : 0;
}
