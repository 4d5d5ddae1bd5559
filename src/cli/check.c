/* `ambit check`: loads roles as `run` does, and prints what it would warn about or refuse. */
#include "base/buf.h"
#include "cli/commands.h"
#include "cli/environment.h"
#include "cli/options.h"

#include <stdio.h>

static void print_problem(const char *problem, const char *fix)
{
	AUTO_BUF struct buf line = { 0 };
	buf_add_printable(&line, span_of(problem));
	buf_add(&line, span_of(fix[0] ? "; " : ""));
	buf_add_printable(&line, span_of(fix));
	puts(buf_text(&line));
}

/* What `run` refuses in `env` whatever the caller has: a secret's name, or a secret written into the role. */
static bool check_variables(const struct caller *caller, const struct policy *role, struct error *err)
{
	struct policy policy = *role;
	struct caller bare = *caller;
	struct environment environment = { 0 };
	struct strings source = { 0 };
	strings_add(role->arena, &source, "PATH=" DEFAULT_PATH);
	for (size_t i = 0; i < role->env.count; i++)
		if (!strchr(role->env.items[i].text, '='))
			strings_add(role->arena, &source,
				    arena_printf(role->arena, "%s=some-value", role->env.items[i].text));
	bare.envp = source.items;
	policy.reveal.count = 0;
	const bool good =
		environment_build(&environment, &bare, &policy, &(struct plan){ .caller = &bare }, false, err);
	environment_free(&environment);
	return good;
}

static bool check_role(const struct caller *caller, const struct role_search *search, const char *role)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct policy policy;
	struct error err;
	policy_init(&policy, &arena);
	const bool loaded = role_load(&policy, search, role, &err) && policy_finish(&policy, &err) &&
			    check_variables(caller, &policy, &err);
	for (size_t i = 0; i < policy.warnings.count; i++)
		print_problem(policy.warnings.items[i], "");
	if (!loaded)
		print_problem(err.message, err.hint);
	return loaded && policy.warnings.count == 0;
}

int command_check(struct caller *caller, const char *const *args)
{
	const char *manifest = NULL;
	const struct flag flags[] = { { "manifest", .value = &manifest }, { 0 } };
	struct options options = { .command = "check", .flags = flags };
	if (!options_parse(&options, caller, args))
		return options.status;
	if (options.words.count == 0) {
		say("there is no role to check; name one, as in `ambit check roles/*.md`");
		return EXIT_AMBIT;
	}
	const struct role_search search = options_role_search(caller, manifest);
	bool clean = true;
	for (size_t i = 0; i < options.words.count; i++)
		clean = check_role(caller, &search, options.words.items[i]) && clean;
	return clean ? 0 : 1;
}
