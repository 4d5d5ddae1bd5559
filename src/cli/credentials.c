#include "cli/credentials.h"

#include "base/spawn.h"
#include "env/detect.h"
#include "policy/github.h"
#include "policy/grant.h"
#include "policy/words.h"

enum {
	GH_TIMEOUT_MS = 20 * 1000,
};

static const char *const source_names[] = {
	[VAULT_NOWHERE] = "not found",
	[VAULT_ENVIRONMENT] = "the environment",
	[VAULT_CREDENTIALS_DIRECTORY] = "$CREDENTIALS_DIRECTORY",
	[VAULT_STORE] = "the store",
	[VAULT_COMMAND] = "its command",
};

static const char *const ssh_remotes[] = {
	"git@github.com:",           "git@github.com:/",         "git@ssh.github.com:",           "github.com:",
	"ssh://git@github.com/",     "ssh://git@github.com:22/", "ssh://git@ssh.github.com:443/", "ssh://github.com/",
	"git+ssh://git@github.com/",
};

struct resolver {
	struct credentials *credentials;
	struct policy *policy;
	struct plan *plan;
	bool fetch;
	struct table *first; /* name: its first credential, so that a value is fetched once */
};

bool credentials_locate(const struct caller *caller, const char *name, enum vault_source *source, struct grant *stored,
			struct error *err)
{
	struct vault_entry entry = { 0 };
	*stored = (struct grant){ .name = name };
	return vault_locate(caller, name, source, err) &&
	       (*source < VAULT_STORE || vault_describe(caller, name, &entry, err)) &&
	       (!entry.host || grant_parse_host(caller->arena, span_of(entry.host), stored, err));
}

static void set_source(struct credential *credential, enum vault_source source)
{
	credential->source = source_names[source];
	credential->missing = source == VAULT_NOWHERE;
	credential->rotates = source == VAULT_COMMAND;
}

static bool is_github(const struct grant *grant)
{
	for (const char *const *host = github_hosts; *host; host++)
		if (grant->port == HTTPS_PORT && strcmp(grant->host, *host) == 0)
			return true;
	return false;
}

/* A line break would let the value write headers of its own, and servers drop space at either end. */
static bool check_value(const struct credential *credential, struct error *err)
{
	const struct span value = secret_expose(credential->value);
	bool fits = value.len > 0 && span_trim(value).len == value.len;
	for (size_t i = 0; i < value.len; i++)
		fits = fits && (uint8_t)value.ptr[i] >= ' ' && value.ptr[i] != '\x7f';
	if (fits)
		return true;
	error_set(
		err, 0, NULL,
		"%s (from %s) cannot travel in a header: it has a line break, a control character, or space at one end",
		credential->grant.name, credential->source);
	return error_hint(err, "correct the value, or pass it as it is with --reveal %s", credential->grant.name);
}

static const char *placeholder_of(struct arena *arena, const struct credential *credential)
{
	char placeholder[PLACEHOLDER_SIZE];
	placeholder_make(span_of(credential->grant.name),
			 credential->value ? secret_expose(credential->value) : SPAN(""), placeholder);
	return arena_copy(arena, span_of(placeholder));
}

/* Takes the value of the first credential of a name. */
static bool remember(const struct resolver *resolver, const struct credential *found, struct error *err)
{
	struct arena *const arena = resolver->policy->arena;
	struct credential *const first = arena_alloc(arena, sizeof(*first));
	*first = *found;
	*LIST_PUSH(arena, &resolver->credentials->granted) = *found;
	table_put(arena, resolver->first, span_of(found->grant.name), first);
	plan_set(resolver->plan, found->grant.name, placeholder_of(arena, found));
	return !found->value || check_value(found, err);
}

/* Each credential owns its value, since each may be replaced by itself. */
static bool repeat(const struct resolver *resolver, const struct credential *first, const struct grant *grant,
		   bool github, struct error *err)
{
	struct credential *const next = LIST_PUSH(resolver->policy->arena, &resolver->credentials->granted);
	*next = *first;
	next->grant = *grant;
	next->github = github;
	next->value = NULL;
	return !first->value || secret_new(secret_expose(first->value), &next->value, err);
}

