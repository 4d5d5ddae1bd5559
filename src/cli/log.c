#include "audit/runs.h"
#include "base/file.h"
#include "cli/commands.h"
#include "cli/log_suggest.h"
#include "cli/log_table.h"
#include "cli/options.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

enum {
	OUTPUT_BYTES = 32 * 1024,
	FOLLOW_MS = 100,
};

struct view {
	bool json;
	bool suggest;
	bool follow;
	bool colour;
	const char *name;
	struct span run; /* a file given to --audit may hold other runs too; empty for all of them */
	size_t shown;
	bool ended;
	struct suggestion suggestion;
	struct buf out;
	struct log_reader reader;
};

static bool open_run(struct view *view, const struct caller *caller, const char *id, struct error *err)
{
	AUTO_FD int folder = runs_open(caller);
	const struct strings found = runs_list(caller->arena, folder, RUNS_LOG, id, path_resolve(caller->arena, "."));
	if (found.count == 0) {
		const struct strings all = runs_list(caller->arena, folder, RUNS_LOG, NULL, NULL);
		error_set(err, 0, "start one with `ambit run`", "there is no log of %s%s", id ? "run " : "",
			  id ? id : "a run in this folder");
		return all.count > 0 &&
		       error_hint(err, "for the latest run anywhere, try `ambit log %.*s`", RUN_ID_LEN, all.items[0]);
	}
	view->run = span_head(span_of(found.items[0]), RUN_ID_LEN);
	view->name = arena_printf(caller->arena, "the log of run %.*s", SPAN_ARG(view->run));
	view->reader.fd = openat(folder, found.items[0], O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	return view->reader.fd >= 0 ||
	       fail_errno(err, "if it went to a file given to --audit, name that file", "cannot open %s", view->name);
}

static bool open_view(struct view *view, const struct caller *caller, const struct strings *words, struct error *err)
{
	const char *const word = words->items[0];
	if (words->count > 1)
		return fail(err, "name one at most", "`ambit log` was given %zu runs", words->count);
	if (view->suggest && (view->json || view->follow))
		return fail(err, "drop one of them", "--suggest does not go with --json or --follow");
	/* The command can make a file in this folder, so none may stand for a run's ID. */
	if (!word || (!strpbrk(word, "/.") && (strlen(word) == RUN_ID_LEN || access(word, F_OK) < 0)))
		return open_run(view, caller, word, err);
	view->name = word;
	view->reader.fd = open(word, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	return view->reader.fd >= 0 || fail_errno(err, NULL, "cannot open %s", word);
}

static bool flush(struct view *view, struct error *err)
{
	const bool written = fd_write(STDOUT_FILENO, buf_span(&view->out));
	buf_resize(&view->out, 0);
	return written || fail_errno(err, NULL, "cannot write to standard output");
}

static bool show(struct view *view, const struct log_line *line, struct error *err)
{
	uint64_t version = 0;
	if (view->run.len > 0 && !span_equal(line->fields[LOG_RUN], view->run))
		return true;
	if (!span_to_number(line->fields[LOG_VERSION], AUDIT_VERSION, &version))
		return fail(err, "read it with a newer ambit", "%s has a format that this version does not know",
			    view->name);
	view->shown++;
	view->ended = view->run.len > 0 && log_line_is(line, AUDIT_EXIT);
	if (view->suggest) {
		suggestion_add(&view->suggestion, line);
	} else if (view->json) {
		buf_add_printable(&view->out, line->whole);
		buf_add_char(&view->out, '\n');
	} else {
		log_table_add(line, view->colour, &view->out);
	}
	return view->out.len < OUTPUT_BYTES || flush(view, err);
}

static bool show_all(struct view *view, struct error *err)
{
	struct log_line line;
	for (bool live = true; live && !view->ended;) {
		/* Asked first, so that the last pass reads all that the run wrote. */
		live = view->follow && runs_is_live(view->reader.fd);
		while (log_read(&view->reader, &line))
			if (!show(view, &line, err))
				return false;
		if (errno != 0)
			return fail_errno(err, NULL, "cannot read %s", view->name);
		if (!flush(view, err))
			return false;
		poll(NULL, 0, live && !view->ended ? FOLLOW_MS : 0);
	}
	if (log_read_last(&view->reader, &line) && !show(view, &line, err))
		return false;
	if (view->shown == 0 && view->reader.damaged > 0)
		return fail(err, "name a run, or a file that --audit wrote, in UTF-8", "%s is not an audit log",
			    view->name);
	if (view->suggest)
		suggestion_write(&view->suggestion, &view->out);
	if (view->reader.damaged > 0)
		say("%s has damaged lines, which are left out: %zu", view->name, view->reader.damaged);
	return flush(view, err);
}

int command_log(struct caller *caller, const char *const *args)
{
	struct view *const view = arena_alloc(caller->arena, sizeof(*view));
	const struct flag flags[] = {
		{ "json", .set = &view->json },
		{ "suggest", .set = &view->suggest },
		{ "follow", .set = &view->follow },
		{ 0 },
	};
	struct options options = { .command = "log", .flags = flags };
	struct error err;
	if (!options_parse(&options, caller, args))
		return options.status;
	view->colour = wants_colour(caller, STDOUT_FILENO);
	view->reader.fd = -1;
	const bool shown = open_view(view, caller, &options.words, &err) && show_all(view, &err);
	fd_close(&view->reader.fd);
	suggestion_free(&view->suggestion);
	buf_free(&view->out);
	return shown ? 0 : error_report(&err);
}
