#include "vault/receipt.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#define FOLDER "receipts"

enum {
	RECEIPT_MAX = 16 * 1024 * 1024,
};

/* JSON Lines with members in a fixed order, so that finding an entry takes a comparison and no parser. */
bool receipt_load(struct receipt *receipt, const struct caller *caller, const char *file, struct error *err)
{
	AUTO_BUF struct buf head = { 0 };
	buf_add(&head, SPAN("{\"format\":\"ambit-receipt\",\"version\":1,\"file\":"));
	buf_add_json(&head, span_of(file));
	buf_add(&head, SPAN("}\n"));
	receipt->path = arena_printf(caller->arena, "%s/" FOLDER "/%016" PRIx64 ".jsonl", caller->state,
				     span_hash(span_of(file)));
	if (!file_read(AT_FDCWD, receipt->path, RECEIPT_MAX, &receipt->text, err)) {
		buf_add(&receipt->text, buf_span(&head));
		return err->code == ENOENT;
	}
	return span_starts(buf_span(&receipt->text), buf_span(&head)) ||
	       fail(err, "use the release of ambit that wrote it, or remove it", "%s is not a version 1 receipt for %s",
		    receipt->path, file);
}

void receipt_free(struct receipt *receipt)
{
	buf_free(&receipt->text);
}

static void add_identity(struct buf *out, const char *name, const struct record *record, const char *place)
{
	buf_printf(out, "{\"name\":\"%s\",\"id\":", name);
	buf_add_json(out, record->id);
	buf_add(out, SPAN(",\"place\":"));
	buf_add_json(out, span_of(place));
}

bool receipt_has(const struct receipt *receipt, const char *name, const struct record *record, const char *place)
{
	AUTO_BUF struct buf start = { 0 };
	buf_add_char(&start, '\n');
	add_identity(&start, name, record, place);
	return strstr(buf_text(&receipt->text), buf_text(&start)) != NULL;
}

void receipt_add(struct receipt *receipt, const char *name, const struct record *record, const char *place,
		 const char *time)
{
	if (receipt_has(receipt, name, record, place))
		return;
	add_identity(&receipt->text, name, record, place);
	buf_printf(&receipt->text, ",\"backend\":\"%s\",\"time\":\"%s\",\"read_back\":\"equal\"}\n",
		   backend_name(record->backend), time);
}

bool receipt_save(const struct receipt *receipt, const struct caller *caller, struct error *err)
{
	AUTO_FD int folder = -1;
	return caller_open_state(caller, FOLDER, &folder, err) &&
	       (file_replace(folder, path_leaf(receipt->path), buf_span(&receipt->text), 0600, FILE_SYNCED, err) ||
		error_context(err, "cannot keep a receipt in %s", caller->state));
}

bool receipt_remove(const struct receipt *receipt, struct error *err)
{
	return unlink(receipt->path) == 0 || errno == ENOENT ||
	       fail_errno(err, NULL, "cannot remove %s", receipt->path);
}
