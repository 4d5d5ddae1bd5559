#include "base/wire.h"

#include "base/file.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(WIRE_FDS_MAX * sizeof(int))];
};

/* A field is a 32-bit length, the bytes and a NUL. The type is the first field. */
void wire_put(struct buf *message, struct span field)
{
	const uint32_t len = (uint32_t)field.len;
	buf_add(message, span_make(&len, sizeof(len)));
	buf_add(message, field);
	buf_add_char(message, '\0');
}

void wire_put_number(struct buf *message, uint64_t number)
{
	wire_put(message, span_make(&number, sizeof(number)));
}

void wire_begin(struct buf *message, uint32_t type)
{
	buf_resize(message, 0);
	wire_put_number(message, type);
}

bool wire_send(int channel, const struct buf *message, const int *fds, size_t fd_count)
{
	union control control = { 0 };
	struct iovec bytes = { message->ptr, message->len };
	struct msghdr header = { .msg_iov = &bytes, .msg_iovlen = 1 };
	if (message->len > WIRE_MAX || fd_count > WIRE_FDS_MAX) {
		errno = EMSGSIZE;
		return false;
	}
	if (fd_count > 0) {
		const size_t size = fd_count * sizeof(*fds);
		control.header.cmsg_len = CMSG_LEN(size);
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(control.bytes + CMSG_LEN(0), fds, size);
		header.msg_control = &control;
		header.msg_controllen = CMSG_SPACE(size);
	}
	return TEMP_FAILURE_RETRY(sendmsg(channel, &header, MSG_NOSIGNAL)) >= 0;
}

bool wire_receive(int channel, struct wire *message)
{
	/* Not on the stack, and not cleared: either would touch every page. */
	AUTO_FREE char *room = malloc(WIRE_MAX);
	union control control = { 0 };
	struct iovec bytes = { room, WIRE_MAX };
	struct msghdr header = {
		.msg_iov = &bytes, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof(control)
	};
	wire_release(message);
	const ssize_t got = !room ? -1 : TEMP_FAILURE_RETRY(recvmsg(channel, &header, MSG_CMSG_CLOEXEC));
	if (got < 0)
		return false;
	if (header.msg_controllen > 0 && control.header.cmsg_type == SCM_RIGHTS) {
		message->fd_count = (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(message->fds, control.bytes + CMSG_LEN(0), message->fd_count * sizeof(int));
	}
	message->storage = memcpy(mem_alloc((size_t)got), room, (size_t)got);
	explicit_bzero(room, (size_t)got);
	wire_open(message, span_make(message->storage, (size_t)got));
	errno = got == 0 ? EPIPE : EBADMSG;
	return !message->broken && (header.msg_flags & (MSG_TRUNC | MSG_CTRUNC)) == 0;
}

void wire_open(struct wire *message, struct span bytes)
{
	message->whole = message->rest = bytes;
	message->broken = false;
	message->type = (uint32_t)wire_get_number(message, UINT32_MAX);
}

void wire_release(struct wire *message)
{
	for (size_t i = 0; i < message->fd_count; i++)
		fd_close(&message->fds[i]);
	if (message->storage)
		explicit_bzero(message->storage, message->whole.len);
	free(message->storage);
	*message = (struct wire){ 0 };
}

struct span wire_get(struct wire *message)
{
	uint32_t len = UINT32_MAX;
	const struct span body = span_skip(message->rest, sizeof(len));
	if (body.len > 0)
		memcpy(&len, message->rest.ptr, sizeof(len));
	if (len >= body.len || body.ptr[len] != '\0') {
		message->broken = true;
		return SPAN("");
	}
	message->rest = span_skip(body, (size_t)len + 1);
	return span_head(body, len);
}

const char *wire_get_text(struct wire *message)
{
	const struct span field = wire_get(message);
	if (strlen(field.ptr) == field.len)
		return field.ptr;
	message->broken = true;
	return "";
}

uint64_t wire_get_number(struct wire *message, uint64_t most)
{
	const struct span field = wire_get(message);
	uint64_t number = 0;
	if (field.len == sizeof(number))
		memcpy(&number, field.ptr, sizeof(number));
	if (field.len == sizeof(number) && number <= most)
		return number;
	message->broken = true;
	return 0;
}

bool wire_done(const struct wire *message)
{
	return !message->broken && message->rest.len == 0;
}
