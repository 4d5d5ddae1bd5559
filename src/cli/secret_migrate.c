#include "base/file.h"
#include "cli/options.h"
#include "cli/secret.h"
#include "env/detect.h"
#include "plan/mask.h"
#include "vault/migrate.h"

enum {
	EXIT_SOME_LEFT = 1,
	OTHERS_SHOWN_MAX = 20,
	COPY_MIN = 12, /* a shorter value may well occur twice by chance */
};

struct request {
	const char *path;
	bool dry_run;
	bool undo;
	const char *backend;
	struct strings hosts;    /* as given: HOST, or NAME@HOST */
	const char *other_hosts; /* for the secrets whose host nothing tells */
};

static bool name_host(struct migration *migration, struct span name, const char *host, struct error *err)
{
	bool found = false;
	for (size_t i = 0; i < migration->scan.slots.count; i++)
		if (span_is(name, migration->scan.slots.items[i].name)) {
			migration->moves[i].host = host;
			found = true;
		}
	return found || fail(err, "see its names with --dry-run", "--host names a secret that %s does not have",
			     migration->target.path);
}

static bool apply_host_flags(struct migration *migration, struct request *request, struct error *err)
{
	for (size_t i = 0; i < request->hosts.count; i++) {
		const char *const text = request->hosts.items[i];
		const size_t len = strcspn(text, "@/");
		const bool named = text[len] == '@';
		const char *host = NULL;
		if (!secret_parse_host(migration->caller->arena, named ? text + len + 1 : text, &host, err) ||
		    (named && !name_host(migration, span_make(text, len), host, err)))
			return false;
		if (!named && request->other_hosts)
			return fail(err, "write each as --host NAME@HOST", "two --host flags name no secret");
		request->other_hosts = named ? request->other_hosts : host;
	}
	return true;
}

/* Returns whether any secret is to move. */
static bool settle_hosts(struct migration *migration, const struct request *request)
{
	bool any = false;
	for (size_t i = 0; i < migration->scan.slots.count; i++) {
		const struct slot *const slot = &migration->scan.slots.items[i];
		const char **const host = &migration->moves[i].host;
		struct error unusable;
		if (slot->obstacle || slot->stands_for.len > 0)
			*host = NULL;
		else if (!*host &&
			 (!slot->host || !secret_parse_host(migration->caller->arena, slot->host, host, &unusable)))
			*host = request->other_hosts;
		any = any || *host;
	}
	return any;
}

/* Returns whether a secret was left. */
static bool report_slots(const struct migration *migration, const char *path)
{
	bool left = false;
	for (size_t i = 0; i < migration->scan.slots.count; i++) {
		const struct slot *const slot = &migration->scan.slots.items[i];
		const struct move *const move = &migration->moves[i];
		if (slot->stands_for.len > 0)
			continue;
		if (move->name)
			print_line("%s:%u: %s %s to the %s, for %s", path, slot->line,
				   migration->dry_run ? "would move" : "moved", move->name,
				   move->backend == BACKEND_FILE ? "file store" : "keychain", move->host);
		else if (slot->obstacle)
			print_line("%s:%u: left %s: %s", path, slot->line, slot->name, slot->obstacle);
		else
			print_line("%s:%u: left %s: nothing tells which host it is for; add --host %s@HOST", path,
				   slot->line, slot->name, slot->name);
		left = left || !move->name;
	}
	return left;
}

/* The first token that shows itself as one in `text`, or the first copy of one of the file's secrets. */
static bool find_other(const struct scan *scan, struct span text, struct detection *other)
{
	bool found = detect_value(text, other);
	const struct span labelled = mask_find_labelled(text);
	if (labelled.len > 0 && (!found || labelled.ptr < other->found.ptr))
		*other = (struct detection){ labelled, "a secret", NULL };
	found = found || labelled.len > 0;
	for (size_t i = 0; i < scan->slots.count; i++) {
		const struct slot *const slot = &scan->slots.items[i];
		const struct span value = slot->written;
		const bool telling = slot->stands_for.len == 0 && value.len >= COPY_MIN && value.len <= text.len;
		const char *const copy = telling ? memmem(text.ptr, text.len, value.ptr, value.len) : NULL;
		if (copy && (!found || copy <= other->found.ptr))
			*other = (struct detection){ span_make(copy, value.len), slot->name, NULL };
		found = found || copy;
	}
	return found;
}

/* A token in a comment, an argument or a URL is out of reach, but the user must not think the file clean. */
static bool report_others(const struct migration *migration, const char *path)
{
	const struct scan *const scan = &migration->scan;
	const struct span text = buf_span(&migration->target.text);
	const char *from = text.ptr;
	const char *counted = text.ptr;
	uint32_t line = 1;
	uint32_t shown = 0;
	for (size_t i = 0; i <= scan->slots.count && shown < OTHERS_SHOWN_MAX;) {
		const struct span next =
			i < scan->slots.count ? scan->slots.items[i].written : span_make(text.ptr + text.len, 0);
		struct detection other;
		if (!find_other(scan, span_make(from, (size_t)(next.ptr - from)), &other)) {
			from = next.ptr + next.len;
			i++;
			continue;
		}
		for (; counted < other.found.ptr; counted++)
			line += *counted == '\n';
		print_line("%s:%u: left what looks like %s: no placeholder works there; remove it by hand", path, line,
			   other.what);
		from = other.found.ptr + other.found.len;
		shown++;
	}
	return shown > 0;
}

