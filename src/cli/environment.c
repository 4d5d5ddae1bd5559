#include "cli/environment.h"

#include "base/buf.h"
#include "env/ambit.h"
#include "env/detect.h"
#include "vault/vault.h"

enum {
	NAMES_LOGGED_MAX = 1024, /* bytes */
};

struct builder {
	const struct caller *caller;
	struct table origins; /* name: the last struct entry of the role that gives it */
	struct strings secrets;
	struct strings values;
	struct strings pass;
	struct strings reveal;
};

static struct span name_of(const char *entry)
{
	return span_make(entry, strcspn(entry, "="));
}

static bool add_passed(struct builder *builder, const struct entry *entry, bool sandboxed, struct error *err)
{
	struct arena *const arena = builder->caller->arena;
	/* These can hold a token or a credential helper, and would displace the settings that ambit gives git. */
	if (sandboxed && span_starts(span_of(entry->text), SPAN("GIT_CONFIG_")) && !strchr(entry->text, '='))
		return fail(err, "run `git config --global` inside, or set the variable with NAME=VALUE",
			    "%s: %s is never inherited by a sandbox", origin_format(arena, entry->origin), entry->text);
	table_put(arena, &builder->origins, name_of(entry->text), (void *)entry);
	strings_add(arena, &builder->pass, entry->text);
	return true;
}

static bool add_revealed(struct builder *builder, const struct entry *entry, bool fetch, struct error *err)
{
	const struct caller *const caller = builder->caller;
	const char *const name = entry->text;
	const char *const inherited = caller_get(caller, name);
	AUTO_SECRET struct secret *value = NULL;
	enum vault_source source = VAULT_NOWHERE;
	/* A placeholder gives way to the stored value. Inside a sandbox there is none, and it is what works there. */
	if ((!inherited || placeholder_name(span_of(inherited)).len > 0) &&
	    !(fetch ? vault_fetch(caller, name, &value, err) : vault_locate(caller, name, &source, err)))
		return false;
	if (!inherited && !value && source == VAULT_NOWHERE) {
		error_set(err, 0, NULL, "%s: there is no secret %s to reveal",
			  origin_format(caller->arena, entry->origin), name);
		return error_hint(err, "export it, or store it with `ambit secret set %s`", name);
	}
	table_put(caller->arena, &builder->origins, span_of(name), (void *)entry);
	strings_add(caller->arena, &builder->reveal,
		    inherited && !value
			    ? name
			    : arena_printf(caller->arena, "%s=%s", name, value ? secret_expose(value).ptr : ""));
	return true;
}

/* What a placeholder stands for is a secret, whatever its name and shape. */
static void add_brokered(struct builder *builder, const struct plan *plan, const struct credentials *credentials)
{
	struct arena *const arena = builder->caller->arena;
	for (size_t i = 0; credentials && i < credentials->granted.count; i++)
		if (credentials->granted.items[i].value)
			strings_add(arena, &builder->values, secret_expose(credentials->granted.items[i].value).ptr);
	for (size_t i = 0; i < plan->variables.count; i++) {
		struct span value = span_of(plan->variables.items[i]);
		const struct span name = span_cut(&value, '=');
		if (placeholder_name(value).len > 0)
			strings_add(arena, &builder->secrets, arena_copy(arena, name));
	}
}

static bool add_variable(struct environment *environment, const struct builder *builder,
			 const struct ambit_variable *variable, struct error *err)
{
	struct arena *const arena = builder->caller->arena;
	const char *const name = variable->name;
	const struct entry *const entry =
		variable->rule >= AMBIT_ASKED ? table_get(&builder->origins, span_of(name)) : NULL;
	const char *reason = variable->rule == AMBIT_TRUSTED ? "set by ambit" : variable->reason;
	if (entry && variable->secret) {
		error_set(err, 0, NULL, "%s: %s holds %s", origin_format(arena, entry->origin), name, reason);
		return error_hint(err,
				  "`ambit run --secret %s@HOST` (key `secrets`) lets a command use it unseen; "
				  "--reveal %s (key `reveal`) passes its real value",
				  name, name);
	}
	if (entry)
		reason = arena_printf(arena, "%s by %s", reason, origin_format(arena, entry->origin));
	*LIST_PUSH(arena, &environment->variables) = (struct variable){
		.name = name,
		.passed = variable->passed,
		.revealed = variable->rule == AMBIT_REVEALED,
		.secret = variable->secret,
		.listed = variable->rule == AMBIT_LISTED,
		.reason = reason,
	};
	return true;
}

