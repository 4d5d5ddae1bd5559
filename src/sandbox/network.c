#include "sandbox/network.h"

#include "base/file.h"
#include "sandbox/netlink.h"
#include "sandbox/protocol.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/sockios.h>
#include <linux/veth.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
	LOOPBACK_INDEX = 1,
	OUTER_INDEX = 2,
	INNER_INDEX = 3,
	LINK_MTU = 65535,
	DNS_PORT = 53,
};

/* The two ends of the link. */
struct link_addresses {
	uint8_t family;
	uint8_t size;
	uint8_t outer[16];
	uint8_t inner[16];
};

static const struct link_addresses link_v4 = { AF_INET, 4, { 198, 19, 255, 1 }, { 198, 19, 255, 2 } };
static const struct link_addresses link_v6 = { AF_INET6, 16, { 0xfd, 0xab, [15] = 1 }, { 0xfd, 0xab, [15] = 2 } };

static void describe_end(struct netlink *batch)
{
	/* With one hardware address on both ends, no packet waits for ARP. */
	static const uint8_t hardware[] = { 2, 0, 0, 0, 0, 1 };
	netlink_put(batch, IFLA_IFNAME, SPAN("eth0\0"));
	netlink_put(batch, IFLA_ADDRESS, span_make(hardware, sizeof(hardware)));
	netlink_put_number(batch, IFLA_MTU, LINK_MTU);
	netlink_put_number(batch, IFLA_NUM_TX_QUEUES, 1);
	netlink_put_number(batch, IFLA_NUM_RX_QUEUES, 1);
}

static void add_link(struct netlink *batch, int inner)
{
	const struct ifinfomsg outer_end = { .ifi_index = OUTER_INDEX };
	const struct ifinfomsg inner_end = { .ifi_index = INNER_INDEX };
	netlink_begin(batch, RTM_NEWLINK, NLM_F_CREATE, span_make(&outer_end, sizeof(outer_end)));
	describe_end(batch);
	const size_t info = netlink_put(batch, IFLA_LINKINFO, SPAN(""));
	netlink_put(batch, IFLA_INFO_KIND, SPAN("veth"));
	const size_t data = netlink_put(batch, IFLA_INFO_DATA, SPAN(""));
	const size_t peer = netlink_put(batch, VETH_INFO_PEER, span_make(&inner_end, sizeof(inner_end)));
	describe_end(batch);
	netlink_put_number(batch, IFLA_NET_NS_FD, (uint32_t)inner);
	netlink_enclose(batch, peer);
	netlink_enclose(batch, data);
	netlink_enclose(batch, info);
}

static void set_up(struct netlink *batch, int index)
{
	const uint32_t flags = IFF_UP | (index == LOOPBACK_INDEX ? 0 : IFF_NOARP);
	const struct ifinfomsg link = { .ifi_index = index, .ifi_flags = flags, .ifi_change = flags };
	netlink_begin(batch, RTM_SETLINK, 0, span_make(&link, sizeof(link)));
}

static void add_address(struct netlink *batch, const struct link_addresses *link, uint32_t index)
{
	const struct ifaddrmsg address = { .ifa_family = link->family,
					   .ifa_prefixlen = (uint8_t)(8 * link->size - 2),
					   .ifa_flags = IFA_F_NODAD,
					   .ifa_index = index };
	netlink_begin(batch, RTM_NEWADDR, NLM_F_CREATE, span_make(&address, sizeof(address)));
	netlink_put(batch, IFA_LOCAL, span_make(index == INNER_INDEX ? link->inner : link->outer, link->size));
}

static void add_route(struct netlink *batch, struct rtmsg route, uint32_t index)
{
	route.rtm_protocol = RTPROT_BOOT;
	netlink_begin(batch, RTM_NEWROUTE, NLM_F_CREATE, span_make(&route, sizeof(route)));
	netlink_put_number(batch, RTA_OIF, index);
	/* The link cannot be congested, and the host's choice may be BBR, which would set a timer for each packet. */
	const size_t metrics = netlink_put(batch, RTA_METRICS, SPAN(""));
	netlink_put(batch, RTAX_CC_ALGO, SPAN("reno\0"));
	netlink_enclose(batch, metrics);
}