static bool ask_gh(const struct resolver *resolver, struct credential *token, struct error *err)
{
	const struct caller *const caller = resolver->plan->caller;
	const char *const argv[] = { caller_program(caller, "gh"), "auth", "token", "--hostname", "github.com", NULL };
	token->missing = !argv[0];
	token->source = argv[0] ? "gh auth token" : token->source;
	if (!argv[0] || !resolver->fetch)
		return true;
	const struct spawn gh = { argv, caller_host_environment(caller), { -1, -1, -1, -1 }, true };
	struct spawn_output output = { .timeout_ms = GH_TIMEOUT_MS, .limit = SECRET_MAX };
	const bool ran = spawn_capture(&gh, &output, err) || error_hint(err, "set GH_TOKEN, or mend `gh auth token`");
	AUTO_BUF struct buf text = output.text;
	const struct span value = span_trim(buf_span(&text));
	token->missing = output.status != 0 || value.len == 0 || placeholder_name(value).len > 0;
	return ran && (token->missing || secret_new(value, &token->value, err));
}

/* Both names in the environment come before either in the store. A token stored for another host is none. */
static bool find_github_token(const struct resolver *resolver, struct credential *token, struct error *err)
{
	static const char *const names[] = { "GH_TOKEN", "GITHUB_TOKEN" };
	const struct caller *const caller = resolver->plan->caller;
	enum vault_source best = VAULT_NOWHERE;
	token->grant.name = names[0];
	for (size_t i = 0; i < COUNT(names) && best != VAULT_ENVIRONMENT; i++) {
		enum vault_source source = VAULT_NOWHERE;
		struct grant stored;
		if (!credentials_locate(caller, names[i], &source, &stored, err))
			return false;
		if (source == VAULT_NOWHERE || (stored.host && !is_github(&stored)))
			continue;
		if (best == VAULT_NOWHERE || source == VAULT_ENVIRONMENT) {
			best = source;
			token->grant.name = names[i];
		}
	}
	set_source(token, best);
	if (token->missing)
		return ask_gh(resolver, token, err);
	return !resolver->fetch || vault_fetch(caller, token->grant.name, &token->value, err);
}

/* owner/name from $GH_REPO, which gh reads as [HOST/]OWNER/NAME or a URL. NULL if it names no one on github.com. */
static const char *repo_of_variable(const struct caller *caller)
{
	struct span repo = span_trim(span_of(caller_get(caller, "GH_REPO")));
	(void)(span_eat(&repo, SPAN("https://github.com/")) || span_eat(&repo, SPAN("github.com/")) ||
	       span_eat(&repo, SPAN("git@github.com:")));
	repo.len -= span_ends(repo, SPAN(".git")) ? SPAN(".git").len : 0;
	struct span name = repo;
	const struct span owner = span_cut(&name, '/');
	return word_made_of(owner, "-_") && word_made_of(name, "-_.") ? arena_copy(caller->arena, repo) : NULL;
}

static void default_repos(struct policy *policy, struct plan *plan)
{
	const char *const named = repo_of_variable(plan->caller);
	if (named)
		plan_set(plan, "GH_REPO", named);
	if (policy->repos.count > 0 || policy->origins[KEY_REPOS].source)
		return;
	for (size_t i = 0; i < plan->github_repos.count; i++)
		*LIST_PUSH(policy->arena, &policy->repos) =
			(struct entry){ plan->github_repos.items[i], { "the work tree's remotes", 0 } };
	if (named && !strings_have(&plan->github_repos, named))
		*LIST_PUSH(policy->arena, &policy->repos) = (struct entry){ named, { "$GH_REPO", 0 } };
}

