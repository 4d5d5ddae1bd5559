/* IP addresses with a port. */
#pragma once

#include "policy/address.h"

#include <netinet/in.h>
#include <sys/un.h>

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
	struct sockaddr_storage storage;
};

void address_set_port(union address *address, uint16_t port);
/* Ignores the ports. */
bool address_equal(const union address *a, const union address *b);
/* Turns an IPv4-mapped address, as a dual-stack socket reports it, into the IPv4 one. */
void address_unmap(union address *address);
/* Cuts a path that is too long. */
struct sockaddr_un address_unix(const char *path);
/* Turns off Nagle's delay, and turns on keep-alive: a client's own probes never pass the gate. Sets errno. */
MUST_USE bool socket_prepare_tcp(int fd);
/* Otherwise an acknowledgement waits to travel with the reply. Accepted sockets inherit that. */
void socket_acknowledge_at_once(int fd, bool at_once);
/* A non-blocking listener, from which accepted sockets inherit those settings. -1 sets errno. */
int address_listen(const struct sockaddr *address, socklen_t size, int type);

struct address_range {
	union address base;
	uint32_t bits;
};

/* ADDRESS or ADDRESS/BITS. */
MUST_USE bool address_range_parse(struct span text, struct address_range *range);
bool address_range_has(const struct address_range *range, const union address *address);
