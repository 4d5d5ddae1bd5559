#include "vault/store.h"

#include "base/file.h"
#include "vault/command.h"
#include "vault/keychain.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define FOLDER "secrets"
/* No secret's name has a dot. */
#define LOCK ".lock"
#define DRAFT ".draft"

static const char *path_of(const struct caller *caller, const char *name)
{
	return arena_printf(caller->arena, "%s/" FOLDER "%s%s", caller->state, name ? "/" : "", name ? name : "");
}

static bool check_private(const struct stat *status, mode_t type, const char *path, struct error *err)
{
	if ((status->st_mode & S_IFMT) != type || status->st_uid != geteuid())
		return fail(err, "move it away", "%s is not a plain %s that you own", path,
			    type == S_IFDIR ? "folder" : "file");
	if ((status->st_mode & 077) == 0)
		return true;
	error_set(err, 0, NULL, "other users have access to %s", path);
	return error_hint(err, "run `chmod go= %s`, and replace any secret that they may have read", path);
}

/* A link is refused: it could lead to a place that sandboxes see. */
static bool check_folder(const struct caller *caller, struct error *err)
{
	const char *const path = path_of(caller, NULL);
	struct stat status;
	if (lstat(path, &status) < 0)
		return fail_errno(err, NULL, "cannot open %s", path);
	return check_private(&status, S_IFDIR, path, err);
}

void stored_free(struct stored *stored)
{
	buf_free(&stored->bytes);
	stored->found = false;
}

static bool read_record(const struct caller *caller, const char *leaf, struct stored *out, struct error *err)
{
	const char *const path = path_of(caller, leaf);
	AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | O_NOFOLLOW);
	struct stat status;
	if (fd < 0 && (errno == ENOENT || errno == ENOTDIR))
		return true;
	if (fd < 0 || fstat(fd, &status) < 0)
		return fail_errno(err, NULL, "cannot open %s", path);
	if (!check_folder(caller, err) || !check_private(&status, S_IFREG, path, err))
		return false;
	if (!fd_read(fd, RECORD_MAX, &out->bytes))
		return fail_errno(err, NULL, "cannot read %s", path);
	out->found = record_parse(buf_span(&out->bytes), &out->record, err);
	return out->found || error_context(err, "cannot read %s", path);
}

bool store_find(const struct caller *caller, const char *name, struct stored *out, struct error *err)
{
	return !record_name_is_valid(span_of(name)) || read_record(caller, name, out, err);
}

bool store_load(const struct caller *caller, const char *name, const struct record *record, struct buf *value,
		struct error *err)
{
	switch (record->backend) {
	case BACKEND_KEYCHAIN:
		return keychain_load(caller, record->body, value, err) || error_context(err, "cannot get %s", name);
	case BACKEND_COMMAND:
		return command_load(caller, record->body, value, err) || error_context(err, "cannot get %s", name);
	case BACKEND_FILE:
		buf_add(value, record->body);
	}
	return true;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool store_list(const struct caller *caller, struct strings *names, struct error *err)
{
	if (!check_folder(caller, err))
		return err->code == ENOENT;
	DIR *const folder = opendir(path_of(caller, NULL));
	if (!folder)
		return fail_errno(err, NULL, "cannot open %s", path_of(caller, NULL));
	for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder))
		if (record_name_is_valid(span_of(entry->d_name)))
			strings_add(caller->arena, names, arena_copy(caller->arena, span_of(entry->d_name)));
	closedir(folder);
	if (names->count > 0)
		qsort((void *)names->items, names->count, sizeof(*names->items), compare_names);
	return true;
}

/* Removes what a record has outside the folder. */
static bool drop_item(const struct caller *caller, const struct stored *stored, struct error *err)
{
	return !stored->found || stored->record.backend != BACKEND_KEYCHAIN ||
	       keychain_drop(caller, stored->record.body, err);
}

static void drop_item_or_warn(const struct caller *caller, const struct stored *stored)
{
	struct error err;
	if (!drop_item(caller, stored, &err))
		say("an unused item of ambit's may be left in the keychain: %s", err.message);
}

/* A draft is written before its keychain item, so that after a kill it tells which item to remove. */
static void discard_draft(const struct store *store)
{
	AUTO_STORED struct stored draft = { 0 };
	struct error ignored;
	if (read_record(store->caller, DRAFT, &draft, &ignored))
		drop_item_or_warn(store->caller, &draft);
	unlinkat(store->folder, DRAFT, 0);
}

