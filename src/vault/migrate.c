#include "vault/migrate.h"

#include "base/table.h"
#include "env/detect.h"
#include "vault/vault.h"

enum {
	CLASHES_MAX = 1000,
};

bool migration_open(struct migration *migration, const char *path, struct error *err)
{
	const struct caller *const caller = migration->caller;
	struct target *const target = &migration->target;
	/* The lock comes before the reading, so that two migrations of one file take turns. */
	if ((!migration->dry_run && !store_open(&migration->store, caller, err)) ||
	    !target_open(target, caller, path, err) || (!migration->dry_run && !target_settle(target, err)) ||
	    !scan_file(&migration->scan, target->path, buf_span(&target->text), err) ||
	    !receipt_load(&migration->receipt, caller, target->path, err))
		return false;
	migration->moves = arena_alloc(caller->arena, (migration->scan.slots.count + 1) * sizeof(*migration->moves));
	return true;
}

void migration_close(struct migration *migration)
{
	receipt_free(&migration->receipt);
	scan_free(&migration->scan);
	target_close(&migration->target);
	store_close(&migration->store);
}

/* A secret on its way, or one that holds a name already. */
struct claim {
	struct record record;
	struct span value;
};

struct batch {
	struct migration *migration;
	enum backend backend;
	struct table claims; /* by name: what this migration has stored, or in a dry run would have */
	struct span *values;
};

static bool is_same_use(const struct record *a, const struct record *b)
{
	return span_equal(a->host, b->host) && span_equal_fold(a->header, b->header);
}

/* The caller's own variable would take the stored secret's place in a run, and go to its host. */
static bool is_shadowed(const struct caller *caller, const char *name, struct span value)
{
	AUTO_SECRET struct secret *other = NULL;
	enum vault_source source = VAULT_NOWHERE;
	struct error ignored;
	if (!vault_locate(caller, name, &source, &ignored) ||
	    (source != VAULT_ENVIRONMENT && source != VAULT_CREDENTIALS_DIRECTORY))
		return false;
	return !vault_fetch(caller, name, &other, &ignored) || !other || !span_equal(secret_expose(other), value);
}

/* Sets *taken if `name` is free and now has the secret, or had the very same already. Never overwrites. */
static bool try_name(struct batch *batch, const char *name, struct claim *claim, bool *taken, struct error *err)
{
	const struct migration *const migration = batch->migration;
	const struct caller *const caller = migration->caller;
	AUTO_STORED struct stored stored = { 0 };
	AUTO_BUF struct buf value = { 0 };
	if (is_shadowed(caller, name, claim->value))
		return true;
	if (!store_find(caller, name, &stored, err))
		return false;
	if (!stored.found) {
		*taken = true;
		return migration->dry_run || store_put(&migration->store, name, &claim->record, claim->value, err);
	}
	if (stored.record.backend == BACKEND_COMMAND || !is_same_use(&stored.record, &claim->record))
		return true;
	if (!store_load(caller, name, &stored.record, &value, err))
		return false;
	*taken = span_equal(buf_span(&value), claim->value);
	if (*taken) {
		claim->record.backend = stored.record.backend;
		claim->record.id = span_of(arena_copy(caller->arena, stored.record.id));
	}
	return true;
}

/* Tries NAME, NAME_2, NAME_3 and so on. */
static bool find_name(struct batch *batch, const char *stem, struct claim *claim, const char **out, struct error *err)
{
	struct arena *const arena = batch->migration->caller->arena;
	AUTO_BUF struct buf name = { 0 };
	bool taken = false;
	for (uint32_t number = 1; !taken; number++) {
		if (number > CLASHES_MAX)
			return fail(err, "remove some with `ambit secret rm`", "%d secrets are named after %s already",
				    CLASHES_MAX, stem);
		buf_resize(&name, 0);
		buf_printf(&name, number > 1 ? "%s_%u" : "%s", stem, number);
		const struct claim *const earlier = table_get(&batch->claims, buf_span(&name));
		if (!earlier && !try_name(batch, buf_text(&name), claim, &taken, err))
			return false;
		if (earlier && is_same_use(&earlier->record, &claim->record) &&
		    span_equal(earlier->value, claim->value)) {
			*claim = *earlier;
			taken = true;
		}
	}
	*out = arena_copy(arena, buf_span(&name));
	table_put(arena, &batch->claims, span_of(*out), claim);
	return true;
}

