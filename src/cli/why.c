/* `ambit why`: one verdict, from the same functions that enforce it. It opens no connection. */
#include "base/file.h"
#include "cli/card.h"
#include "cli/commands.h"
#include "cli/explain.h"
#include "env/detect.h"
#include "policy/github.h"
#include "policy/grant.h"
#include "policy/words.h"
#include "sandbox/root.h"

#include <stdio.h>
#include <unistd.h>

struct answer {
	struct arena *arena;
	enum verdict verdict;
	const char *subject;
	const char *reason;
	const char *fix; /* what would allow it, or more of it; may be NULL */
};

struct request {
	struct span method;
	bool tls;
	char name[HOST_NAME_SIZE];
	uint16_t port;
	struct span target;
};

static void conclude(struct answer *answer, enum verdict verdict, const char *reason, const char *fix)
{
	answer->verdict = verdict;
	answer->reason = arena_copy(answer->arena, span_of(reason));
	answer->fix = fix && fix[0] ? arena_copy(answer->arena, span_of(fix)) : NULL;
}

static const char *flag_for(struct arena *arena, const char *flag, const char *value)
{
	AUTO_BUF struct buf text = { 0 };
	buf_add_shell(&text, span_of(value));
	return arena_printf(arena, "--%s %s", flag, buf_text(&text));
}

static void judge_host(const struct policy *policy, const char *name, uint16_t port, struct answer *answer)
{
	struct host_decision decision;
	policy_decide_host(policy, name, port, &decision);
	answer->subject = host_port_format(name, port, arena_alloc(answer->arena, HOST_TEXT_SIZE));
	conclude(answer, decision.verdict, decision.reason, decision.fix);
}

static bool ask_host(const struct setup *setup, const char *text, struct answer *answer, struct error *err)
{
	char name[HOST_NAME_SIZE];
	uint16_t port = HTTPS_PORT;
	if (!host_port_parse(span_of(text), name, &port) && !host_normalize(span_of(text), name))
		return fail(err, "write HOST[:PORT], or ask about a URL with --url", "--host: %s is not a host",
			    word_quote(answer->arena, span_of(text)));
	judge_host(setup->policy, name, port, answer);
	return true;
}

static bool request_parse(struct arena *arena, const char *text, struct request *request)
{
	const size_t gap = strcspn(text, " ");
	const char *const start = text[gap] ? text + gap + strspn(text + gap, " ") : text;
	struct span url = span_make(start, strcspn(start, "#"));
	request->method = text[gap] ? span_make(text, gap) : SPAN("GET");
	const struct span scheme = span_cut(&url, ':');
	request->tls = span_equal_fold(scheme, SPAN("https"));
	request->port = request->tls ? HTTPS_PORT : 80;
	if (!(request->tls || span_equal_fold(scheme, SPAN("http"))) || !span_eat(&url, SPAN("//")))
		return false;
	const struct span host = span_head(url, strcspn(url.ptr, "/?"));
	const struct span rest = span_skip(url, host.len);
	struct grant upper = { 0 };
	if (!grant_add_method(arena, request->method, &upper, &(struct error){ 0 }))
		return false;
	request->method = span_of(upper.methods.items[0]);
	request->target = span_starts(rest, SPAN("/")) ? rest : span_of(arena_printf(arena, "/%.*s", SPAN_ARG(rest)));
	return host_port_parse(host, request->name, &request->port);
}

static void judge_credential(const struct policy *policy, const struct credential *credential,
			     const struct request *request, struct answer *answer)
{
	struct arena *const arena = answer->arena;
	const struct grant *const grant = &credential->grant;
	if (!request->tls) {
		conclude(answer, VERDICT_REFUSED, "this host has a credential, so it is reached over TLS alone",
			 "use https://");
	} else if (credential->github) {
		struct github_decision decision;
		policy_decide_github(policy, request->name, request->method, request->target, &decision);
		conclude(answer, decision.verdict,
			 arena_printf(arena, "%s (%s)", decision.reason,
				      origin_format(arena, policy->origins[KEY_CREDS])),
			 decision.fix);
	} else {
		const char *const refusal = grant_refuse_request(grant, request->method, request->target);
		const char *const rule =
			arena_printf(arena, "%s is for %s (%s)", grant->name, card_grant_uses(arena, grant),
				     origin_format(arena, grant->origin));
		if (refusal)
			conclude(answer, VERDICT_REFUSED, arena_printf(arena, "%s: %s", refusal, rule),
				 "widen that entry of `secrets`, or add one");
		else
			conclude(answer, VERDICT_ALLOWED, rule, NULL);
	}
}

