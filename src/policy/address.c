#include "policy/address.h"

#include <arpa/inet.h>

enum reach {
	REACH_NEVER,
	REACH_LOOPBACK,
	REACH_PRIVATE,
	REACH_PUBLIC,
};

struct range {
	uint8_t prefix[16];
	uint8_t bits;
	enum reach reach;
	const char *refusal;
};

#define UNSPECIFIED REACH_NEVER, "it leads to an unspecified or reserved address"
#define LINK_LOCAL REACH_NEVER, "it leads to a link-local address"
#define MULTICAST REACH_NEVER, "it leads to a multicast or broadcast address"
#define METADATA REACH_NEVER, "it leads to a cloud's metadata address"
#define LOOPBACK REACH_LOOPBACK, "it leads to a loopback address, which only a localhost:PORT rule allows"
#define PRIVATE REACH_PRIVATE, "it leads to a private address, which only a rule with the exact name allows"

/* In both tables the first match decides, and the last row matches all. */
static const struct range ranges4[] = {
	{ { 0 }, 8, UNSPECIFIED },
	{ { 127 }, 8, LOOPBACK },
	{ { 169, 254 }, 16, LINK_LOCAL },
	{ { 224 }, 4, MULTICAST },
	{ { 255, 255, 255, 255 }, 32, MULTICAST },
	{ { 100, 100, 100, 200 }, 32, METADATA },
	{ { 168, 63, 129, 16 }, 32, METADATA },
	{ { 10 }, 8, PRIVATE },
	{ { 100, 64 }, 10, PRIVATE },
	{ { 172, 16 }, 12, PRIVATE },
	{ { 192, 0, 0 }, 24, PRIVATE },
	{ { 192, 168 }, 16, PRIVATE },
	{ { 240 }, 4, PRIVATE },
	{ { 0 }, 0, REACH_PUBLIC, NULL },
};

static const struct range ranges6[] = {
	{ { [15] = 1 }, 128, LOOPBACK },
	{ { 0 }, 64, UNSPECIFIED },
	{ { 0xfe, 0x80 }, 10, LINK_LOCAL },
	{ { 0xff }, 8, MULTICAST },
	{ { 0xfd, 0x00, 0x0e, 0xc2 }, 32, METADATA },
	{ { 0xfd, 0x20, 0x00, 0xce }, 32, METADATA },
	{ { 0x20 }, 3, REACH_PUBLIC, NULL },
	{ { 0 }, 0, PRIVATE },
};

static const struct range *find_range(const struct range *range, const uint8_t *bytes)
{
	for (;; range++) {
		const size_t whole = range->bits / 8U;
		const unsigned rest = range->bits % 8U;
		if (memcmp(bytes, range->prefix, whole) == 0 &&
		    (rest == 0 || (bytes[whole] ^ range->prefix[whole]) >> (8 - rest) == 0))
			return range;
	}
}

/* The IPv4 address that an IPv6 one stands for (mapped, NAT64 or 6to4), or NULL. */
static const uint8_t *embedded_ipv4(const struct in6_addr *address)
{
	static const uint8_t nat64[12] = { 0, 0x64, 0xff, 0x9b };
	const uint8_t *const bytes = address->s6_addr;
	if (IN6_IS_ADDR_V4MAPPED(address) || memcmp(bytes, nat64, sizeof(nat64)) == 0)
		return bytes + 12;
	return bytes[0] == 0x20 && bytes[1] == 0x02 ? bytes + 2 : NULL;
}

const char *policy_refuse_address(enum host_kind kind, const struct sockaddr *address)
{
	const struct range *range = NULL;
	if (address->sa_family == AF_INET) {
		range = find_range(ranges4, (const uint8_t *)&((const struct sockaddr_in *)address)->sin_addr);
	} else if (address->sa_family == AF_INET6) {
		const struct in6_addr *const six = &((const struct sockaddr_in6 *)address)->sin6_addr;
		const uint8_t *const four = embedded_ipv4(six);
		range = four ? find_range(ranges4, four) : find_range(ranges6, six->s6_addr);
	} else {
		return "it leads to no IP address";
	}
	if (kind == HOST_LOOPBACK)
		return range->reach == REACH_LOOPBACK ? NULL : "localhost leads to an address that is not loopback";
	if (range->reach == REACH_PRIVATE && (kind == HOST_EXACT || kind == HOST_ADDRESS))
		return NULL;
	return range->refusal;
}

bool policy_denies_address(const struct policy *policy, const struct sockaddr *address)
{
	char name[HOST_NAME_SIZE];
	if (policy->deny.count == 0 || (address->sa_family != AF_INET && address->sa_family != AF_INET6))
		return false;
	address_format(address, name);
	/* The port has the same place in both families. */
	return host_rules_find(&policy->deny, name, ntohs(((const struct sockaddr_in *)address)->sin_port)) != NULL;
}

bool address_parse(const char *name, struct sockaddr_storage *address)
{
	*address = (struct sockaddr_storage){ .ss_family = strchr(name, ':') ? AF_INET6 : AF_INET };
	if (address->ss_family == AF_INET)
		return inet_pton(AF_INET, name, &((struct sockaddr_in *)address)->sin_addr) == 1;
	return inet_pton(AF_INET6, name, &((struct sockaddr_in6 *)address)->sin6_addr) == 1;
}

void address_format(const struct sockaddr *address, char name[HOST_NAME_SIZE])
{
	if (address->sa_family == AF_INET) {
		inet_ntop(AF_INET, &((const struct sockaddr_in *)address)->sin_addr, name, HOST_NAME_SIZE);
		return;
	}
	const struct in6_addr *const six = &((const struct sockaddr_in6 *)address)->sin6_addr;
	if (IN6_IS_ADDR_V4MAPPED(six))
		inet_ntop(AF_INET, six->s6_addr + 12, name, HOST_NAME_SIZE);
	else
		inet_ntop(AF_INET6, six, name, HOST_NAME_SIZE);
}
