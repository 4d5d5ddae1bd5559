#include "sandbox/netlink.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

static void append(struct netlink *batch, struct span bytes)
{
	if (NLMSG_ALIGN(bytes.len) > sizeof(batch->bytes) - batch->len)
		abort();
	memcpy(batch->bytes + batch->len, bytes.ptr, bytes.len);
	batch->len += NLMSG_ALIGN(bytes.len);
	const uint32_t request_len = (uint32_t)(batch->len - batch->request);
	memcpy(batch->bytes + batch->request, &request_len, sizeof(request_len));
}

void netlink_begin(struct netlink *batch, uint16_t type, uint16_t flags, struct span header)
{
	const struct nlmsghdr request = { .nlmsg_type = type, .nlmsg_flags = NLM_F_REQUEST | flags };
	batch->request = batch->len;
	append(batch, span_make(&request, sizeof(request)));
	append(batch, header);
}

size_t netlink_put(struct netlink *batch, uint16_t type, struct span value)
{
	const size_t place = batch->len;
	const struct rtattr attribute = { (uint16_t)RTA_LENGTH(value.len), type };
	append(batch, span_make(&attribute, sizeof(attribute)));
	append(batch, value);
	return place;
}

void netlink_put_number(struct netlink *batch, uint16_t type, uint32_t value)
{
	netlink_put(batch, type, span_make(&value, sizeof(value)));
}

void netlink_enclose(struct netlink *batch, size_t place)
{
	const uint16_t len = (uint16_t)(batch->len - place);
	memcpy(batch->bytes + place, &len, sizeof(len));
}

bool netlink_send(struct netlink *batch, int control)
{
	struct {
		struct nlmsghdr header;
		struct nlmsgerr error;
	} answer = { 0 };
	const bool sent = send(control, batch->bytes, batch->len, 0) >= 0;
	*batch = (struct netlink){ 0 };
	if (!sent)
		return false;
	/* The kernel has done all of it by now, and answers only errors and questions. */
	if (recv(control, &answer, sizeof(answer), MSG_DONTWAIT) < 0)
		return errno == EAGAIN;
	errno = -answer.error.error;
	return answer.header.nlmsg_type != NLMSG_ERROR;
}
