#include "vault/record.h"

#include "base/secret.h"

#define MAGIC "ambit-secret"
#define VERSION "1"

static const char *const backend_names[] = {
	[BACKEND_FILE] = "file",
	[BACKEND_KEYCHAIN] = "keychain",
	[BACKEND_COMMAND] = "command",
};

const char *backend_name(enum backend backend)
{
	return backend_names[backend];
}

bool backend_parse(struct span name, enum backend *out)
{
	for (size_t i = 0; i < COUNT(backend_names); i++)
		if (span_is(name, backend_names[i])) {
			*out = (enum backend)i;
			return true;
		}
	return false;
}

bool record_name_is_valid(struct span name)
{
	for (size_t i = 0; i < name.len; i++)
		if (!char_is_alnum(name.ptr[i]) && name.ptr[i] != '_')
			return false;
	return name.len > 0 && name.len <= RECORD_NAME_MAX && !char_is_digit(name.ptr[0]);
}

bool record_check_value(struct span value, struct error *err)
{
	if (value.len == 0)
		return fail(err, "check that the right value was given", "the value is empty");
	if (value.len > SECRET_MAX)
		return fail(err, "check that the right value was given", "the value is over the limit of %d bytes",
			    SECRET_MAX);
	if (memchr(value.ptr, '\0', value.len))
		return fail(err, "give it as UTF-8 text, not as UTF-16 or binary", "the value holds a NUL byte");
	return true;
}

struct span record_drop_newline(struct span text)
{
	text.len -= span_ends(text, SPAN("\r\n")) ? 2 : span_ends(text, SPAN("\n")) ? 1 : 0;
	return text;
}

/* Takes the line "KEY VALUE". */
static bool take_field(struct span *rest, const char *key, struct span *value)
{
	*value = span_cut(rest, '\n');
	const bool is_text = value->len > 0 && !memchr(value->ptr, '\0', value->len);
	return is_text && span_is(span_cut(value, ' '), key);
}

bool record_parse(struct span text, struct record *out, struct error *err)
{
	struct span version;
	struct span backend;
	struct span size;
	uint64_t body_size = 0;
	const bool ours = take_field(&text, MAGIC, &version);
	if (ours && !span_is(version, VERSION))
		return fail(err, "use the release of ambit that wrote it", "its format is not version " VERSION);
	if (!ours || !take_field(&text, "backend", &backend) || !backend_parse(backend, &out->backend) ||
	    !take_field(&text, "id", &out->id) || !take_field(&text, "host", &out->host) ||
	    !take_field(&text, "header", &out->header) || !take_field(&text, "date", &out->date) ||
	    !take_field(&text, "size", &size) || !span_to_number(size, SECRET_MAX, &body_size) ||
	    text.len != body_size || !record_check_value(text, err))
		return fail(err, "set the secret again, or remove it with `ambit secret rm`", "it is damaged");
	out->body = text;
	return true;
}

void record_write(const struct record *record, struct buf *out)
{
	buf_printf(out, MAGIC " " VERSION "\nbackend %s\nid %.*s\nhost %.*s\nheader %.*s\ndate %.*s\nsize %zu\n",
		   backend_name(record->backend), SPAN_ARG(record->id), SPAN_ARG(record->host),
		   SPAN_ARG(record->header), SPAN_ARG(record->date), record->body.len);
	buf_add(out, record->body);
}
