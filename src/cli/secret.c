#include "cli/secret.h"

#include "base/file.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "env/detect.h"
#include "policy/grant.h"
#include "vault/command.h"
#include "vault/keychain.h"
#include "vault/store.h"

#include <errno.h>
#include <sys/prctl.h>
#include <unistd.h>

bool secret_parse_host(struct arena *arena, const char *text, const char **host, struct error *err)
{
	struct grant grant = { 0 };
	struct span given = span_of(text);
	char formatted[HOST_TEXT_SIZE];
	span_eat(&given, SPAN("https://"));
	if (!grant_parse_host(arena, given, &grant, err))
		return false;
	*host = arena_printf(arena, "%s%s", host_port_format(grant.host, grant.port, formatted),
			     grant.path ? grant.path : "");
	return true;
}

bool secret_choose_backend(const struct caller *caller, const char *flag, enum backend *backend, struct error *err)
{
	if (!flag)
		return keychain_choose_backend(caller, backend, err);
	return (backend_parse(span_of(flag), backend) && *backend != BACKEND_COMMAND) ||
	       fail(err, "use keychain or file", "there is no back end \"%s\"", flag);
}

/* Quotes nothing: a word in the wrong place may be the secret. */
static bool check_name(const struct options *options, struct error *err)
{
	const struct span name = span_of(options->words.items[0]);
	const char *const hint = "give one name, such as API_TOKEN; a value comes only from stdin or the prompt";
	if (options->words.count != 1)
		return fail(err, hint, "`ambit %s` takes one name", options->command);
	if (!record_name_is_valid(name))
		return fail(err, hint, "a name has up to %d letters, digits and _, and starts with no digit",
			    RECORD_NAME_MAX);
	return !detect_value(name, NULL) || fail(err, hint, "that name looks like a secret");
}

struct request {
	const char *name;
	const char *host;
	const char *command;
	const char *backend;
};

static bool read_value(const char *name, struct buf *input, struct span *value, struct error *err)
{
	if (isatty(STDIN_FILENO)) {
		if (!secret_prompt(name, input, err))
			return false;
	} else if (!fd_read(STDIN_FILENO, RECORD_MAX, input) && errno != EFBIG) {
		return fail_errno(err, NULL, "cannot read the value");
	}
	*value = record_drop_newline(buf_span(input));
	span_eat(value, SPAN("\xef\xbb\xbf"));
	return true;
}

/* A value that is set again stays in its back end, so that a session without the keychain moves none to a file. */
static bool choose(const struct caller *caller, const struct request *request, enum backend *backend, struct error *err)
{
	AUTO_STORED struct stored earlier = { 0 };
	*backend = BACKEND_COMMAND;
	if (request->command && request->backend)
		return fail(err, "drop --backend", "a secret with --command is kept in no back end");
	if (request->command)
		return command_check_trust(caller, span_of(request->command), err);
	if (!request->backend && store_find(caller, request->name, &earlier, err) && earlier.found)
		*backend = earlier.record.backend;
	return *backend != BACKEND_COMMAND || secret_choose_backend(caller, request->backend, backend, err);
}

static void report_stored(const char *name, const struct record *record, bool replaced)
{
	static const char *const places[] = {
		[BACKEND_FILE] = "in the file store",
		[BACKEND_KEYCHAIN] = "in the keychain",
		[BACKEND_COMMAND] = "as a command",
	};
	print_line("%s %s %s%s%.*s. Use it with: ambit run --secret %s%s -- COMMAND", replaced ? "Replaced" : "Stored",
		   name, places[record->backend], record->host.len > 0 ? ", for " : "", SPAN_ARG(record->host), name,
		   record->host.len > 0 ? "" : "@HOST");
}

static bool set(const struct caller *caller, struct request *request, struct error *err)
{
	AUTO_STORE struct store store = STORE_CLOSED;
	AUTO_STORED struct stored earlier = { 0 };
	AUTO_BUF struct buf input = { 0 };
	struct span value = span_of(request->command);
	struct record record = { .host = SPAN(""), .header = SPAN("") };
	enum backend backend = BACKEND_FILE;
	if ((request->host && !secret_parse_host(caller->arena, request->host, &request->host, err)) ||
	    !choose(caller, request, &backend, err) ||
	    (!request->command && !read_value(request->name, &input, &value, err)) || !store_open(&store, caller, err))
		return false;
	if (placeholder_name(value).len > 0)
		return fail(err, "give the real value", "that is a placeholder, not a secret");
	if (store_find(caller, request->name, &earlier, err) && earlier.found)
		record = earlier.record;
	record.backend = backend;
	if (request->host)
		record.host = span_of(request->host);
	if (!store_put(&store, request->name, &record, value, err))
		return false;
	report_stored(request->name, &record, earlier.found);
	return true;
}