static bool ask_url(const struct setup *setup, const char *text, struct answer *answer, struct error *err)
{
	struct request request;
	if (!request_parse(answer->arena, text, &request))
		return fail(err, "write 'METHOD https://HOST/PATH', with no user or password",
			    "--url: that is not a request");
	judge_host(setup->policy, request.name, request.port, answer);
	const struct span path = span_head(request.target, strcspn(request.target.ptr, "?#"));
	answer->subject =
		arena_printf(answer->arena, "%.*s %s%.*s", SPAN_ARG(request.method), answer->subject, SPAN_ARG(path));
	if (answer->verdict == VERDICT_REFUSED)
		return true;
	answer->reason = arena_printf(answer->arena, "%s, with no credential added", answer->reason);
	for (size_t i = 0; i < setup->credentials.granted.count; i++) {
		const struct credential *const credential = &setup->credentials.granted.items[i];
		if (credential->grant.port != request.port || strcmp(credential->grant.host, request.name) != 0)
			continue;
		judge_credential(setup->policy, credential, &request, answer);
		if (answer->verdict == VERDICT_ALLOWED || credential->github)
			break;
	}
	return true;
}

static bool shows_host(const struct mount *mount)
{
	return mount && (mount->kind == MOUNT_READ || mount->kind == MOUNT_WRITE);
}

/* Tries the flag on a second plan, since some paths are never shown. */
static const char *suggest_read(const struct setup *setup, const char *path)
{
	struct arena *const arena = setup->caller->arena;
	struct policy policy = *setup->policy;
	struct plan plan;
	struct error err;
	*LIST_PUSH(arena, &policy.read) = (struct entry){ path, { "--read would fail", 0 } };
	if (!plan_begin(&plan, setup->caller, &policy, setup->work, &err) ||
	    !plan_finish(&plan, &policy, setup->command[0], &err))
		return arena_printf(arena, "none, since %s", err.message);
	if (shows_host(plan_decide(&plan, path)))
		return flag_for(arena, "read", path);
	return policy.hide.count > 0 ? "remove the rule that hides it, if it is the role's" : NULL;
}

static const char *mount_reason(const struct policy *policy, const struct mount *mount)
{
	static const char *const meanings[] = {
		[MOUNT_HIDE] = "hidden by the rule for",
		[MOUNT_READ] = "read-only, by the rule for",
		[MOUNT_WRITE] = "writable, by the rule for",
		[MOUNT_HOME] = "the host's is not shown; the sandbox keeps its own",
		[MOUNT_SCRATCH] = "the host's is not shown; the sandbox has its own temporary",
		[MOUNT_TEXT] = "the host's is not shown; ambit writes a read-only",
		[MOUNT_LINK] = "a link that leads nowhere:",
	};
	return arena_printf(policy->arena, "%s %s (%s)", meanings[mount->kind], mount->path,
			    origin_format(policy->arena, card_mount_origin(policy, mount)));
}

static bool ask_path(const struct setup *setup, const char *text, struct answer *answer, struct error *err)
{
	const char *path = text;
	(void)err;
	if (text[0] == '~' && (text[1] == '/' || !text[1]))
		path = arena_printf(answer->arena, "%s%s", setup->caller->home, text + 1);
	else if (text[0] != '/')
		path = arena_printf(answer->arena, "%s/%s", setup->plan.cwd, text);
	const struct mount *const mount = plan_decide(&setup->plan, path);
	const char *const own = path_within(path, "/dev") || path_within(path, "/proc")
					? "the sandbox has its own /dev and /proc"
					: "no rule shows it";
	answer->subject = path;
	if (root_shows_device(path))
		conclude(answer, VERDICT_ALLOWED, "every sandbox has this device", NULL);
	else if (shows_host(mount))
		conclude(answer, VERDICT_ALLOWED, mount_reason(setup->policy, mount), NULL);
	else
		conclude(answer, VERDICT_REFUSED, mount ? mount_reason(setup->policy, mount) : own,
			 suggest_read(setup, path));
	return true;
}

