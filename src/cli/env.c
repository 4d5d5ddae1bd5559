/* `ambit env`: the environment filter alone. */
#include "base/spawn.h"
#include "cli/commands.h"
#include "cli/environment.h"
#include "cli/options.h"

#include <stdio.h>
#include <stdlib.h>

enum {
	NAME_WIDTH_MAX = 40,
};

/* Passed ones first, then secrets, then the rest; each by name. */
static int compare(const void *left, const void *right)
{
	const struct variable *const a = left;
	const struct variable *const b = right;
	const int order = (2 * b->passed + b->secret) - (2 * a->passed + a->secret);
	return order ? order : strcmp(a->name, b->name);
}

static void write_table(const struct variable *variables, size_t count, struct buf *out)
{
	size_t width = strlen("NAME");
	for (size_t i = 0; i < count; i++) {
		const size_t len = strlen(variables[i].name);
		width = len > width && len <= NAME_WIDTH_MAX ? len : width;
	}
	buf_printf(out, "%-*s  VERDICT   REASON\n", (int)width, "NAME");
	for (size_t i = 0; i < count; i++) {
		const size_t end = out->len + width;
		buf_add_printable(out, span_of(variables[i].name));
		buf_printf(out, "%*s  %-8s  ", out->len < end ? (int)(end - out->len) : 0, "",
			   variables[i].passed ? "passed" : "withheld");
		buf_add_printable(out, span_of(variables[i].reason));
		buf_add_char(out, '\n');
	}
}

static void write_json(const struct variable *variables, size_t count, struct buf *out)
{
	buf_add(out, SPAN("{\"version\":1,\"variables\":["));
	for (size_t i = 0; i < count; i++) {
		buf_printf(out, "%s\n{\"name\":", i > 0 ? "," : "");
		buf_add_json(out, span_of(variables[i].name));
		buf_printf(out, ",\"passed\":%s,\"secret\":%s,\"reason\":", variables[i].passed ? "true" : "false",
			   variables[i].secret ? "true" : "false");
		buf_add_json(out, span_of(variables[i].reason));
		buf_add_char(out, '}');
	}
	buf_add(out, SPAN("\n]}\n"));
}

static int list(struct environment *environment, bool json)
{
	AUTO_BUF struct buf out = { 0 };
	if (environment->variables.count > 0)
		qsort(environment->variables.items, environment->variables.count, sizeof(struct variable), compare);
	(json ? write_json : write_table)(environment->variables.items, environment->variables.count, &out);
	fputs(buf_text(&out), stdout);
	return 0;
}

/* There is no log here, so stderr tells what a log would. */
static int run(const struct environment *environment, const char *const *command)
{
	for (size_t i = 0; i < environment->variables.count; i++) {
		const struct variable *const variable = &environment->variables.items[i];
		if (variable->revealed)
			say("revealed %s", variable->name);
		else if (variable->secret && variable->listed)
			say("withheld %s, which holds %s; --reveal %s would pass it", variable->name, variable->reason,
			    variable->name);
	}
	return spawn_report(command[0], spawn_replace(command, environment->envp));
}

int command_env(struct caller *caller, const char *const *args)
{
	bool json = false;
	const struct flag flags[] = { { .name = "json", .set = &json }, { 0 } };
	struct options options = {
		.command = "env", .flags = flags, .policy_flags = POLICY_FLAGS_ENV, .takes_command = true
	};
	__attribute__((cleanup(environment_free))) struct environment environment = { 0 };
	struct error err;
	if (!options_parse(&options, caller, args))
		return options.status;
	const bool running = options.words.count > 0;
	if (running && json) {
		say("--json lists the variables and runs nothing; leave out either it or the command");
		return EXIT_AMBIT;
	}
	if (!environment_build(&environment, caller, &options.policy, NULL, running, &err))
		return error_report(&err);
	return running ? run(&environment, options.words.items) : list(&environment, json);
}