/* Where the file is named through a link, a program inside needs both the link and what it leads to. */
static void add_reads(const struct migration *migration, const char *path, struct buf *command)
{
	const struct caller *const caller = migration->caller;
	const char *const work = path_resolve(caller->arena, ".");
	const char *const home = path_resolve(caller->arena, caller->home);
	/* A folder that holds the home is never a work folder. */
	const bool can_work = work && !(home && path_within(home, work));
	const char *const folder =
		path_resolve(caller->arena, arena_printf(caller->arena, "%.*s.", (int)(path_leaf(path) - path), path));
	const char *const named =
		folder ? arena_printf(caller->arena, "%s/%s", folder[1] ? folder : "", path_leaf(path)) : path;
	const char *const paths[] = { named, migration->target.path };
	for (size_t i = strcmp(paths[0], paths[1]) == 0; i < COUNT(paths); i++)
		if (!can_work || !path_within(paths[i], work)) {
			buf_add(command, SPAN(" --read "));
			buf_add_shell(command, span_of(paths[i]));
		}
}

/* Only what this file's receipt vouches for is suggested: a sandbox may have planted any placeholder. */
static void report_command(const struct migration *migration, const char *path)
{
	AUTO_BUF struct buf command = { 0 };
	struct strings names = { 0 };
	for (size_t i = 0; i < migration->scan.slots.count; i++) {
		const char *const name =
			migration->moves[i].name ? migration->moves[i].name : migration_vouches(migration, i);
		if (name && !strings_have(&names, name)) {
			strings_add(migration->caller->arena, &names, name);
			buf_printf(&command, " --secret %s", name);
		}
	}
	if (names.count == 0)
		return;
	add_reads(migration, path, &command);
	print_line("%s %s only under ambit:", path, migration->dry_run ? "would then work" : "now works");
	print_line("  ambit run%s -- COMMAND", buf_text(&command));
}

static int migrate(struct migration *migration, struct request *request)
{
	enum backend backend = BACKEND_FILE;
	struct error err;
	if (!apply_host_flags(migration, request, &err))
		return error_report(&err);
	const bool any = settle_hosts(migration, request);
	if (any && (!secret_choose_backend(migration->caller, request->backend, &backend, &err) ||
		    !migration_store(migration, backend, &err)))
		return error_report(&err);
	const bool slots_left = report_slots(migration, request->path);
	const bool left = report_others(migration, request->path) || slots_left;
	if (!any && !left)
		print_line("Found no secret to move in %s.", request->path);
	report_command(migration, request->path);
	if (request->dry_run)
		print_line("This was a dry run: nothing was changed.");
	return left ? EXIT_SOME_LEFT : 0;
}

static int undo(struct migration *migration, const char *path)
{
	struct error err;
	bool any = false;
	bool left = false;
	if (!migration_undo(migration, &err))
		return error_report(&err);
	for (size_t i = 0; i < migration->scan.slots.count; i++) {
		const struct slot *const slot = &migration->scan.slots.items[i];
		const char *const name = migration->moves[i].name;
		if (name)
			print_line("%s:%u: %s %s; the store keeps it until `ambit secret rm %s`", path, slot->line,
				   migration->dry_run ? "would restore" : "restored", name, name);
		else if (slot->stands_for.len > 0)
			print_line("%s:%u: left the placeholder of %.*s: no stored secret was moved from this key and "
				   "server of this file",
				   path, slot->line, SPAN_ARG(slot->stands_for));
		any = any || name;
		left = left || (!name && slot->stands_for.len > 0);
	}
	if (!any && !left)
		print_line("%s has no placeholder to restore.", path);
	return left ? EXIT_SOME_LEFT : 0;
}

int secret_migrate(struct caller *caller, const char *const *args)
{
	struct request request = { 0 };
	const struct flag flags[] = {
		{ "dry-run", .set = &request.dry_run },
		{ "undo", .set = &request.undo },
		{ "host", .values = &request.hosts },
		{ "backend", .value = &request.backend },
		{ 0 },
	};
	struct options options = { .command = "secret migrate", .flags = flags };
	struct error err;
	if (!options_parse(&options, caller, args))
		return options.status;
	if (options.words.count != 1 || (request.undo && (request.hosts.count > 0 || request.backend))) {
		say("`ambit secret migrate` takes one file, and with --undo no --host or --backend; see its --help");
		return EXIT_AMBIT;
	}
	request.path = options.words.items[0];
	AUTO_MIGRATION struct migration migration = MIGRATION_INIT(caller, request.dry_run);
	if (!migration_open(&migration, request.path, &err))
		return error_report(&err);
	return request.undo ? undo(&migration, request.path) : migrate(&migration, &request);
}