static void judge_variable(const struct environment *environment, const char *name, struct answer *answer)
{
	struct arena *const arena = answer->arena;
	const char *const secret_fix =
		arena_printf(arena, "--secret %s@HOST to use it unseen, or --reveal %s", name, name);
	for (size_t i = 0; i < environment->variables.count; i++) {
		const struct variable *const variable = &environment->variables.items[i];
		if (strcmp(variable->name, name) != 0)
			continue;
		if (!variable->passed) {
			conclude(answer, VERDICT_REFUSED, arena_printf(arena, "withheld: %s", variable->reason),
				 variable->secret ? secret_fix : flag_for(arena, "env", name));
			continue;
		}
		if (placeholder_name(span_of(variables_get(environment->envp, name))).len > 0)
			conclude(answer, VERDICT_REFUSED,
				 "the command holds a placeholder, and the broker adds the real value",
				 flag_for(arena, "reveal", name));
		else
			conclude(answer, VERDICT_ALLOWED, variable->reason, NULL);
		return;
	}
}

static bool ask_variable(const struct setup *setup, const char *name, struct answer *answer, struct error *err)
{
	struct arena *const arena = answer->arena;
	if (!word_is_variable(span_of(name)))
		return fail(err, "give the name alone", "--var: %s is not a variable's name",
			    word_quote(arena, span_of(name)));
	answer->subject = name;
	judge_variable(&setup->environment, name, answer);
	if (answer->reason)
		return true;
	/* It is not set now, so ask what would become of it. */
	struct caller caller = *setup->caller;
	struct policy policy = *setup->policy;
	struct environment environment = { 0 };
	caller.envp = (const char *const[]){ arena_printf(arena, "%s=some-value", name), NULL };
	policy.reveal.count = 0;
	const bool built = environment_build(&environment, &caller, &policy, &setup->plan, false, err);
	judge_variable(&environment, name, answer);
	environment_free(&environment);
	answer->subject = arena_printf(arena, "%s (not set now)", name);
	return built;
}

static void print_answer(const struct answer *answer, bool colour)
{
	const bool allowed = answer->verdict == VERDICT_ALLOWED;
	const char *const lines[][2] = { { " ", answer->subject },
					 { "\n  why: ", answer->reason },
					 { "\n  fix: ", answer->fix } };
	AUTO_BUF struct buf text = { 0 };
	buf_printf(&text, "%s%s%s", colour ? allowed ? "\033[32m" : "\033[31m" : "", allowed ? "allowed" : "refused",
		   colour ? "\033[0m" : "");
	for (size_t i = 0; i < COUNT(lines) && lines[i][1]; i++) {
		buf_add(&text, span_of(lines[i][0]));
		buf_add_printable(&text, span_of(lines[i][1]));
	}
	puts(buf_text(&text));
}

int command_why(struct caller *caller, const char *const *args)
{
	static bool (*const ask[])(const struct setup *setup, const char *text, struct answer *answer,
				   struct error *err) = { ask_host, ask_url, ask_path, ask_variable };
	__attribute__((cleanup(setup_free))) struct setup setup = { .caller = caller };
	const char *asked[COUNT(ask)] = { 0 };
	const struct flag flags[] = {
		{ "host", .value = &asked[0] }, { "url", .value = &asked[1] },    { "path", .value = &asked[2] },
		{ "var", .value = &asked[3] },  { "work", .value = &setup.work }, { 0 },
	};
	struct options options = {
		.command = "why", .flags = flags, .policy_flags = POLICY_FLAGS_ALL, .takes_command = true
	};
	struct answer answer = { .arena = caller->arena };
	struct error err;
	size_t questions = 0;
	size_t which = 0;
	if (!options_parse(&options, caller, args))
		return options.status;
	for (size_t i = 0; i < COUNT(ask); i++) {
		questions += asked[i] != NULL;
		which = asked[i] ? i : which;
	}
	if (questions != 1) {
		say("`ambit why` answers one question; give one of --host, --url, --path and --var");
		return EXIT_AMBIT;
	}
	if (!explain_setup(&setup, &options))
		return EXIT_AMBIT;
	if (!ask[which](&setup, asked[which], &answer, &err))
		return error_report(&err);
	print_answer(&answer, wants_colour(caller, STDOUT_FILENO));
	return answer.verdict == VERDICT_ALLOWED ? 0 : 1;
}
