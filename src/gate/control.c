#include "gate/control.h"

#include "base/file.h"
#include "gate/connection.h"

#include <errno.h>

enum {
	ANSWER_S = 10,
};

/* What cannot work in this run is refused before it becomes a rule. */
static bool check_host(const struct gate *gate, const char *name, struct error *err)
{
	union address literal;
	char owner[HOST_NAME_SIZE];
	if (host_kind_of(name) != HOST_ADDRESS || !address_parse(name, &literal.storage))
		return true;
	if (literal.any.sa_family == AF_INET6 && !gate->has_ipv6)
		return fail(err, "allow the host's name, or start the run with this address",
			    "this run has no route for IPv6 addresses");
	names_identify(&gate->names, literal, owner);
	return strcmp(owner, name) == 0 ||
	       fail(err, "start the run with this address", "in this run %s stands for %s", name, owner);
}

/* Parses the entry aside, and fails unless one of its rules would have an effect. */
static bool check_entry(const struct gate *gate, const char *entry, struct error *err)
{
	AUTO_ARENA struct arena scratch = { 0 };
	struct policy trial;
	struct host_decision decision;
	char text[HOST_TEXT_SIZE];
	policy_init(&trial, &scratch);
	if (!policy_allow(&trial, entry, (struct origin){ 0 }, err))
		return false;
	if (trial.allow.count == 0)
		return fail(err, "name the host itself", "this bundle adds no host to the run");
	const struct host_rule *const rules = trial.allow.items;
	for (size_t i = 0; i < trial.allow.count; i++)
		if (policy_rule_holds(gate->policy, &rules[i]))
			return check_host(gate, rules[i].name, err);
	policy_decide_host(gate->policy, host_rule_sample(rules, text), rules->port, &decision);
	return fail(err, decision.fix, "%s", decision.reason);
}

static bool allow(struct gate *gate, const char *entry, struct error *err)
{
	if (gate->policy->offline)
		return fail(err, "start it without --offline", "this run is offline");
	if (!check_entry(gate, entry, err))
		return false;
	if (!audit_record(gate->audit, &(struct audit_event){ .kind = AUDIT_ALLOW, .subject = entry }))
		return fail(err, "make room on its disk", "the audit log cannot be written");
	return policy_allow(gate->policy, arena_copy(gate->policy->arena, span_of(entry)),
			    (struct origin){ "ambit allow", 0 }, err) &&
	       gate_follow_policy(gate, err);
}

void control_answer(struct gate *gate, struct wire *request, struct buf *reply)
{
	struct error err;
	const char *const entry = wire_get_text(request);
	const bool done =
		request->type == CONTROL_ALLOW && wire_done(request)
			? allow(gate, entry, &err)
			: fail(&err, "use the ambit that started the run", "the run does not understand the request");
	wire_begin(reply, done ? CONTROL_DONE : CONTROL_FAILED);
	wire_put(reply, span_of(done ? NULL : err.message));
	wire_put(reply, span_of(done ? NULL : err.hint));
}

static bool read_request(struct connection *connection, bool closed)
{
	AUTO_WIRE struct wire request = { 0 };
	AUTO_BUF struct buf reply = { 0 };
	(void)closed;
	if (wire_receive(connection->client, &request)) {
		control_answer(connection->gate, &request, &reply);
		const bool sent = wire_send(connection->client, &reply, NULL, 0);
		(void)sent;
	} else if (errno == EAGAIN) {
		return true;
	}
	connection_free(connection);
	return false;
}

static void serve_control(struct listener *listener, int client)
{
	connection_wait(connection_new(listener->gate, client), EV_READ, read_request);
}

bool control_open(struct gate *gate, struct error *err)
{
	const struct sockaddr_un address = address_unix(audit_control_path(gate->audit));
	const int fd = address_listen((const struct sockaddr *)&address, sizeof(address), SOCK_SEQPACKET);
	gate->control_path = audit_control_path(gate->audit);
	if (fd < 0)
		return fail_errno(err, "set XDG_STATE_HOME to a local folder", "cannot make a control socket in %s",
				  gate->caller->state);
	return gate_listen(gate, fd, 0, serve_control, err);
}

int control_connect(const char *path)
{
	const struct sockaddr_un address = address_unix(path);
	const struct timeval patience = { .tv_sec = ANSWER_S };
	AUTO_FD int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0 ||
	    connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
		return -1;
	return fd_take(&fd);
}

bool control_allow(int channel, const char *entry, struct error *err)
{
	AUTO_BUF struct buf request = { 0 };
	AUTO_WIRE struct wire reply = { 0 };
	wire_begin(&request, CONTROL_ALLOW);
	wire_put(&request, span_of(entry));
	if (!wire_send(channel, &request, NULL, 0) || !wire_receive(channel, &reply))
		return fail_errno(err, "if it is stopped, continue it", "the run does not answer");
	const char *const message = wire_get_text(&reply);
	const char *const hint = wire_get_text(&reply);
	return (reply.type == CONTROL_DONE && wire_done(&reply)) || fail(err, hint, "%s", message);
}
