#include "vault/keychain.h"

#include "base/file.h"
#include "base/spawn.h"
#include "vault/vault.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#define USE_A_FILE ", or keep the secret in a file with `--backend file`"

struct call {
	const char *verb;
	struct span item;
	struct span input;
	struct spawn_output output;
};

static void call_free(struct call *call)
{
	buf_free(&call->output.text);
}
#define AUTO_CALL __attribute__((cleanup(call_free)))

static const char *bus_address(const struct caller *caller)
{
	const char *const address = caller_get(caller, "DBUS_SESSION_BUS_ADDRESS");
	const char *const runtime = caller_get(caller, "XDG_RUNTIME_DIR");
	if (address || !runtime)
		return address;
	const char *const path = arena_printf(caller->arena, "%s/bus", runtime);
	return access(path, F_OK) == 0 ? arena_printf(caller->arena, "unix:path=%s", path) : NULL;
}

/* The helper gets the bus's address and no other variable, so that none makes GLib load or start anything. */
static bool call_helper(const struct caller *caller, struct call *call, struct error *err)
{
	const char *const address = bus_address(caller);
	const bool desktop = caller_get(caller, "DISPLAY") || caller_get(caller, "WAYLAND_DISPLAY");
	const char *argv[] = { NULL, call->verb, arena_copy(caller->arena, call->item), desktop ? "prompt" : "", NULL };
	call->output = (struct spawn_output){ .timeout_ms = 1000 * (2 * KEYCHAIN_ANSWER_S + KEYCHAIN_PROMPT_S),
					      .limit = SECRET_MAX,
					      .status = KEYCHAIN_ABSENT };
	if (!address)
		return true;
	const char *const envp[] = { arena_printf(caller->arena, "DBUS_SESSION_BUS_ADDRESS=%s", address), NULL };
	AUTO_FD int input = memfd_create("secret", MFD_CLOEXEC);
	if (input < 0 || !fd_write(input, call->input) || lseek(input, 0, SEEK_SET) < 0)
		return fail_errno(err, NULL, "cannot talk to the keychain");
	return caller_helper(caller, "ambit-keychain", &argv[0], err) &&
	       spawn_capture(&(struct spawn){ argv, envp, { input, -1, -1, -1 }, false }, &call->output, err);
}

static bool check_status(const struct call *call, struct error *err)
{
	switch (call->output.status) {
	case KEYCHAIN_OK:
		return true;
	case KEYCHAIN_ABSENT:
		return fail(err, "run this in your desktop session" USE_A_FILE, "this session has no keychain");
	case KEYCHAIN_LOCKED:
		return fail(err, "unlock it" USE_A_FILE, "the keychain is locked");
	case KEYCHAIN_NO_ITEM:
		return fail(err, "store it again with `ambit secret set`", "the keychain no longer has it");
	case KEYCHAIN_NO_KEYRING:
		return fail(err, "create one" USE_A_FILE, "the keychain has no default keyring");
	case 128 + SIGALRM:
		return fail(err, "restart the keychain service" USE_A_FILE, "the keychain gave no answer in %d s",
			    KEYCHAIN_ANSWER_S);
	case KEYCHAIN_FAILED:
		return fail(err, "repair the session's keychain" USE_A_FILE, "the keychain failed: %s",
			    buf_text(&call->output.text));
	default:
		return fail(err, "install libsecret" USE_A_FILE, "ambit-keychain ended with status %d",
			    call->output.status);
	}
}

bool keychain_choose_backend(const struct caller *caller, enum backend *out, struct error *err)
{
	AUTO_CALL struct call call = { .verb = "probe" };
	if (!call_helper(caller, &call, err))
		return false;
	*out = call.output.status == KEYCHAIN_ABSENT ? BACKEND_FILE : BACKEND_KEYCHAIN;
	/* A locked one may yet be unlocked in a dialog. */
	return call.output.status == KEYCHAIN_ABSENT || call.output.status == KEYCHAIN_LOCKED ||
	       check_status(&call, err);
}

const char *vault_keychain_state(const struct caller *caller)
{
	AUTO_CALL struct call call = { .verb = "probe" };
	struct error err;
	if (call_helper(caller, &call, &err) && check_status(&call, &err))
		return "ready";
	if (call.output.status == KEYCHAIN_ABSENT && !err.code)
		return "none in this session; secrets go to the file store";
	return arena_printf(caller->arena, "%s; %s", err.message, err.hint);
}

bool keychain_load(const struct caller *caller, struct span item, struct buf *value, struct error *err)
{
	AUTO_CALL struct call call = { .verb = "load", .item = item };
	if (!call_helper(caller, &call, err) || !check_status(&call, err))
		return false;
	buf_add(value, buf_span(&call.output.text));
	return true;
}

bool keychain_save(const struct caller *caller, struct span item, struct span value, struct error *err)
{
	AUTO_CALL struct call call = { .verb = "save", .item = item, .input = value };
	return call_helper(caller, &call, err) && check_status(&call, err);
}

bool keychain_drop(const struct caller *caller, struct span item, struct error *err)
{
	AUTO_CALL struct call call = { .verb = "drop", .item = item };
	return call_helper(caller, &call, err) && (call.output.status == KEYCHAIN_NO_ITEM || check_status(&call, err));
}