bool store_open(struct store *store, const struct caller *caller, struct error *err)
{
	store->caller = caller;
	if (!caller_open_state(caller, FOLDER, &store->folder, err) || !check_folder(caller, err))
		return false;
	store->lock = openat(store->folder, LOCK, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
	if (store->lock < 0 || TEMP_FAILURE_RETRY(flock(store->lock, LOCK_EX)) < 0)
		return fail_errno(err, NULL, "cannot lock %s", path_of(caller, NULL));
	discard_draft(store);
	return true;
}

void store_close(struct store *store)
{
	fd_close(&store->lock);
	fd_close(&store->folder);
}

const char *store_date(struct arena *arena)
{
	const time_t now = time(NULL);
	struct tm parts;
	char text[32];
	return arena_copy(arena, span_make(text, strftime(text, sizeof(text), "%FT%TZ", gmtime_r(&now, &parts))));
}

static bool write_draft(const struct store *store, const struct record *record, struct error *err)
{
	AUTO_BUF struct buf text = { 0 };
	AUTO_FD int fd = openat(store->folder, DRAFT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	record_write(record, &text);
	return (fd >= 0 && fd_write(fd, buf_span(&text)) && fsync(fd) == 0) ||
	       fail_errno(err, NULL, "cannot write in %s", path_of(store->caller, NULL));
}

static bool verify_draft(const struct store *store, const char *name, struct span value, struct error *err)
{
	AUTO_STORED struct stored draft = { 0 };
	AUTO_BUF struct buf loaded = { 0 };
	if (!read_record(store->caller, DRAFT, &draft, err))
		return false;
	if (draft.found && draft.record.backend == BACKEND_COMMAND)
		buf_add(&loaded, draft.record.body);
	else if (draft.found && !store_load(store->caller, name, &draft.record, &loaded, err))
		return false;
	return span_equal(buf_span(&loaded), value) ||
	       fail(err, "repair the store, or choose another with --backend",
		    "the store gave back another value for %s than it was given", name);
}

static bool commit_draft(const struct store *store, const char *name, struct error *err)
{
	AUTO_STORED struct stored earlier = { 0 };
	/* A damaged record may be replaced. */
	const bool readable = store_find(store->caller, name, &earlier, err);
	if (renameat(store->folder, DRAFT, store->folder, name) < 0 || fsync(store->folder) < 0)
		return fail_errno(err, NULL, "cannot write %s", path_of(store->caller, name));
	if (readable)
		drop_item_or_warn(store->caller, &earlier);
	return true;
}

bool store_put(const struct store *store, const char *name, struct record *record, struct span value, struct error *err)
{
	const struct caller *const caller = store->caller;
	const bool keychain = record->backend == BACKEND_KEYCHAIN;
	uint64_t unique = 0;
	if (!record_check_value(value, err))
		return false;
	if (getrandom(&unique, sizeof(unique), 0) < 0)
		return fail_errno(err, NULL, "cannot store %s", name);
	/* Each value gets an item of its own, so that nothing in the keychain is ever overwritten. */
	const struct span item = span_of(arena_printf(caller->arena, "%s-%016" PRIx64, name, unique));
	record->id = record->id.len > 0 ? record->id : span_skip(item, strlen(name) + 1);
	record->date = span_of(store_date(caller->arena));
	record->body = keychain ? item : value;
	if (!write_draft(store, record, err) || (keychain && !keychain_save(caller, item, value, err))) {
		unlinkat(store->folder, DRAFT, 0);
		return false;
	}
	if (verify_draft(store, name, value, err) && commit_draft(store, name, err))
		return true;
	discard_draft(store);
	return false;
}

bool store_remove(const struct store *store, const char *name, struct error *err)
{
	AUTO_STORED struct stored stored = { 0 };
	/* A damaged record may be removed. */
	if (store_find(store->caller, name, &stored, err) && !drop_item(store->caller, &stored, err))
		return error_context(err, "cannot remove %s", name);
	if (unlinkat(store->folder, name, 0) == 0 && fsync(store->folder) == 0)
		return true;
	if (errno == ENOENT)
		return fail(err, "see `ambit secret list`", "no secret named %s is stored", name);
	return fail_errno(err, NULL, "cannot remove %s", path_of(store->caller, name));
}
