/* Writes rtnetlink requests, several to a system call. */
#pragma once

#include "base/error.h"
#include "base/span.h"

#include <linux/rtnetlink.h>

/* Starts as { 0 }. Every batch is fixed by the source, and far smaller than this. */
struct netlink {
	_Alignas(struct nlmsghdr) char bytes[1024];
	size_t len;
	size_t request; /* where the last one starts */
};

void netlink_begin(struct netlink *batch, uint16_t type, uint16_t flags, struct span header);
/* Adds an attribute to the last request. Returns its place, for netlink_enclose. */
size_t netlink_put(struct netlink *batch, uint16_t type, struct span value);
void netlink_put_number(struct netlink *batch, uint16_t type, uint32_t value);
/* Makes an attribute hold all that was added after it. */
void netlink_enclose(struct netlink *batch, size_t place);
/* Sends and empties the batch. Sets errno to the first request's error, if any failed. */
MUST_USE bool netlink_send(struct netlink *batch, int control);