static int secret_set(struct caller *caller, const char *const *args)
{
	struct request request = { 0 };
	const struct flag flags[] = {
		{ "host", .value = &request.host },
		{ "command", .value = &request.command },
		{ "backend", .value = &request.backend },
		{ 0 },
	};
	struct options options = { .command = "secret set", .flags = flags };
	struct error err;
	if (!options_parse(&options, caller, args))
		return options.status;
	request.name = options.words.items[0];
	return check_name(&options, &err) && set(caller, &request, &err) ? 0 : error_report(&err);
}

static int secret_rm(struct caller *caller, const char *const *args)
{
	AUTO_STORE struct store store = STORE_CLOSED;
	struct options options = { .command = "secret rm", .flags = (const struct flag[]){ { 0 } } };
	struct error err;
	if (!options_parse(&options, caller, args))
		return options.status;
	const char *const name = options.words.items[0];
	if (!check_name(&options, &err) || !store_open(&store, caller, &err) || !store_remove(&store, name, &err))
		return error_report(&err);
	print_line("Removed %s.", name);
	return 0;
}

struct row {
	const char *name;
	const char *host;
	const char *backend;
	const char *date;
};

static int wider(int width, const char *text)
{
	return (int)strlen(text) > width ? (int)strlen(text) : width;
}

static void print_rows(const struct row *rows, size_t count)
{
	int name_width = 0;
	int host_width = 0;
	for (size_t i = 0; i < count; i++) {
		name_width = wider(name_width, rows[i].name);
		host_width = wider(host_width, rows[i].host);
	}
	for (size_t i = 0; i < count; i++)
		print_line("%-*s  %-*s  %-8s  %s", name_width, rows[i].name, host_width, rows[i].host, rows[i].backend,
			   rows[i].date);
}

/* One record that cannot be read hides no other. */
static int list(const struct caller *caller, const struct strings *names)
{
	LIST(struct row) rows = { 0 };
	int status = 0;
	*LIST_PUSH(caller->arena, &rows) = (struct row){ "NAME", "HOST", "BACK END", "DATE" };
	for (size_t i = 0; i < names->count; i++) {
		AUTO_STORED struct stored stored = { 0 };
		const struct record *const record = &stored.record;
		struct error err;
		if (!store_find(caller, names->items[i], &stored, &err))
			status = error_report(&err);
		if (stored.found)
			*LIST_PUSH(caller->arena, &rows) =
				(struct row){ names->items[i],
					      record->host.len > 0 ? arena_copy(caller->arena, record->host) : "-",
					      backend_name(record->backend), arena_copy(caller->arena, record->date) };
	}
	print_rows(rows.items, rows.count);
	return status;
}

static int secret_list(struct caller *caller, const char *const *args)
{
	struct options options = { .command = "secret list", .flags = (const struct flag[]){ { 0 } } };
	struct strings names = { 0 };
	struct error err;
	if (!options_parse(&options, caller, args))
		return options.status;
	if (options.words.count > 0) {
		say("`ambit secret list` takes no name; it lists them all");
		return EXIT_AMBIT;
	}
	if (!store_list(caller, &names, &err))
		return error_report(&err);
	if (names.count > 0)
		return list(caller, &names);
	say("no secret is stored; add one with `ambit secret set NAME --host HOST`");
	return 0;
}

int command_secret(struct caller *caller, const char *const *args)
{
	static const struct {
		const char *name;
		int (*run)(struct caller *caller, const char *const *args);
	} verbs[] = {
		{ "set", secret_set }, { "list", secret_list }, { "rm", secret_rm }, { "migrate", secret_migrate }
	};
	const struct span verb = span_of(args[0]);
	/* Values pass through ordinary memory here, which must reach no core file. */
	prctl(PR_SET_DUMPABLE, 0);
	for (size_t i = 0; i < COUNT(verbs); i++)
		if (span_is(verb, verbs[i].name))
			return verbs[i].run(caller, args + 1);
	if (span_is(verb, "--help") || span_is(verb, "-h")) {
		help_print("secret");
		return 0;
	}
	say("`ambit secret` takes set, list, rm or migrate; see `ambit secret --help`");
	return EXIT_AMBIT;
}
