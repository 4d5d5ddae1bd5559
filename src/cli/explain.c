/* `ambit explain`: the role card. */
#include "cli/explain.h"

#include "cli/card.h"
#include "cli/commands.h"

#include <stdio.h>
#include <unistd.h>

bool explain_setup(struct setup *setup, struct options *options)
{
	struct error err;
	setup->policy = &options->policy;
	setup->command = options->words.items;
	if (!setup_begin(setup, &err) || !setup_finish(setup, &err)) {
		error_report(&err);
		return false;
	}
	for (size_t i = 0; i < setup->policy->warnings.count; i++)
		say("%s", setup->policy->warnings.items[i]);
	return true;
}

int command_explain(struct caller *caller, const char *const *args)
{
	__attribute__((cleanup(setup_free))) struct setup setup = { .caller = caller };
	AUTO_BUF struct buf card = { 0 };
	bool json = false;
	const struct flag flags[] = { { "json", .set = &json }, { "work", .value = &setup.work }, { 0 } };
	struct options options = {
		.command = "explain", .flags = flags, .policy_flags = POLICY_FLAGS_ALL, .takes_command = true
	};
	if (!options_parse(&options, caller, args))
		return options.status;
	if (!explain_setup(&setup, &options))
		return EXIT_AMBIT;
	if (json)
		card_write_json(&setup, &card);
	else
		card_write(&setup, wants_colour(caller, STDOUT_FILENO), &card);
	fputs(buf_text(&card), stdout);
	return 0;
}
