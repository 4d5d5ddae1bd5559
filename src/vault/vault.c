#include "vault/vault.h"

#include "base/file.h"
#include "env/detect.h"
#include "vault/store.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static const char *copy_or_null(const struct caller *caller, struct span text)
{
	return text.len > 0 ? arena_copy(caller->arena, text) : NULL;
}

bool vault_describe(const struct caller *caller, const char *name, struct vault_entry *entry, struct error *err)
{
	AUTO_STORED struct stored stored = { 0 };
	*entry = (struct vault_entry){ 0 };
	if (!store_find(caller, name, &stored, err))
		return false;
	if (stored.found)
		*entry = (struct vault_entry){
			.name = arena_copy(caller->arena, span_of(name)),
			.host = copy_or_null(caller, stored.record.host),
			.header = copy_or_null(caller, stored.record.header),
			.backend = backend_name(stored.record.backend),
		};
	return true;
}

/* A shell that loaded a migrated .env file holds the placeholder, which must not hide the stored value. */
static const char *variable_of(const struct caller *caller, const char *name)
{
	const char *const value = caller_get(caller, name);
	return value && placeholder_name(span_of(value)).len == 0 ? value : NULL;
}

static const char *credential_of(const struct caller *caller, const char *name)
{
	const char *const folder = caller_get(caller, "CREDENTIALS_DIRECTORY");
	if (!folder || folder[0] != '/' || !record_name_is_valid(span_of(name)))
		return NULL;
	const char *const path = arena_printf(caller->arena, "%s/%s", folder, name);
	/* One that is there but unreadable is an error, not a reason to use another value. */
	return access(path, F_OK) == 0 || errno != ENOENT ? path : NULL;
}

bool vault_locate(const struct caller *caller, const char *name, enum vault_source *source, struct error *err)
{
	AUTO_STORED struct stored stored = { 0 };
	*source = VAULT_NOWHERE;
	if (variable_of(caller, name))
		*source = VAULT_ENVIRONMENT;
	else if (credential_of(caller, name))
		*source = VAULT_CREDENTIALS_DIRECTORY;
	else if (!store_find(caller, name, &stored, err))
		return false;
	if (stored.found)
		*source = stored.record.backend == BACKEND_COMMAND ? VAULT_COMMAND : VAULT_STORE;
	return true;
}

static bool keep(const char *name, struct span value, struct secret **out, struct error *err)
{
	return (record_check_value(value, err) && secret_new(value, out, err)) ||
	       error_context(err, "cannot get %s", name);
}

bool vault_fetch(const struct caller *caller, const char *name, struct secret **out, struct error *err)
{
	AUTO_STORED struct stored stored = { 0 };
	AUTO_BUF struct buf value = { 0 };
	*out = NULL;
	const char *const variable = variable_of(caller, name);
	if (variable)
		return keep(name, span_of(variable), out, err);
	const char *const path = credential_of(caller, name);
	if (path)
		return file_read(AT_FDCWD, path, RECORD_MAX, &value, err) &&
		       keep(name, record_drop_newline(buf_span(&value)), out, err);
	if (!store_find(caller, name, &stored, err))
		return false;
	return !stored.found ||
	       (store_load(caller, name, &stored.record, &value, err) && keep(name, buf_span(&value), out, err));
}