/* Only IPv6 needs the loopback and an address here. Either takes time to set up, and again to take down. */
static void route_outside(struct netlink *batch, const struct link_addresses *link)
{
	const bool plain = link->family == AF_INET;
	const struct rtmsg all = { .rtm_family = link->family,
				   .rtm_table = RT_TABLE_LOCAL,
				   .rtm_scope = RT_SCOPE_HOST,
				   .rtm_type = RTN_LOCAL };
	const struct rtmsg back = { .rtm_family = link->family,
				    .rtm_dst_len = (uint8_t)(8 * link->size),
				    .rtm_table = RT_TABLE_LOCAL,
				    .rtm_scope = RT_SCOPE_LINK,
				    .rtm_type = RTN_UNICAST };
	if (!plain) {
		set_up(batch, LOOPBACK_INDEX);
		add_address(batch, link, OUTER_INDEX);
	}
	add_route(batch, back, OUTER_INDEX);
	netlink_put(batch, RTA_DST, span_make(link->inner, link->size));
	add_route(batch, all, plain ? OUTER_INDEX : LOOPBACK_INDEX);
}

static void route_inside(struct netlink *batch, const struct link_addresses *link)
{
	const struct rtmsg all = { .rtm_family = link->family, .rtm_table = RT_TABLE_MAIN, .rtm_type = RTN_UNICAST };
	add_address(batch, link, INNER_INDEX);
	add_route(batch, all, INNER_INDEX);
	netlink_put(batch, RTA_GATEWAY, span_make(link->outer, link->size));
}

static bool link_up(bool ipv6, int outer_control, int inner_control, int inner, struct error *err)
{
	struct netlink batch = { 0 };
	add_link(&batch, inner);
	if (!netlink_send(&batch, outer_control))
		return fail_errno(err, "load the kernel's module with `sudo modprobe veth`", "cannot make a veth link");
	set_up(&batch, OUTER_INDEX);
	route_outside(&batch, &link_v4);
	if (ipv6)
		route_outside(&batch, &link_v6);
	if (!netlink_send(&batch, outer_control))
		return fail_errno(err, NULL, "cannot route the sandbox's traffic");
	set_up(&batch, LOOPBACK_INDEX);
	set_up(&batch, INNER_INDEX);
	route_inside(&batch, &link_v4);
	if (ipv6)
		route_inside(&batch, &link_v6);
	if (!netlink_send(&batch, inner_control))
		return fail_errno(err, NULL, "cannot set up the sandbox's network");
	/* The outer end drops packets until the kernel has noticed its carrier. Asking about it makes it notice. */
	const struct ifinfomsg outer_end = { .ifi_index = OUTER_INDEX };
	netlink_begin(&batch, RTM_GETLINK, 0, span_make(&outer_end, sizeof(outer_end)));
	return netlink_send(&batch, outer_control) || fail_errno(err, NULL, "cannot set up the sandbox's network");
}

static int open_bound(int type, const void *address, socklen_t size)
{
	const int on = 1;
	const int off = 0;
	const int family = ((const struct sockaddr *)address)->sa_family;
	/* The resolver has its port on one address, and an allowed host may need it on all the others. */
	const bool shared = ((const struct sockaddr_in *)address)->sin_port == htons(DNS_PORT);
	AUTO_FD int fd = socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0 || (shared && setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &on, sizeof(on)) < 0) ||
	    (family == AF_INET6 && setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off)) < 0) ||
	    bind(fd, address, size) < 0)
		return -1;
	/* Accepted sockets inherit TCP_NODELAY. */
	if (type == SOCK_STREAM &&
	    (setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) < 0 || listen(fd, SOMAXCONN) < 0))
		return -1;
	return fd_take(&fd);
}