static bool add_github(const struct resolver *resolver, struct error *err)
{
	struct policy *const policy = resolver->policy;
	struct credential token = {
		.grant = { .host = github_hosts[0], .port = HTTPS_PORT, .origin = policy->origins[KEY_CREDS] },
		.github = true,
	};
	if (!find_github_token(resolver, &token, err) || !remember(resolver, &token, err))
		return false;
	if (token.missing && resolver->fetch)
		return fail(err,
			    "set GH_TOKEN, run `gh auth login` or `ambit secret set GH_TOKEN`, or use --creds none",
			    "%s: creds %s needs a GitHub token, and there is none",
			    origin_format(policy->arena, token.grant.origin), creds_tier_name(policy->creds));
	for (const char *const *host = github_hosts + 1; *host; host++) {
		token.grant.host = *host;
		if (!repeat(resolver, &token, &token.grant, true, err))
			return false;
	}
	const char *const placeholder = placeholder_of(policy->arena, &token);
	if (strcmp(token.grant.name, "GH_TOKEN") != 0)
		plan_set(resolver->plan, "GH_TOKEN", placeholder);
	plan_git_config(resolver->plan, "credential.https://github.com.helper",
			arena_printf(policy->arena,
				     "!f() { test $1 != get || printf 'username=x-access-token\\npassword=%s\\n'; }; f",
				     placeholder));
	/* Else gh now and then tries its telemetry host, and the summary suggests allowing it. */
	plan_set(resolver->plan, "GH_TELEMETRY", "0");
	default_repos(policy, resolver->plan);
	return true;
}

/* Takes the host, and the header of a migrated file, from the store. */
static bool complete_grant(const struct resolver *resolver, struct grant *grant, struct error *err)
{
	struct policy *const policy = resolver->policy;
	struct vault_entry entry = { 0 };
	if (grant->host)
		return true;
	if (!vault_describe(resolver->plan->caller, grant->name, &entry, err))
		return false;
	if (!entry.host) {
		error_set(err, 0, NULL, "no host is known for the secret %s", grant->name);
		return error_hint(err, "write %s@HOST, or record one with `ambit secret set %s --host HOST`",
				  grant->name, grant->name);
	}
	grant->header = grant->header ? grant->header : entry.header;
	return grant_parse_host(policy->arena, span_of(entry.host), grant, err) &&
	       policy_allow_grant(policy, grant, err);
}

static bool add_secret(const struct resolver *resolver, struct grant *grant, struct error *err)
{
	const struct caller *const caller = resolver->plan->caller;
	const struct credential *const first = table_get(resolver->first, span_of(grant->name));
	if (!complete_grant(resolver, grant, err))
		return false;
	/* One placeholder would then have two sets of rules on one host. */
	if (first && first->github && is_github(grant))
		return fail(err, "drop the secret, or use --creds none", "%s is already held to creds on %s",
			    grant->name, grant->host);
	if (first)
		return repeat(resolver, first, grant, false, err);
	struct credential found = { .grant = *grant };
	enum vault_source source = VAULT_NOWHERE;
	if (!vault_locate(caller, grant->name, &source, err) ||
	    (resolver->fetch && !vault_fetch(caller, grant->name, &found.value, err)))
		return false;
	set_source(&found, source);
	if (resolver->fetch && !found.value) {
		error_set(err, 0, NULL, "there is no secret %s", grant->name);
		return error_hint(err, "export it, or store it with `ambit secret set %s`", grant->name);
	}
	return remember(resolver, &found, err);
}

bool credentials_resolve(struct credentials *credentials, struct policy *policy, struct plan *plan, const char *command,
			 bool fetch, struct error *err)
{
	struct table first = { 0 };
	const struct resolver resolver = { credentials, policy, plan, fetch, &first };
	plan_set(plan, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
	/* No SSH key is inside. In every tier, since a public repository needs no credential over HTTPS. */
	for (size_t i = 0; i < COUNT(ssh_remotes); i++)
		plan_git_config(plan, "url.https://github.com/.insteadOf", ssh_remotes[i]);
	if (!agent_apply(&credentials->agent, policy, plan, command, err) ||
	    (policy->creds != CREDS_NONE && !add_github(&resolver, err)))
		return false;
	for (size_t i = 0; i < policy->secrets.count; i++) {
		struct grant *const grant = &policy->secrets.items[i];
		if (!add_secret(&resolver, grant, err))
			return error_context(err, "%s", origin_format(policy->arena, grant->origin));
	}
	return true;
}

void credentials_free(struct credentials *credentials)
{
	for (size_t i = 0; i < credentials->granted.count; i++)
		secret_free(credentials->granted.items[i].value);
	*credentials = (struct credentials){ 0 };
}