static bool filter(struct environment *environment, struct builder *builder, const struct policy *policy,
		   const struct plan *plan, bool fetch, struct error *err)
{
	for (size_t i = 0; i < policy->env.count; i++)
		if (!add_passed(builder, &policy->env.items[i], plan != NULL, err))
			return false;
	for (size_t i = 0; i < policy->reveal.count; i++)
		if (!add_revealed(builder, &policy->reveal.items[i], fetch, err))
			return false;
	if (plan)
		add_brokered(builder, plan, environment->credentials);
	const struct ambit_request request = {
		.source = builder->caller->envp,
		.secrets = builder->secrets.items,
		.values = builder->values.items,
		.trusted = plan ? plan->variables.items : NULL,
		.pass = builder->pass.items,
		.reveal = builder->reveal.items,
		.sandboxed = plan != NULL,
	};
	const enum ambit_status status = ambit_build(&request, &environment->result);
	if (!environment->result)
		return fail(err, NULL, "cannot build the environment: %s",
			    status == AMBIT_INVALID ? "a variable has no name" : "out of memory");
	environment->envp = (const char *const *)environment->result->envp;
	for (size_t i = 0; i < environment->result->variable_count; i++)
		if (!add_variable(environment, builder, &environment->result->variables[i], err))
			return false;
	return true;
}

bool environment_build(struct environment *environment, const struct caller *caller, const struct policy *policy,
		       const struct plan *plan, bool fetch, struct error *err)
{
	struct builder builder = { .caller = caller };
	const bool built = filter(environment, &builder, policy, plan, fetch, err);
	for (size_t i = 0; i < builder.reveal.count; i++) {
		const char *const stored = strchr(builder.reveal.items[i], '=');
		if (stored)
			explicit_bzero((char *)stored, strlen(stored));
	}
	return built;
}

static void conceal_revealed(const struct environment *environment, struct audit *audit)
{
	for (size_t i = 0; i < environment->variables.count; i++)
		if (environment->variables.items[i].revealed)
			audit_conceal(audit,
				      span_of(variables_get(environment->envp, environment->variables.items[i].name)));
}

bool environment_record(const struct environment *environment, struct audit *audit)
{
	/* Secrets that nothing would have passed are no news: they share one event, outside the summary. */
	struct audit_event unlisted = { .kind = AUDIT_FINDING, .quiet = true, .reason = "withheld as secrets" };
	AUTO_BUF struct buf names = { 0 };
	for (size_t i = 0; i < environment->variables.count; i++) {
		const struct variable *const variable = &environment->variables.items[i];
		const struct audit_event event = {
			.kind = variable->revealed ? AUDIT_REVEAL : AUDIT_FINDING,
			.subject = variable->name,
			.reason = variable->reason,
		};
		if (variable->revealed || (variable->secret && variable->listed)) {
			if (!audit_record(audit, &event))
				return false;
		} else if (variable->secret) {
			unlisted.count++;
			if (names.len < NAMES_LOGGED_MAX && variable->name[0])
				buf_printf(&names, "%s%s", names.len > 0 ? " " : "", variable->name);
		}
	}
	unlisted.subject = buf_text(&names);
	const bool recorded = unlisted.count == 0 || audit_record(audit, &unlisted);
	/* Last, or a value such as "postgres" would be starred out of its own name. */
	conceal_revealed(environment, audit);
	return recorded;
}

void environment_free(struct environment *environment)
{
	ambit_free(environment->result);
	*environment = (struct environment){ 0 };
}
