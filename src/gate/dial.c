#include "gate/dial.h"

#include "base/file.h"
#include "gate/company.h"
#include "gate/head.h"

#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	DIAL_MS = 30 * 1000,
	NEXT_ADDRESS_MS = 150,
};

struct attempt {
	struct dial *dial;
	union address address;
	int fd;
	struct event ready;
};

struct dial {
	struct gate *gate;
	LIST_ENTRY(dial) link;
	struct target target;
	enum dial_purpose purpose;
	struct company_proxy proxy; /* its port is 0 for a direct connection */
	struct question question;
	struct attempt attempts[ANSWER_MAX];
	size_t count;
	size_t started;
	size_t failed;
	struct event next;
	struct event deadline;
	struct buf head;
	struct dial_result result;
	dial_done *done;
	void (*done_for_broker)(void *context, int fd, const char *reason);
	void *context;
};

static void attempt_stop(struct attempt *attempt)
{
	watch_stop(&attempt->ready);
	fd_close(&attempt->fd);
}

static void stop_others(struct dial *dial, const struct attempt *kept)
{
	resolver_cancel(&dial->question);
	watch_stop(&dial->next);
	for (size_t i = 0; i < dial->started; i++)
		if (&dial->attempts[i] != kept)
			attempt_stop(&dial->attempts[i]);
}

void dial_free(struct dial *dial)
{
	if (!dial)
		return;
	stop_others(dial, NULL);
	watch_stop(&dial->deadline);
	buf_free(&dial->head);
	LIST_REMOVE(dial, link);
	free(dial);
}

static void on_over(int fd, short what, void *context)
{
	struct dial *const dial = context;
	(void)fd, (void)what;
	if (dial->done)
		dial->done(dial->context, &dial->result);
	else
		dial->done_for_broker(dial->context, dial->result.fd, dial->result.problem.reason);
	dial_free(dial);
}

/* The caller hears of it from the loop, since this may be reached before dial_start returns. */
static void give_up(struct dial *dial)
{
	stop_others(dial, NULL);
	watch_time(&dial->deadline, dial->gate->base, 0, on_over, dial);
}

static void dial_fail(struct dial *dial, const char *what, const char *why, const char *fix)
{
	struct host_decision *const problem = &dial->result.problem;
	decision_refuse(problem, fix, "%s%s: %s", what, dial->proxy.port ? " (through HTTPS_PROXY)" : "", why);
	gate_record(dial->gate, &dial->target,
		    (struct audit_event){ .kind = AUDIT_FAULT,
					  .quiet = dial->purpose == DIAL_INSIDE,
					  .reason = problem->reason,
					  .fix = problem->fix });
	give_up(dial);
}

static void on_deadline(int fd, short what, void *context)
{
	struct dial *const dial = context;
	(void)fd, (void)what;
	dial_fail(dial, dial->question.lookup ? "cannot resolve" : "cannot connect", "no answer in 30 s", "");
}

static void succeed(struct attempt *attempt)
{
	watch_stop(&attempt->ready);
	attempt->dial->result.fd = fd_take(&attempt->fd);
	on_over(-1, 0, attempt->dial);
}

static void on_proxy_reply(int fd, short what, void *context)
{
	struct attempt *const attempt = context;
	struct dial *const dial = attempt->dial;
	const enum head head = head_read(fd, &dial->head);
	(void)what;
	if (head == HEAD_PARTIAL)
		return;
	const uint32_t status = head == HEAD_WHOLE ? head_parse_status(buf_span(&dial->head)) : 0;
	if (status / 100 == 2) {
		succeed(attempt);
		return;
	}
	char why[64] = "the proxy's answer is not HTTP";
	if (status > 0)
		snprintf(why, sizeof(why), "the proxy answered %u", status);
	dial_fail(dial, "cannot connect", why,
		  status == 407 ? "check the user and password in HTTPS_PROXY"
				: "if this host needs no proxy, add it to NO_PROXY");
}

