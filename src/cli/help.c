/* The texts are data/help/COMMAND.txt. A line such as "@policy" stands for those flags of the key table. */
#include "base/data.h"
#include "cli/options.h"

#include <stdio.h>
#include <unistd.h>

enum {
	FLAG_WIDTH = 28,
};

static void print_flag(const char *flag, const char *value, const char *help)
{
	const int width = printf("  --%s%s%s", flag, value[0] ? " " : "", value);
	if (width + 2 > FLAG_WIDTH)
		printf("\n%*s%s\n", FLAG_WIDTH, "", help);
	else
		printf("%*s%s\n", FLAG_WIDTH - width, "", help);
}

static void print_policy_flags(enum policy_flags flags)
{
	if (flags >= POLICY_FLAGS_HOSTS) {
		print_flag("role", "NAME|FILE", "reviewer, triager, executor, or your own");
		print_flag("manifest", "DIR", "Look in DIR/roles first (default: $CB_MANIFEST)");
	}
	for (const struct key *key = keys; key < keys + KEY_COUNT; key++)
		if (options_take_key(flags, key))
			print_flag(key->flag, key->form == FORM_SWITCH ? "" : key->value, key->help);
}

void help_print(const char *command)
{
	AUTO_ARENA struct arena scratch = { 0 };
	struct span words = span_of(command);
	const struct span name = span_cut(&words, ' ');
	struct span text = data_get(arena_printf(&scratch, "help/%.*s.txt", SPAN_ARG(name)));
	for (text = text.ptr ? text : data_get("help/ambit.txt"); text.len > 0;) {
		const struct span line = span_cut(&text, '\n');
		if (span_is(line, "@policy"))
			print_policy_flags(POLICY_FLAGS_ALL);
		else if (span_is(line, "@hosts"))
			print_policy_flags(POLICY_FLAGS_HOSTS);
		else if (span_is(line, "@env"))
			print_policy_flags(POLICY_FLAGS_ENV);
		else
			printf("%.*s\n", SPAN_ARG(line));
	}
}

bool wants_colour(const struct caller *caller, int fd)
{
	return !caller_get(caller, "NO_COLOR") && !span_is(span_of(caller_get(caller, "TERM")), "dumb") && isatty(fd);
}
