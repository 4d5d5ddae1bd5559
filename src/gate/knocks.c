/* The kernel refuses a connection to a port that has no listener. The gate overhears it, to log the port and the fix.
 */
#include "gate/connection.h"
#include "gate/cursor.h"

#include <errno.h>
#include <linux/filter.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>

enum {
	HEADERS_MAX = 60 + 20,
	FILTERED_PORTS_MAX = 32,
	KNOCKS_PER_WAKE = 64,
};

/* Keeps all but opening packets, and those to the first listeners, in the kernel. It saves time and decides nothing. */
static void attach_filter(struct gate *gate)
{
	const struct sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
	struct sock_filter code[5 + 2 * FILTERED_PORTS_MAX + 1] = {
		BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, 0),
		BPF_STMT(BPF_LD | BPF_B | BPF_IND, offsetof(struct tcphdr, th_flags)),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, TH_SYN, 1, 0),
		drop,
		BPF_STMT(BPF_LD | BPF_H | BPF_IND, offsetof(struct tcphdr, th_dport)),
	};
	uint16_t len = 5;
	for (const struct listener *each = LIST_FIRST(&gate->listeners); each; each = LIST_NEXT(each, link)) {
		if (each->serve != connection_serve_outbound || len + 3U > COUNT(code))
			continue;
		code[len++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, each->port, 0, 1);
		code[len++] = drop;
	}
	code[len++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, HEADERS_MAX);
	setsockopt(gate->knocks, SOL_SOCKET, SO_ATTACH_FILTER, &(struct sock_fprog){ len, code },
		   sizeof(struct sock_fprog));
	gate->knocks_filtered = true;
}

static void hear(struct gate *gate, struct span packet)
{
	struct cursor cursor = { .rest = packet };
	struct target target = { 0 };
	struct host_decision decision;
	const size_t header_len = 4 * (cursor_number(&cursor, 1) & 0xf);
	cursor_take(&cursor, offsetof(struct iphdr, daddr) - 1);
	const uint32_t address = htonl((uint32_t)cursor_number(&cursor, 4));
	cursor_take(&cursor, header_len - sizeof(struct iphdr));
	cursor_take(&cursor, 2); /* source port */
	target.port = (uint16_t)cursor_number(&cursor, 2);
	cursor_take(&cursor, 9); /* sequence numbers and length */
	if ((cursor_number(&cursor, 1) & (TH_SYN | TH_ACK)) != TH_SYN || target.port == PORT_DNS || target.port == 0 ||
	    gate_is_listening(gate, target.port, connection_serve_outbound))
		return;
	names_identify(&gate->names, (union address){ .v4 = { AF_INET, .sin_addr = { address } } }, target.name);
	policy_decide_host(gate->policy, target.name, target.port, &decision);
	if (decision.verdict != VERDICT_ALLOWED)
		gate_record_refusal(gate, &target, &decision);
}

/* The filter is compiled on first use, which most short commands never reach. */
static void on_packet(int fd, short what, void *context)
{
	struct gate *const gate = context;
	char packet[HEADERS_MAX];
	ssize_t got = 0;
	(void)what;
	if (!gate->knocks_filtered)
		attach_filter(gate);
	for (uint32_t i = 0; i < KNOCKS_PER_WAKE && (got = recv(fd, packet, sizeof(packet), 0)) >= 0; i++)
		hear(gate, span_make(packet, (size_t)got));
}

bool gate_serve_knocks(struct gate *gate, int raw, struct error *err)
{
	gate->knocks = raw;
	return watch_fd(&gate->knocks_readable, gate->base, raw, EV_READ, on_packet, gate) ||
	       fail_errno(err, NULL, "cannot watch the sandbox's closed ports");
}
