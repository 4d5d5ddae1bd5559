#include "audit/runs.h"
#include "base/file.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "gate/control.h"
#include "policy/words.h"

enum {
	LISTED_MAX = 8,
};

/* The control sockets that answer. A run that was killed leaves a dead one. */
static struct strings list_running(const struct caller *caller, int folder, const char *id, const char *work)
{
	const struct strings names = runs_list(caller->arena, folder, RUNS_CONTROL, id, work);
	struct strings running = { 0 };
	for (size_t i = 0; i < names.count; i++) {
		AUTO_FD int channel = control_connect(runs_short_path(caller->arena, folder, names.items[i]));
		if (channel >= 0)
			strings_add(caller->arena, &running, names.items[i]);
	}
	return running;
}

static bool hint_runs(const struct strings *running, struct error *err)
{
	AUTO_BUF struct buf ids = { 0 };
	for (size_t i = 0; i < running->count && i < LISTED_MAX; i++)
		buf_printf(&ids, "%s%.*s", i > 0 ? ", " : "", RUN_ID_LEN, running->items[i]);
	return running->count > 0 ? error_hint(err, "choose with --run: %s", buf_text(&ids))
				  : error_hint(err, "for the next run, use --allow");
}

/* It never guesses: a host given to the wrong sandbox cannot be taken back. */
static bool allow(const struct caller *caller, const char *id, const char *entry, struct error *err)
{
	AUTO_FD int folder = runs_open(caller);
	struct strings running = list_running(caller, folder, id, path_resolve(caller->arena, "."));
	if (running.count > 1) {
		error_set(err, 0, NULL, "%zu sandboxes are running in this folder", running.count);
		return hint_runs(&running, err);
	}
	if (running.count == 0) {
		error_set(err, 0, NULL, "no sandbox is running %s%s", id ? "as " : "in this folder", id ? id : "");
		running = list_running(caller, folder, NULL, NULL);
		return hint_runs(&running, err);
	}
	AUTO_FD int channel = control_connect(runs_short_path(caller->arena, folder, running.items[0]));
	if (!control_allow(channel, entry, err))
		return error_context(err, "cannot allow %s", word_quote(caller->arena, span_of(entry)));
	say("run %.*s may now reach %s", RUN_ID_LEN, running.items[0], entry);
	return true;
}

int command_allow(struct caller *caller, const char *const *args)
{
	const char *id = NULL;
	const struct flag flags[] = { { "run", .value = &id }, { 0 } };
	struct options options = { .command = "allow", .flags = flags };
	struct error err;
	if (!options_parse(&options, caller, args))
		return options.status;
	if (options.words.count != 1) {
		say("name one host, as in `ambit allow example.com` or `ambit allow db.example.com:5432`");
		return EXIT_AMBIT;
	}
	return allow(caller, id, options.words.items[0], &err) ? 0 : error_report(&err);
}
