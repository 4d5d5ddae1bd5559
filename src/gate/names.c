/* The sandbox's resolver. It gives each name a stand-in address, and asks nobody. */
#include "base/file.h"
#include "gate/connection.h"
#include "gate/cursor.h"
#include "gate/dns.h"

#include <errno.h>

#define BLOCK 0xc6120000U /* 198.18.0.0/16 */

enum {
	/* Each class of name stops short of the next one's room, so a flood of one starves no other. */
	REFUSED_MAX = 4096,
	WILDCARD_END = 48 * 1024,
	BLOCK_END = 64 * 1024 - 1,
	QUERIES_PER_WAKE = 16,
};

bool names_identify(const struct names *names, union address address, char name[HOST_NAME_SIZE])
{
	address_unmap(&address);
	const uint32_t number = ntohl(address.v4.sin_addr.s_addr) - BLOCK;
	const bool within = address.any.sa_family == AF_INET && number <= BLOCK_END;
	const char *const owner = within && number < names->by_number.count ? names->by_number.items[number] : NULL;
	if (owner)
		memcpy(name, owner, strlen(owner) + 1);
	else
		address_format(&address.any, name);
	return owner || !within;
}

/* Some programs reject addresses that end in 0 or 255; and an address that a rule names must keep its meaning. */
static bool is_usable(const struct gate *gate, size_t number)
{
	const union address address = { .v4 = { AF_INET, .sin_addr = { htonl(BLOCK + (uint32_t)number) } } };
	char text[HOST_NAME_SIZE];
	address_format(&address.any, text);
	const struct host_rule *const rule = policy_find_port(gate->policy, text);
	return number % 256 != 0 && number % 256 != 255 && !(rule && rule->kind == HOST_ADDRESS);
}

/* NULL when this class of name has had its share. */
static const struct in_addr *give_stand_in(struct gate *gate, const char *name, const struct host_decision *decision)
{
	struct names *const names = &gate->names;
	const bool refused = decision->verdict != VERDICT_ALLOWED;
	const size_t end = !refused && decision->rule->kind == HOST_EXACT ? BLOCK_END : WILDCARD_END;
	while (names->by_number.count < end && !is_usable(gate, names->by_number.count))
		*LIST_PUSH(&gate->arena, &names->by_number) = NULL;
	if (names->by_number.count >= end || (refused && names->refused == REFUSED_MAX)) {
		audit_record(gate->audit, &(struct audit_event){ .kind = AUDIT_FAULT,
								 .subject = "DNS",
								 .reason = "too many different names were looked up",
								 .fix = "names that a rule gives exactly still work" });
		return NULL;
	}
	struct in_addr *const address = arena_alloc(&gate->arena, sizeof(*address));
	const char *const kept = arena_copy(&gate->arena, span_of(name));
	address->s_addr = htonl(BLOCK + (uint32_t)names->by_number.count);
	names->refused += refused;
	*LIST_PUSH(&gate->arena, &names->by_number) = kept;
	table_put(&gate->arena, &names->by_name, span_of(kept), address);
	return address;
}

/* A refused name gets an address too: its client then connects, and can be told why and what to do. */
static struct span answer_name(struct gate *gate, struct dns_query *query)
{
	struct host_decision decision;
	policy_decide_name(gate->policy, query->name, &decision);
	if (decision.verdict != VERDICT_ALLOWED)
		audit_record(gate->audit, &(struct audit_event){ .kind = AUDIT_HOST,
								 .refused = true,
								 .quiet = decision.quiet || (query->type != DNS_A &&
											     query->type != DNS_AAAA),
								 .subject = query->name,
								 .detail = AUDIT_LOOKUP,
								 .reason = decision.reason,
								 .fix = decision.fix });
	if (query->type != DNS_A)
		return SPAN("");
	const struct in_addr *address = table_get(&gate->names.by_name, span_of(query->name));
	if (!address)
		address = give_stand_in(gate, query->name, &decision);
	query->code = address ? DNS_OK : DNS_NO_SUCH_NAME;
	return address ? span_make(address, sizeof(*address)) : SPAN("");
}

static struct span answer(struct gate *gate, struct dns_query *query)
{
	const struct span name = span_of(query->name);
	union address literal;
	if (query->code != DNS_OK)
		return SPAN("");
	if (span_is(name, "localhost") || span_ends(name, SPAN(".localhost")))
		return query->type == DNS_A      ? SPAN("\x7f\0\0\x01")
		       : query->type == DNS_AAAA ? span_make(&in6addr_loopback, sizeof(in6addr_loopback))
						 : SPAN("");
	if (!span_ends(name, SPAN(".in-addr.arpa")) && !span_ends(name, SPAN(".ip6.arpa")) &&
	    !address_parse(query->name, &literal.storage))
		return answer_name(gate, query);
	query->code = DNS_NO_SUCH_NAME;
	return SPAN("");
}

/* The reply's length, or 0 for none. */
static size_t respond(struct gate *gate, struct span message, uint8_t reply[DNS_REPLY_MAX])
{
	struct dns_query query;
	if (!dns_parse(message, &query))
		return 0;
	const struct span address = answer(gate, &query);
	return dns_reply(&query, address, reply);
}

static void on_datagram(int fd, short what, void *context)
{
	(void)what;
	for (uint32_t i = 0; i < QUERIES_PER_WAKE; i++) {
		char message[DNS_QUERY_MAX];
		uint8_t reply[DNS_REPLY_MAX];
		union address peer;
		socklen_t size = sizeof(peer);
		const ssize_t got = recvfrom(fd, message, sizeof(message), 0, &peer.any, &size);
		if (got < 0)
			return;
		const size_t len = respond(context, span_make(message, (size_t)got), reply);
		if (len > 0)
			sendto(fd, reply, len, 0, &peer.any, size);
	}
}

/* Answers the whole messages in the input. False if the client sends nonsense, or does not read. */
static bool respond_to_stream(struct connection *connection)
{
	struct buf *const input = &connection->input;
	for (;;) {
		uint8_t reply[2 + DNS_REPLY_MAX];
		struct cursor cursor = { .rest = buf_span(input) };
		const struct span message = cursor_vector(&cursor, 2);
		if (cursor.broken)
			return input->len < 2 + DNS_QUERY_MAX;
		const size_t len = respond(connection->gate, message, reply + 2);
		reply[0] = (uint8_t)(len >> 8);
		reply[1] = (uint8_t)len;
		if (len == 0 || !fd_write(connection->client, span_make(reply, 2 + len)))
			return false;
		memmove(input->ptr, cursor.rest.ptr, cursor.rest.len);
		buf_resize(input, cursor.rest.len);
	}
}

static bool read_stream(struct connection *connection, bool closed)
{
	char bytes[DNS_QUERY_MAX];
	const ssize_t got = recv(connection->client, bytes, sizeof(bytes), 0);
	if (got < 0 && errno == EAGAIN)
		return true;
	buf_add(&connection->input, span_make(bytes, got > 0 ? (size_t)got : 0));
	if (!closed && got > 0 && respond_to_stream(connection))
		return true;
	connection_free(connection);
	return false;
}

static void serve_stream(struct listener *listener, int client)
{
	connection_wait(connection_new(listener->gate, client), EV_READ, read_stream);
}

bool gate_serve_dns(struct gate *gate, int udp, int tcp_listener, struct error *err)
{
	gate->dns = udp;
	return gate_listen(gate, tcp_listener, PORT_DNS, serve_stream, err) &&
	       (watch_fd(&gate->dns_readable, gate->base, udp, EV_READ, on_datagram, gate) ||
		fail_errno(err, NULL, "cannot serve DNS"));
}
