#include "base/error.h"

#include "base/buf.h"
#include "base/file.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void error_set(struct error *err, int code, const char *hint, const char *format, ...)
{
	/* Built aside, since an argument may point into *err. */
	struct error made = { .code = code };
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(made.message, sizeof(made.message), format, arguments);
	va_end(arguments);
	const size_t used = strlen(made.message);
	if (code != 0)
		snprintf(made.message + used, sizeof(made.message) - used, ": %s", strerror(code));
	snprintf(made.hint, sizeof(made.hint), "%s", hint ? hint : "");
	*err = made;
}

bool error_hint(struct error *err, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(err->hint, sizeof(err->hint), format, arguments);
	va_end(arguments);
	return false;
}

bool error_context(struct error *err, const char *format, ...)
{
	AUTO_BUF struct buf text = { 0 };
	va_list arguments;
	va_start(arguments, format);
	buf_vprintf(&text, format, arguments);
	va_end(arguments);
	buf_printf(&text, ": %s", err->message);
	snprintf(err->message, sizeof(err->message), "%s", buf_text(&text));
	return false;
}

PRINTF(2, 0) static void add_line(struct buf *line, const char *format, va_list arguments)
{
	AUTO_BUF struct buf text = { 0 };
	buf_vprintf(&text, format, arguments);
	buf_add_printable(line, buf_span(&text));
	buf_add_char(line, '\n');
}

void say(const char *format, ...)
{
	AUTO_BUF struct buf line = { 0 };
	va_list arguments;
	buf_add(&line, SPAN("ambit: "));
	va_start(arguments, format);
	add_line(&line, format, arguments);
	va_end(arguments);
	if (!fd_write(STDERR_FILENO, buf_span(&line)))
		return; /* There is nowhere left to report it. */
}

void print_line(const char *format, ...)
{
	AUTO_BUF struct buf line = { 0 };
	va_list arguments;
	va_start(arguments, format);
	add_line(&line, format, arguments);
	va_end(arguments);
	fputs(buf_text(&line), stdout);
}

int error_report(const struct error *err)
{
	say("%s%s%s", err->message, err->hint[0] ? "; " : "", err->hint);
	return EXIT_AMBIT;
}
