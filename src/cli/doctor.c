#include "base/file.h"
#include "base/loop.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "sandbox/landlock.h"
#include "sandbox/sandbox.h"
#include "vault/store.h"
#include "vault/vault.h"

#include <event2/event.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

enum mark {
	MARK_FAILED,
	MARK_NOTE,
	MARK_OK,
};

static void report(const struct caller *caller, enum mark mark, const char *subject, const char *text)
{
	static const char *const words[] = { [MARK_FAILED] = "FAIL", [MARK_NOTE] = "note", [MARK_OK] = "ok  " };
	static const char *const colours[] = {
		[MARK_FAILED] = "\033[31m", [MARK_NOTE] = "\033[33m", [MARK_OK] = "\033[32m"
	};
	const bool colour = wants_colour(caller, STDOUT_FILENO);
	AUTO_BUF struct buf line = { 0 };
	buf_add_printable(&line, span_of(text));
	printf("%s%s%s  %-11s  %s\n", colour ? colours[mark] : "", words[mark], colour ? "\033[0m" : "", subject,
	       buf_text(&line));
}

static bool report_outcome(const struct caller *caller, bool good, const char *subject, const char *text,
			   const struct error *err)
{
	report(caller, good ? MARK_OK : MARK_FAILED, subject, good ? text : err->message);
	if (!good && err->hint[0])
		report(caller, MARK_NOTE, "fix", err->hint);
	return good;
}

/* Takes every step of a launch but the last. */
static bool try_sandbox(struct caller *caller, struct error *err)
{
	const struct mount system = { .kind = MOUNT_READ, .path = "/usr", .source = "/usr" };
	const struct sandbox_spec spec = { geteuid(), getegid(), .ports = (const uint16_t[]){ 443 }, .port_count = 1 };
	const struct sandbox_contents contents = { &system, 1, SPAN(""), .cwd = "/" };
	struct sandbox_sockets sockets;
	struct sandbox *sandbox = NULL;
	struct event_base *base = NULL;
	int status = 0;
	AUTO_FD int refusals = -1;
	const bool works = sandbox_start(caller->arena, false, &sandbox, err) && sandbox_specify(sandbox, &spec, err) &&
			   sandbox_fill(sandbox, &contents, err) && sandbox_await_network(sandbox, &sockets, err) &&
			   sandbox_await_files(sandbox, &refusals, err) && loop_new(&base, err) &&
			   sandbox_run(sandbox, base, &status, err);
	sandbox_free(sandbox);
	if (base)
		event_base_free(base);
	return works;
}

static void report_landlock(const struct caller *caller)
{
	static const struct {
		int abi;
		const char *barrier;
	} barriers[] = {
		{ LANDLOCK_ABI_FILES, "a second wall around files (Linux 5.19)" },
		{ LANDLOCK_ABI_TRUNCATE, "a file given as stdin cannot be truncated (Linux 6.2)" },
		{ LANDLOCK_ABI_SIGNALS, "a second wall around signals (Linux 6.12)" },
		{ LANDLOCK_ABI_SOCKETS, "the host's sockets under a granted path are out of reach (Linux 7.1)" },
	};
	const int abi = landlock_abi();
	for (size_t i = 0; i < COUNT(barriers); i++)
		report(caller, abi >= barriers[i].abi ? MARK_OK : MARK_NOTE, "landlock",
		       arena_printf(caller->arena, "%s: %s", abi >= barriers[i].abi ? "enforced" : "not in this kernel",
				    barriers[i].barrier));
}

static bool report_credentials(const struct caller *caller, struct error *err)
{
	static const char *const usual[] = { "GH_TOKEN",          "GITHUB_TOKEN",
					     "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN",
					     "CODEX_API_KEY",     "OPENAI_API_KEY",
					     "GEMINI_API_KEY" };
	static const char *const places[] = { [VAULT_ENVIRONMENT] = "the environment",
					      [VAULT_CREDENTIALS_DIRECTORY] = "$CREDENTIALS_DIRECTORY",
					      [VAULT_STORE] = "the store",
					      [VAULT_COMMAND] = "a stored command" };
	struct strings names = { 0 };
	size_t found = 0;
	if (!store_list(caller, &names, err))
		return false;
	for (size_t i = 0; i < COUNT(usual); i++)
		if (!strings_have(&names, usual[i]))
			strings_add(caller->arena, &names, usual[i]);
	for (size_t i = 0; i < names.count; i++) {
		enum vault_source source = VAULT_NOWHERE;
		if (!vault_locate(caller, names.items[i], &source, err))
			return false;
		if (source == VAULT_NOWHERE)
			continue;
		report(caller, MARK_OK, "credential",
		       arena_printf(caller->arena, "%s, from %s", names.items[i], places[source]));
		found++;
	}
	if (found == 0)
		report(caller, MARK_NOTE, "credential", "no GitHub token or agent key is set or stored");
	if (caller_program(caller, "gh"))
		report(caller, MARK_NOTE, "credential", "with no GitHub token of its own, ambit asks `gh auth token`");
	return true;
}

int command_doctor(struct caller *caller, const char *const *args)
{
	struct options options = { .command = "doctor", .flags = (const struct flag[]){ { 0 } } };
	struct utsname system = { 0 };
	struct error err = { 0 };
	const char *broker = NULL;
	AUTO_FD int state = -1;
	if (!options_parse(&options, caller, args))
		return options.status;
	if (options.words.count > 0) {
		say("doctor takes no argument; run `ambit doctor`");
		return EXIT_AMBIT;
	}
	uname(&system);
	report(caller, MARK_NOTE, "kernel", system.release);
	bool healthy =
		report_outcome(caller, try_sandbox(caller, &err), "sandbox",
			       "namespaces, veth link, mounts, new root, capabilities and seccomp all work", &err);
	report_landlock(caller);
	const bool has_broker = caller_helper(caller, "ambit-broker", &broker, &err);
	healthy &= report_outcome(caller, has_broker, "broker", broker, &err);
	healthy &= report_outcome(caller, caller_open_state(caller, "", &state, &err), "state", caller->state, &err);
	report(caller, MARK_NOTE, "keychain", vault_keychain_state(caller));
	healthy &= report_credentials(caller, &err) || report_outcome(caller, false, "credential", NULL, &err);
	return healthy ? 0 : 1;
}
