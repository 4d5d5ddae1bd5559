#include "sandbox/protocol.h"

#include "base/file.h"

#include <errno.h>
#include <limits.h>

bool protocol_open(int *ours, int *theirs, struct error *err)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(err, NULL, "cannot make a channel to the sandbox");
	*ours = ends[0];
	*theirs = ends[1];
	return true;
}

bool protocol_send(int channel, enum sandbox_message type, uint64_t first, uint64_t second)
{
	AUTO_BUF struct buf message = { 0 };
	wire_begin(&message, type);
	wire_put_number(&message, first);
	wire_put_number(&message, second);
	return wire_send(channel, &message, NULL, 0);
}

bool protocol_pass(int channel, enum sandbox_message type, const int *fds, size_t count, struct error *err)
{
	AUTO_BUF struct buf message = { 0 };
	wire_begin(&message, type);
	return wire_send(channel, &message, fds, count) || fail_errno(err, NULL, "cannot pass descriptors");
}

int protocol_fail(int channel, const struct error *err)
{
	AUTO_BUF struct buf message = { 0 };
	wire_begin(&message, INIT_FAILED);
	wire_put_number(&message, (uint64_t)err->code);
	wire_put(&message, span_of(err->message));
	wire_put(&message, span_of(err->hint));
	if (!wire_send(channel, &message, NULL, 0) && errno != EPIPE && errno != ECONNRESET)
		return error_report(err);
	return EXIT_AMBIT;
}

bool protocol_receive(int channel, struct wire *message, struct error *err)
{
	/* A peer that left with a message unread shows as one reset, ahead of what it had still sent. */
	if (!wire_receive(channel, message) && (errno != ECONNRESET || !wire_receive(channel, message))) {
		const char *const hint = errno == EBADMSG ? "raise the limit on open files (ulimit -n)" : NULL;
		return fail_errno(err, hint, "lost touch with the sandbox's first process");
	}
	if (message->type != INIT_FAILED)
		return true;
	const int code = (int)wire_get_number(message, INT_MAX);
	const char *const text = wire_get_text(message);
	error_set(err, 0, wire_get_text(message), "%s", text);
	err->code = code;
	return false;
}

bool protocol_take(int channel, enum sandbox_message type, int *const *places, size_t count, struct error *err)
{
	AUTO_WIRE struct wire message = { 0 };
	if (!protocol_receive(channel, &message, err))
		return false;
	if (message.type != type || message.fd_count != count)
		return fail(err, NULL, "the sandbox's first process sent a message out of turn");
	for (size_t i = 0; i < count; i++)
		*places[i] = fd_take(&message.fds[i]);
	return true;
}

void protocol_let_go(struct sandbox *sandbox)
{
	for (size_t i = 0; i < NS_COUNT; i++)
		fd_close(&sandbox->namespaces[i]);
	fd_close(&sandbox->run_folder);
}
