#include "audit/reader.h"

#include <errno.h>
#include <unistd.h>

static const struct span field_names[LOG_FIELDS] = {
	SPAN_INIT("v"),        SPAN_INIT("time"),   SPAN_INIT("run"),        SPAN_INIT("event"),  SPAN_INIT("verdict"),
	SPAN_INIT("subject"),  SPAN_INIT("detail"), SPAN_INIT("credential"), SPAN_INIT("reason"), SPAN_INIT("fix"),
	SPAN_INIT("work"),     SPAN_INIT("cwd"),    SPAN_INIT("quiet"),      SPAN_INIT("repeat"), SPAN_INIT("sent"),
	SPAN_INIT("received"), SPAN_INIT("count"),  SPAN_INIT("status"),
};

static bool eat(struct span *rest, char mark)
{
	*rest = span_trim(*rest);
	return span_eat(rest, span_make(&mark, 1));
}

static bool take_string(struct span *rest, struct span *content)
{
	if (!eat(rest, '"'))
		return false;
	for (size_t i = 0; i < rest->len && (uint8_t)rest->ptr[i] >= ' '; i += rest->ptr[i] == '\\' ? 2 : 1) {
		if (rest->ptr[i] == '"') {
			*content = span_head(*rest, i);
			*rest = span_skip(*rest, i + 1);
			return true;
		}
	}
	return false;
}

static bool take_value(struct span *rest, struct span *value)
{
	*rest = span_trim(*rest);
	size_t len = 0;
	while (len < rest->len && (char_is_alnum(rest->ptr[len]) || rest->ptr[len] == '-' || rest->ptr[len] == '.'))
		len++;
	*value = span_is(span_head(*rest, len), "null") ? SPAN("") : span_head(*rest, len);
	*rest = span_skip(*rest, len);
	return len > 0 || take_string(rest, value);
}

bool log_line_parse(struct span text, struct log_line *line)
{
	span_eat(&text, SPAN("\xef\xbb\xbf"));
	line->whole = span_trim(text);
	for (size_t i = 0; i < LOG_FIELDS; i++)
		line->fields[i] = SPAN("");
	if (!eat(&text, '{'))
		return false;
	do {
		struct span name;
		struct span value;
		if (!take_string(&text, &name) || !eat(&text, ':') || !take_value(&text, &value))
			return false;
		for (size_t i = 0; i < LOG_FIELDS; i++)
			if (span_equal(name, field_names[i]))
				line->fields[i] = value;
	} while (eat(&text, ','));
	return span_is(text, "}") && line->fields[LOG_VERSION].len > 0 && line->fields[LOG_EVENT].len > 0;
}

bool log_line_is(const struct log_line *line, enum audit_kind kind)
{
	return span_is(line->fields[LOG_EVENT], audit_kind_names[kind]);
}

static bool take_line(struct log_reader *reader, size_t len, struct log_line *line)
{
	const struct span text = span_make(reader->bytes + reader->start, len);
	const bool good = !reader->overlong && log_line_parse(text, line);
	reader->damaged += !good && (reader->overlong || span_trim(text).len > 0);
	reader->overlong = false;
	reader->start += len;
	return good;
}

bool log_read(struct log_reader *reader, struct log_line *line)
{
	for (;;) {
		const char *const start = reader->bytes + reader->start;
		const size_t left = reader->end - reader->start;
		const char *const newline = memchr(start, '\n', left);
		if (newline) {
			if (take_line(reader, (size_t)(newline - start) + 1, line))
				return true;
			continue;
		}
		reader->overlong = reader->overlong || left == sizeof(reader->bytes);
		reader->end = reader->overlong ? 0 : left;
		reader->start = 0;
		memmove(reader->bytes, start, reader->end);
		errno = 0;
		const ssize_t got = read(reader->fd, reader->bytes + reader->end, sizeof(reader->bytes) - reader->end);
		if (got <= 0)
			return false;
		reader->end += (size_t)got;
	}
}

bool log_read_last(struct log_reader *reader, struct log_line *line)
{
	return take_line(reader, reader->end - reader->start, line);
}
