/* `ambit check`: loads roles as `run` does, and prints what it would warn about or refuse. */
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/setup.h"

#include <unistd.h>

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

/* The role without what depends on the work folder, or on what a machine has stored and installed. */
static struct policy fixed_part(const struct caller *caller, const struct policy *role)
{
	struct policy policy = *role;
	policy.fs_work = ACCESS_READ;
	policy.read = fixed_paths(caller, role, &role->read);
	policy.write = fixed_paths(caller, role, &role->write);
	policy.hide.count = policy.reveal.count = policy.role_paths.count = 0;
	policy.agent = NULL;
	memset(&policy.secrets, 0, sizeof(policy.secrets));
	for (size_t i = 0; i < role->secrets.count; i++)
		if (role->secrets.items[i].host)
			*LIST_PUSH(role->arena, &policy.secrets) = role->secrets.items[i];
	return policy;
}

/* Takes the steps of a launch, in a stand-in work folder, with a harmless value in each variable that is asked for. */
static bool try_role(const struct caller *caller, const struct policy *role, struct error *err)
{
	struct policy policy = fixed_part(caller, role);
	struct caller bare = *caller;
	__attribute__((cleanup(setup_free))) struct setup setup = { 0 };
	struct strings source = { 0 };
	strings_add(role->arena, &source, "PATH=" DEFAULT_PATH);
	for (size_t i = 0; i < role->env.count; i++)
		if (!strchr(role->env.items[i].text, '='))
			strings_add(role->arena, &source,
				    arena_printf(role->arena, "%s=some-value", role->env.items[i].text));
	bare.envp = source.items;
	return plan_begin(&setup.plan, &bare, &policy, "/usr/bin", err) &&
	       credentials_resolve(&setup.credentials, &policy, &setup.plan, NULL, false, err) &&
	       (policy.read.count + policy.write.count == 0 || plan_finish(&setup.plan, &policy, NULL, err)) &&
	       environment_build(&setup.environment, &bare, &policy, &setup.plan, false, err);
}

static bool check_role(const struct caller *caller, const struct role_search *search, const char *role)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct policy policy;
	struct error err;
	policy_init(&policy, &arena);
	const bool loaded = role_load(&policy, search, role, &err) && policy_finish(&policy, &err) &&
			    try_role(caller, &policy, &err);
	for (size_t i = 0; i < policy.warnings.count; i++)
		print_line("%s", policy.warnings.items[i]);
	if (!loaded)
		print_line("%s%s%s", err.message, err.hint[0] ? "; " : "", err.hint);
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
