#include "vault/command.h"

#include "base/file.h"
#include "base/spawn.h"
#include "vault/store.h"
#include "vault/vault.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SHELL "/bin/sh"

/* The file that a word of a command would name, or NULL. The command starts in "/". */
static const char *file_named(const struct caller *caller, struct span word, struct span search_path)
{
	if (span_eat(&word, SPAN("~/")) || span_eat(&word, SPAN("$HOME/")) || span_eat(&word, SPAN("${HOME}/")))
		return arena_printf(caller->arena, "%s/%.*s", caller->home, SPAN_ARG(word));
	if (memchr(word.ptr, '/', word.len))
		return arena_printf(caller->arena, "%s%.*s", word.ptr[0] == '/' ? "" : "/", SPAN_ARG(word));
	while (search_path.len > 0) {
		const struct span folder = span_cut(&search_path, ':');
		const char *const path = arena_printf(caller->arena, "%.*s/%.*s", SPAN_ARG(folder), SPAN_ARG(word));
		if (access(path, X_OK) == 0)
			return path;
	}
	return NULL;
}

/* Takes the next word from *rest, without its quoting. With `nested`, a quoted text is itself taken as words. */
static void take_word(struct span *rest, bool nested, struct buf *word)
{
	size_t at = 0;
	buf_resize(word, 0);
	for (char quote = '\0'; at < rest->len; at++) {
		const char c = rest->ptr[at];
		if (c == '\\' && quote != '\'' && at + 1 < rest->len)
			buf_add_char(word, rest->ptr[++at]);
		else if (quote ? c == quote : c == '"' || c == '\'')
			quote = (char)(quote || nested ? '\0' : c);
		else if (!quote && (char_is_space(c) || strchr(";&|<>()`=", c)))
			break;
		else
			buf_add_char(word, c);
	}
	*rest = span_skip(*rest, at + 1);
}

static bool check_words(const struct caller *caller, struct span command, struct span search_path, bool nested,
			struct error *err)
{
	AUTO_BUF struct buf word = { 0 };
	while (command.len > 0) {
		take_word(&command, nested, &word);
		const char *const path = word.len > 0 ? file_named(caller, buf_span(&word), search_path) : NULL;
		if (path && !caller_trusts(caller, path))
			return fail(err, "move that file out of the folders that sandboxes write",
				    "its command names %s, which a sandbox can change", path);
	}
	return true;
}

bool command_check_trust(const struct caller *caller, struct span command, struct error *err)
{
	const struct span search_path = span_of(variables_get(caller_host_environment(caller), "PATH"));
	return check_words(caller, command, search_path, false, err) &&
	       check_words(caller, command, search_path, true, err);
}

static bool take_value(int status, struct span output, struct buf *value, struct error *err)
{
	if (status != 0)
		return fail(err, "try the command by hand", "its command ended with status %d", status);
	buf_add(value, record_drop_newline(output));
	return record_check_value(buf_span(value), err) || error_context(err, "its command's output");
}

bool command_load(const struct caller *caller, struct span command, struct buf *value, struct error *err)
{
	const char *const argv[] = { SHELL, "-c", arena_copy(caller->arena, command), NULL };
	const struct spawn spawn = { argv, caller_host_environment(caller), { -1, -1, STDERR_FILENO, -1 }, false };
	struct spawn_output output = { .timeout_ms = VAULT_COMMAND_TIMEOUT_MS, .limit = RECORD_MAX };
	const bool loaded = command_check_trust(caller, command, err) && spawn_capture(&spawn, &output, err) &&
			    take_value(output.status, buf_span(&output.text), value, err);
	buf_free(&output.text);
	return loaded;
}

static int stop(struct vault_refresh *refresh)
{
	kill(-refresh->pid, SIGKILL);
	fd_close(&refresh->ended);
	return spawn_wait(refresh->pid);
}

/* A pipe holds more than the largest secret, so nobody needs to read it before the command ends. */
static bool start(const struct caller *caller, struct span command, struct vault_refresh *refresh, struct error *err)
{
	const char *const argv[] = { SHELL, "-c", arena_copy(caller->arena, command), NULL };
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail_errno(err, NULL, "cannot run its command");
	AUTO_FD int reader = ends[0];
	AUTO_FD int writer = ends[1];
	const struct spawn spawn = { argv, caller_host_environment(caller), { -1, writer, -1, -1 }, true };
	if (!spawn_start(&spawn, &refresh->pid, err))
		return false;
	refresh->ended = (int)syscall(SYS_pidfd_open, refresh->pid, 0);
	if (refresh->ended < 0 || fcntl(reader, F_SETFL, O_NONBLOCK) < 0) {
		error_set(err, errno, NULL, "cannot wait for its command");
		stop(refresh);
		return false;
	}
	refresh->output = fd_take(&reader);
	return true;
}

bool vault_refresh_start(const struct caller *caller, const char *name, struct vault_refresh *refresh,
			 struct error *err)
{
	AUTO_ARENA struct arena scratch = { 0 };
	AUTO_STORED struct stored stored = { 0 };
	struct caller brief = *caller;
	brief.arena = &scratch;
	if (!store_find(&brief, name, &stored, err))
		return false;
	if (!stored.found || stored.record.backend != BACKEND_COMMAND)
		return fail(err, "start the run again", "%s no longer comes from a command", name);
	return (command_check_trust(&brief, stored.record.body, err) &&
		start(&brief, stored.record.body, refresh, err)) ||
	       error_context(err, "cannot get %s", name);
}

bool vault_refresh_finish(struct vault_refresh *refresh, struct secret **out, struct error *err)
{
	AUTO_BUF struct buf output = { 0 };
	AUTO_BUF struct buf value = { 0 };
	AUTO_FD int reader = fd_take(&refresh->output);
	const int status = stop(refresh);
	if (!fd_read(reader, RECORD_MAX, &output) && errno != EAGAIN)
		return fail_errno(err, NULL, "cannot take the output of its command");
	return take_value(status, buf_span(&output), &value, err) && secret_new(buf_span(&value), out, err);
}