static void ask_proxy(struct attempt *attempt)
{
	struct dial *const dial = attempt->dial;
	AUTO_BUF struct buf request = { 0 };
	stop_others(dial, attempt);
	company_proxy_request(&dial->proxy, dial->target.name, dial->target.port, &request);
	if (!fd_write(attempt->fd, buf_span(&request)) ||
	    !watch_fd(&attempt->ready, dial->gate->base, attempt->fd, EV_READ, on_proxy_reply, attempt))
		dial_fail(dial, "cannot connect", strerror(errno), "");
}

static void try_next(int fd, short what, void *context);

static void attempt_fail(struct attempt *attempt, int code)
{
	struct dial *const dial = attempt->dial;
	attempt_stop(attempt);
	if (++dial->failed == dial->count)
		dial_fail(dial, "cannot connect", strerror(code), "");
	else if (dial->started < dial->count)
		watch_time(&dial->next, dial->gate->base, 0, try_next, dial);
}

static void on_connected(int fd, short what, void *context)
{
	struct attempt *const attempt = context;
	struct dial *const dial = attempt->dial;
	int code = 0;
	socklen_t size = sizeof(code);
	(void)what;
	if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &code, &size) < 0 || code != 0) {
		attempt_fail(attempt, code != 0 ? code : errno);
		return;
	}
	if (attempt != dial->attempts)
		resolver_prefer(&dial->gate->resolver, dial->proxy.port ? dial->proxy.name : dial->target.name,
				&attempt->address);
	if (dial->proxy.port)
		ask_proxy(attempt);
	else
		succeed(attempt);
}

/* A server on this machine has answered already, and the loop need not watch for it. */
static bool await_connection(struct attempt *attempt)
{
	struct event_base *const base = attempt->dial->gate->base;
	if (poll(&(struct pollfd){ .fd = attempt->fd, .events = POLLOUT }, 1, 0) <= 0)
		return watch_fd(&attempt->ready, base, attempt->fd, EV_WRITE, on_connected, attempt);
	event_assign(&attempt->ready, base, attempt->fd, 0, on_connected, attempt);
	event_active(&attempt->ready, EV_WRITE, 0);
	return true;
}

/* Earlier attempts go on; the first to connect wins (RFC 8305 section 5). */
static void try_next(int fd, short what, void *context)
{
	struct dial *const dial = context;
	struct gate *const gate = dial->gate;
	struct attempt *const attempt = &dial->attempts[dial->started++];
	const int family = attempt->address.any.sa_family;
	(void)fd, (void)what;
	attempt->fd = dial->purpose == DIAL_INSIDE ? gate->hooks.open_inside(gate->hooks.context, family)
						   : socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (attempt->fd < 0 || !socket_prepare_tcp(attempt->fd) ||
	    (connect(attempt->fd, &attempt->address.any, sizeof(attempt->address)) < 0 && errno != EINPROGRESS) ||
	    !await_connection(attempt))
		attempt_fail(attempt, errno);
	else if (dial->started < dial->count)
		watch_time(&dial->next, gate->base, NEXT_ADDRESS_MS, try_next, dial);
}

/* Whether the target may lead to this address; if not, the result says why. */
static bool may_reach(struct dial *dial, union address address)
{
	const struct target *const target = &dial->target;
	AUTO_BUF struct buf fix = { 0 };
	char text[HOST_TEXT_SIZE];
	address_set_port(&address, target->port);
	const bool denied = policy_denies_address(dial->gate->policy, &address.any);
	const char *const reason = denied ? "it leads to an address that a rule denies"
					  : policy_refuse_address(target->kind, &address.any);
	if (!reason)
		return true;
	if (denied)
		buf_printf(&fix, "remove that deny rule");
	else if (!policy_refuse_address(HOST_EXACT, &address.any))
		buf_printf(&fix, "--allow %s", host_port_format(target->name, target->port, text));
	else if (!policy_refuse_address(HOST_LOOPBACK, &address.any))
		buf_printf(&fix, "connect to localhost itself, with --allow localhost:%u", target->port);
	else
		buf_printf(&fix, "no rule can allow this address");
	address_format(&address.any, text);
	decision_refuse(&dial->result.problem, buf_text(&fix), "%s (%s)", reason, text);
	return false;
}