static bool store_slot(struct batch *batch, size_t index, struct error *err)
{
	struct migration *const migration = batch->migration;
	struct arena *const arena = migration->caller->arena;
	const struct slot *const slot = &migration->scan.slots.items[index];
	struct move *const move = &migration->moves[index];
	struct claim *const claim = arena_alloc(arena, sizeof(*claim));
	char placeholder[PLACEHOLDER_SIZE];
	claim->record = (struct record){ .backend = batch->backend,
					 .host = span_of(move->host),
					 .header = span_of(slot->header) };
	claim->value = buf_span(&slot->value);
	if (!find_name(batch, slot->name, claim, &move->name, err))
		return error_context(err, "%s is unchanged", migration->target.path);
	move->backend = claim->record.backend;
	receipt_add(&migration->receipt, move->name, &claim->record, slot->place, store_date(arena));
	placeholder_make(span_of(move->name), claim->value, placeholder);
	batch->values[index] = span_of(arena_copy(arena, span_of(placeholder)));
	return true;
}

static bool rewrite(const struct migration *migration, const struct span *values, struct error *err)
{
	const struct target *const target = &migration->target;
	AUTO_BUF struct buf text = { 0 };
	return scan_replace(&migration->scan, target->path, buf_span(&target->text), values, &text, err) &&
	       (migration->dry_run || target_replace(target, buf_span(&text), err));
}

bool migration_store(struct migration *migration, enum backend backend, struct error *err)
{
	const size_t count = migration->scan.slots.count;
	struct batch batch = { .migration = migration, .backend = backend };
	batch.values = arena_alloc(migration->caller->arena, (count + 1) * sizeof(*batch.values));
	for (size_t i = 0; i < count; i++)
		if (migration->moves[i].host && !store_slot(&batch, i, err))
			return false;
	return (migration->dry_run || receipt_save(&migration->receipt, migration->caller, err)) &&
	       rewrite(migration, batch.values, err);
}

/* Whoever can write the file can put any placeholder anywhere in it, so only the receipt is believed. */
static bool find_vouched(const struct migration *migration, size_t index, struct stored *stored, const char **name,
			 struct error *err)
{
	const struct slot *const slot = &migration->scan.slots.items[index];
	const char *const claimed = arena_copy(migration->caller->arena, slot->stands_for);
	if (!store_find(migration->caller, claimed, stored, err))
		return false;
	*name = stored->found && receipt_has(&migration->receipt, claimed, &stored->record, slot->place) ? claimed
													 : NULL;
	return true;
}

const char *migration_vouches(const struct migration *migration, size_t index)
{
	AUTO_STORED struct stored stored = { 0 };
	const char *name = NULL;
	struct error ignored;
	return find_vouched(migration, index, &stored, &name, &ignored) ? name : NULL;
}

static bool load_slot(struct migration *migration, size_t index, struct buf *value, struct error *err)
{
	AUTO_STORED struct stored stored = { 0 };
	const char **const name = &migration->moves[index].name;
	return find_vouched(migration, index, &stored, name, err) &&
	       (!*name || store_load(migration->caller, *name, &stored.record, value, err));
}

static bool check_links(const struct migration *migration, struct error *err)
{
	const struct target *const target = &migration->target;
	return target->status.st_nlink <= 1 || caller_trusts(migration->caller, target->path) ||
	       fail(err, "remove them (`find -samefile` shows them), and link them again after the undo",
		    "%s has other hard links, which a sandbox could have planted", target->path);
}

static bool restore(struct migration *migration, struct buf *loaded, struct error *err)
{
	const size_t count = migration->scan.slots.count;
	struct span *const values = arena_alloc(migration->caller->arena, (count + 1) * sizeof(*values));
	bool any = false;
	bool all = true;
	for (size_t i = 0; i < count; i++) {
		if (migration->scan.slots.items[i].stands_for.len == 0)
			continue;
		if (!load_slot(migration, i, &loaded[i], err))
			return false;
		if (migration->moves[i].name)
			values[i] = buf_span(&loaded[i]);
		any = any || values[i].ptr;
		all = all && values[i].ptr;
	}
	if (any && (!check_links(migration, err) || !rewrite(migration, values, err)))
		return false;
	return migration->dry_run || !all || receipt_remove(&migration->receipt, err);
}

bool migration_undo(struct migration *migration, struct error *err)
{
	const size_t count = migration->scan.slots.count;
	struct buf *const loaded = arena_alloc(migration->caller->arena, (count + 1) * sizeof(*loaded));
	const bool restored = restore(migration, loaded, err);
	for (size_t i = 0; i < count; i++)
		buf_free(&loaded[i]);
	return restored;
}
