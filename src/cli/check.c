/* `ambit check`: loads roles as `run` does, and prints what it would warn about or refuse. */
#include "base/buf.h"
#include "cli/commands.h"
#include "cli/environment.h"
#include "cli/options.h"

#include <stdio.h>
#include <unistd.h>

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

/* The entries that name the same, existing place from any work folder. */
static struct entries fixed_paths(const struct caller *caller, const struct policy *role, const struct entries *entries)
{
	struct entries kept = { 0 };
	for (size_t i = 0; i < entries->count; i++) {
		const char *const text = entries->items[i].text;
		const char *const path =
			text[0] == '~' ? arena_printf(role->arena, "%s%s", caller->home, text + 1) : text;
		if (path[0] == '/' && access(path, F_OK) == 0)
			*LIST_PUSH(role->arena, &kept) = entries->items[i];
	}
	return kept;
}

/* What no run may be given, such as the whole home. A role has no work folder yet, so /usr stands in. */
static bool check_paths(const struct caller *caller, const struct policy *role, struct error *err)
{
	struct caller scratch = *caller;
	struct policy policy;
	struct plan plan;
	policy_init(&policy, role->arena);
	policy.fs_work = ACCESS_READ;
	policy.read = fixed_paths(caller, role, &role->read);
	policy.write = fixed_paths(caller, role, &role->write);
	return policy.read.count + policy.write.count == 0 ||
	       (plan_begin(&plan, &scratch, &policy, "/usr", err) && plan_finish(&plan, &policy, NULL, err));
}

static bool check_role(const struct caller *caller, const struct role_search *search, const char *role)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct policy policy;
	struct error err;
	policy_init(&policy, &arena);
	const bool loaded = role_load(&policy, search, role, &err) && policy_finish(&policy, &err) &&
			    check_variables(caller, &policy, &err) && check_paths(caller, &policy, &err);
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
