/* ambit home list|rm */
#include "plan/home.h"

#include "cli/commands.h"
#include "cli/options.h"

#include <stdio.h>

static int widest(int width, const char *text)
{
	return (int)strlen(text) > width ? (int)strlen(text) : width;
}

static int list_homes(struct caller *caller)
{
	struct homes homes = { 0 };
	struct error err;
	int name_width = widest(0, "NAME");
	int role_width = widest(0, "ROLE");
	if (!home_list(caller, &homes, &err))
		return error_report(&err);
	for (size_t i = 0; i < homes.count; i++) {
		name_width = widest(name_width, homes.items[i].name);
		role_width = widest(role_width, homes.items[i].role);
	}
	if (homes.count > 0)
		printf("%-*s  %-16s  %-*s  WORK FOLDER\n", name_width, "NAME", "LAST USED", role_width, "ROLE");
	for (size_t i = 0; i < homes.count; i++) {
		const struct home *const home = &homes.items[i];
		char used[32] = "in use";
		struct tm parts;
		if (!home->busy && localtime_r(&home->used, &parts))
			strftime(used, sizeof(used), "%Y-%m-%d %H:%M", &parts);
		printf("%-*s  %-16s  %-*s  %s\n", name_width, home->name, used, role_width, home->role, home->work);
	}
	return 0;
}

static int remove_homes(struct caller *caller, const char *const *names)
{
	struct error err;
	int status = 0;
	for (; *names; names++)
		if (!home_remove(caller, *names, &err))
			status = error_report(&err);
	return status;
}

int command_home(struct caller *caller, const char *const *args)
{
	struct options options = { .command = "home", .flags = (const struct flag[]){ { 0 } } };
	if (!options_parse(&options, caller, args))
		return options.status;
	const struct span action = span_of(options.words.items[0]);
	if (span_is(action, "list") && options.words.count == 1)
		return list_homes(caller);
	if (span_is(action, "rm") && options.words.count > 1)
		return remove_homes(caller, options.words.items + 1);
	say("use `ambit home list` or `ambit home rm NAME...`");
	return EXIT_AMBIT;
}