int network_listen(bool loopback, int family, uint16_t port)
{
	const struct sockaddr_in v4 = { .sin_family = AF_INET,
					.sin_port = htons(port),
					.sin_addr = { htonl(loopback ? INADDR_LOOPBACK : INADDR_ANY) } };
	const struct sockaddr_in6 v6 = { .sin6_family = AF_INET6,
					 .sin6_port = htons(port),
					 .sin6_addr = loopback ? in6addr_loopback : in6addr_any };
	return family == AF_INET6 ? open_bound(SOCK_STREAM, &v6, sizeof(v6)) : open_bound(SOCK_STREAM, &v4, sizeof(v4));
}

static bool pass_listeners(const struct sandbox_spec *spec, int channel, struct error *err)
{
	for (size_t done = 0; done < spec->port_count;) {
		int fds[WIRE_FDS_MAX];
		size_t count = 0;
		for (; count < COUNT(fds) && done < spec->port_count; count++, done++) {
			fds[count] = network_listen(false, spec->ipv6 ? AF_INET6 : AF_INET, spec->ports[done]);
			if (fds[count] < 0)
				return fail_errno(err, NULL, "cannot listen on port %u", spec->ports[done]);
		}
		if (!protocol_pass(channel, INIT_LISTENERS, fds, count, err))
			return false;
		while (count > 0)
			fd_close(&fds[--count]);
	}
	return true;
}

/* Moves the calling thread into a new namespace. */
static bool enter_new(bool ipv6, int settings, int *control, int *namespace, struct error *err)
{
	if (unshare(CLONE_NEWNET) < 0)
		return fail_errno(err, "raise user.max_net_namespaces", "cannot make a network namespace");
	*control = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	*namespace = *control < 0 ? -1 : ioctl(*control, SIOCGSKNS);
	/* IPv6 on the link would cost time and timers; the loopback keeps it. A kernel without IPv6 has no such file.
	 */
	if (*namespace < 0 ||
	    (!ipv6 && !file_write_setting(settings, "net/ipv6/conf/default/disable_ipv6", "1") && errno != ENOENT))
		return fail_errno(err, NULL, "cannot set up a network namespace");
	return true;
}

bool network_build(const struct sandbox_spec *spec, int settings, int channel, struct error *err)
{
	AUTO_FD int inner = -1;
	AUTO_FD int inner_control = -1;
	AUTO_FD int outer_control = -1;
	AUTO_FD int outer = -1;
	if (!enter_new(spec->ipv6, settings, &inner_control, &inner, err))
		return false;
	if (!file_write_setting(settings, "net/ipv4/ip_unprivileged_port_start", "0"))
		return fail_errno(err, NULL, "cannot open low ports to the sandbox");
	if (!enter_new(spec->ipv6, settings, &outer_control, &outer, err) ||
	    !link_up(spec->ipv6, outer_control, inner_control, inner, err))
		return false;
	struct sockaddr_in resolver = { .sin_family = AF_INET, .sin_port = htons(DNS_PORT) };
	memcpy(&resolver.sin_addr, link_v4.outer, link_v4.size);
	AUTO_FD int udp = open_bound(SOCK_DGRAM, &resolver, sizeof(resolver));
	AUTO_FD int tcp = udp < 0 ? -1 : open_bound(SOCK_STREAM, &resolver, sizeof(resolver));
	if (tcp < 0)
		return fail_errno(err, NULL, "cannot listen for the sandbox's DNS");
	AUTO_FD int knocks = socket(AF_INET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, IPPROTO_TCP);
	if (knocks < 0)
		return fail_errno(err, NULL, "cannot watch the sandbox's connections");
	return protocol_pass(channel, INIT_NETWORK, (const int[]){ inner, outer, udp, tcp, knocks }, 5, err) &&
	       pass_listeners(spec, channel, err) &&
	       (setns(inner, CLONE_NEWNET) == 0 || fail_errno(err, NULL, "cannot enter the sandbox's network"));
}
