#include "audit/reader.h"
#include "base/buf.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Fields lie within their line, and no text that is escaped as the log does it can leave its field. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct log_reader reader;
	AUTO_BUF struct buf made = { 0 };
	struct log_line line;
	reader = (struct log_reader){ .fd = -1, .end = size < LOG_LINE_MAX ? size : LOG_LINE_MAX };
	memcpy(reader.bytes, data, reader.end);
	while (log_read(&reader, &line) || log_read_last(&reader, &line))
		for (size_t i = 0; i < LOG_FIELDS; i++)
			if (line.fields[i].len > 0 &&
			    (line.fields[i].ptr < line.whole.ptr ||
			     line.fields[i].ptr + line.fields[i].len > line.whole.ptr + line.whole.len))
				abort();
	buf_add(&made, SPAN("{\"v\":1,\"event\":\"file\",\"subject\":"));
	buf_add_json(&made, span_make(data, size));
	buf_add_char(&made, '}');
	if (!log_line_parse(buf_span(&made), &line) || !log_line_is(&line, AUDIT_FILE) || line.fields[LOG_FIX].len > 0)
		abort();
	return 0;
}
