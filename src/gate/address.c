#include "gate/address.h"

#include "base/file.h"

#include <netinet/tcp.h>

enum {
	KEEPALIVE_IDLE_S = 60,
};

void address_set_port(union address *address, uint16_t port)
{
	address->v4.sin_port = htons(port); /* Both families keep it in the same place. */
}

void address_unmap(union address *address)
{
	if (address->any.sa_family != AF_INET6 || !IN6_IS_ADDR_V4MAPPED(&address->v6.sin6_addr))
		return;
	const struct sockaddr_in6 mapped = address->v6;
	*address = (union address){ .v6.sin6_family = AF_INET, .v6.sin6_port = mapped.sin6_port };
	address->v4.sin_addr.s_addr = mapped.sin6_addr.s6_addr32[3];
}

struct sockaddr_un address_unix(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	memcpy(address.sun_path, path, strnlen(path, sizeof(address.sun_path) - 1));
	return address;
}

bool socket_prepare_tcp(int fd)
{
	const int on = 1;
	const int idle = KEEPALIVE_IDLE_S;
	return setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) == 0 &&
	       setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &idle, sizeof(idle)) == 0 &&
	       setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof(on)) == 0;
}

void socket_acknowledge_at_once(int fd, bool at_once)
{
	setsockopt(fd, IPPROTO_TCP, TCP_QUICKACK, &(int){ at_once }, sizeof(int));
}

int address_listen(const struct sockaddr *address, socklen_t size, int type)
{
	const int on = 1;
	AUTO_FD int fd = socket(address->sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0 ||
	    (address->sa_family != AF_UNIX &&
	     (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 || !socket_prepare_tcp(fd))) ||
	    bind(fd, address, size) < 0 || listen(fd, SOMAXCONN) < 0)
		return -1;
	/* The loopback cannot be congested, and the host may use BBR, which would set a timer for each packet. */
	if (address->sa_family != AF_UNIX && !policy_refuse_address(HOST_LOOPBACK, address))
		setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", sizeof("reno"));
	return fd_take(&fd);
}

static struct span address_bytes(const union address *address)
{
	return address->any.sa_family == AF_INET6 ? span_make(&address->v6.sin6_addr, 16)
						  : span_make(&address->v4.sin_addr, 4);
}

bool address_equal(const union address *a, const union address *b)
{
	return span_equal(address_bytes(a), address_bytes(b));
}

bool address_range_parse(struct span text, struct address_range *range)
{
	AUTO_ARENA struct arena scratch = { 0 };
	struct span length = text;
	const struct span base = span_cut(&length, '/');
	if (!address_parse(arena_copy(&scratch, base), &range->base.storage))
		return false;
	uint64_t bits = 8 * address_bytes(&range->base).len;
	if (base.len < text.len && !span_to_number(length, bits, &bits))
		return false;
	range->bits = (uint32_t)bits;
	return true;
}

bool address_range_has(const struct address_range *range, const union address *address)
{
	if (range->base.any.sa_family != address->any.sa_family)
		return false;
	const struct span a = address_bytes(&range->base);
	const struct span b = address_bytes(address);
	for (uint32_t bit = 0; bit < range->bits; bit++)
		if ((a.ptr[bit / 8] ^ b.ptr[bit / 8]) & (0x80 >> bit % 8))
			return false;
	return true;
}