static void refuse(struct dial *dial)
{
	dial->result.refused = true;
	gate_record_refusal(dial->gate, &dial->target, &dial->result.problem);
	give_up(dial);
}

static void on_answer(void *context, const struct answer *answer)
{
	struct dial *const dial = context;
	for (size_t i = 0; i < answer->count; i++) {
		/* The proxy is the caller's own choice, and the sandbox's loopback is the sandbox's own. */
		if (!dial->proxy.port && dial->purpose != DIAL_INSIDE && !may_reach(dial, answer->addresses[i]))
			continue;
		struct attempt *const attempt = &dial->attempts[dial->count++];
		*attempt = (struct attempt){ .dial = dial, .address = answer->addresses[i], .fd = -1 };
		address_set_port(&attempt->address, dial->proxy.port ? dial->proxy.port : dial->target.port);
	}
	if (answer->count == 0)
		dial_fail(dial, "cannot resolve", gai_strerror(answer->error), "");
	else if (dial->count == 0)
		refuse(dial);
	else if (dial->purpose == DIAL_TUNNEL &&
		 !gate_record(dial->gate, &dial->target, (struct audit_event){ .kind = AUDIT_HOST }))
		dial_fail(dial, "cannot connect", "the audit log cannot be written", "make room for it");
	else
		try_next(-1, 0, dial);
}

static void find_addresses(struct dial *dial, const char *name, bool listed)
{
	struct answer answer = { .count = 1 };
	if (dial->target.kind == HOST_LOOPBACK) {
		answer.addresses[0].v4 = (struct sockaddr_in){ AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
		answer.addresses[answer.count++].v6 = (struct sockaddr_in6){ AF_INET6, .sin6_addr = in6addr_loopback };
	} else if (!address_parse(name, &answer.addresses[0].storage)) {
		dial->question = (struct question){ .answered = on_answer, .context = dial };
		resolver_ask(&dial->gate->resolver, name, listed, &dial->question);
		return;
	}
	on_answer(dial, &answer);
}

static void begin(struct dial *dial)
{
	const struct target *const target = &dial->target;
	const char *const url = target->kind == HOST_LOOPBACK
					? NULL
					: company_proxy_for(dial->gate->caller, target->name, target->port);
	union address literal;
	watch_time(&dial->deadline, dial->gate->base, DIAL_MS, on_deadline, dial);
	if (!url)
		find_addresses(dial, target->name, target->kind == HOST_EXACT);
	else if (address_parse(target->name, &literal.storage) && !may_reach(dial, literal))
		refuse(dial);
	else if (company_proxy_parse(url, &dial->proxy))
		find_addresses(dial, dial->proxy.name, true);
	else
		dial_fail(dial, "cannot connect", "HTTPS_PROXY is not the URL of an HTTP proxy",
			  "write it as http://[USER:PASSWORD@]HOST:PORT");
}

static struct dial *dial_new(struct gate *gate, enum dial_purpose purpose, void *context)
{
	struct dial *const dial = mem_alloc(sizeof(*dial));
	dial->gate = gate;
	dial->purpose = purpose;
	dial->context = context;
	dial->result.fd = -1;
	LIST_INSERT_HEAD(&gate->dials, dial, link);
	return dial;
}

struct dial *dial_start(struct gate *gate, const struct target *target, enum dial_purpose purpose, dial_done *done,
			void *context)
{
	struct dial *const dial = dial_new(gate, purpose, context);
	dial->target = *target;
	dial->done = done;
	begin(dial);
	return dial;
}

void gate_dial(struct gate *gate, const char *name, uint16_t port,
	       void (*done)(void *context, int fd, const char *reason), void *context)
{
	struct dial *const dial = dial_new(gate, DIAL_BROKER, context);
	dial->done_for_broker = done;
	dial->target.port = port;
	snprintf(dial->target.name, sizeof(dial->target.name), "%s", name);
	if (gate_judge(gate, &dial->target, &dial->result.problem))
		begin(dial);
	else
		give_up(dial);
}
