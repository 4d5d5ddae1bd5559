#include "cli/broker_link.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/spawn.h"
#include "base/wire.h"
#include "broker/protocol.h"
#include "cli/broker_trust.h"
#include "vault/vault.h"

#include <errno.h>
#include <event2/event.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

enum {
	STARTS_MAX = 5,
	FAREWELL_MS = 2000,
	REFRESHES_MAX = 10, /* for one secret, in each window */
	REFRESH_WINDOW_MS = 5 * 60 * 1000,
};

/* A message that the channel has no room for yet. */
struct letter {
	STAILQ_ENTRY(letter) next;
	struct buf message;
	int fd;
};

struct dial {
	TAILQ_ENTRY(dial) next;
	struct broker_link *link;
	uint64_t id;
	uint32_t start; /* which broker asked */
};

/* One for each credential. */
struct rotation {
	struct broker_link *link;
	struct vault_refresh refresh;
	struct event *ended; /* NULL unless its command is running */
	uint64_t window_ms;
	uint32_t refreshes;
};

struct broker_link {
	struct event_base *base;
	const struct caller *caller;
	const struct policy *policy;
	struct credentials *credentials;
	struct gate *gate;
	struct audit *audit;

	int channel; /* -1 unless a broker is running */
	pid_t pid;
	uint32_t starts;
	struct event *readable;
	struct event *writable;
	STAILQ_HEAD(, letter) letters;
	size_t letter_count;
	TAILQ_HEAD(, dial) dials;
	size_t dial_count;
	struct rotation rotations[];
};

struct broker_link *broker_link_new(struct event_base *base, const struct caller *caller, const struct policy *policy,
				    struct credentials *credentials, struct gate *gate, struct audit *audit)
{
	struct broker_link *const link =
		mem_alloc(sizeof(*link) + credentials->granted.count * sizeof(struct rotation));
	*link = (struct broker_link){ base, caller, policy, credentials, gate, audit, .channel = -1 };
	STAILQ_INIT(&link->letters);
	TAILQ_INIT(&link->dials);
	return link;
}

bool broker_link_is_brokered(const struct broker_link *link, const char *name, uint16_t port)
{
	for (size_t i = 0; i < link->credentials->granted.count; i++) {
		const struct grant *const grant = &link->credentials->granted.items[i].grant;
		if (grant->port == port && span_is(span_of(grant->host), name))
			return true;
	}
	return false;
}

static void record_fault(struct broker_link *link, const char *subject, const char *reason)
{
	audit_record(link->audit, &(struct audit_event){ .kind = AUDIT_FAULT, .subject = subject, .reason = reason });
}

static void drop_letter(struct broker_link *link)
{
	struct letter *const letter = STAILQ_FIRST(&link->letters);
	STAILQ_REMOVE_HEAD(&link->letters, next);
	link->letter_count--;
	buf_free(&letter->message);
	fd_close(&letter->fd);
	free(letter);
}

static void send_letters(evutil_socket_t channel, short what, void *context)
{
	struct broker_link *const link = context;
	(void)what;
	while (link->letter_count > 0) {
		const struct letter *const letter = STAILQ_FIRST(&link->letters);
		const bool sent = wire_send(channel, &letter->message, &letter->fd, letter->fd >= 0);
		if (!sent && errno == EAGAIN) {
			event_add(link->writable, NULL);
			return;
		}
		/* A broker that has missed a message must not go on. The reader sees the end, and reports it. */
		if (!sent)
			shutdown(channel, SHUT_RDWR);
		drop_letter(link);
	}
}

/* Takes *message and `fd`. */
static void post(struct broker_link *link, struct buf *message, int fd)
{
	struct letter *const letter = mem_alloc(sizeof(*letter));
	*letter = (struct letter){ .message = *message, .fd = fd };
	*message = (struct buf){ 0 };
	STAILQ_INSERT_TAIL(&link->letters, letter, next);
	if (++link->letter_count == 1)
		send_letters(link->channel, 0, link);
}

static void reply(struct broker_link *link, uint64_t id, const char *problem, int fd)
{
	struct buf message = { 0 };
	wire_begin(&message, BROKER_REPLY);
	wire_put_number(&message, id);
	wire_put(&message, span_of(problem));
	post(link, &message, fd);
}

static void dialled(void *context, int fd, const char *reason)
{
	AUTO_FREE struct dial *dial = context;
	TAILQ_REMOVE(&dial->link->dials, dial, next);
	dial->link->dial_count--;
	if (dial->link->channel >= 0 && dial->start == dial->link->starts)
		reply(dial->link, dial->id, fd < 0 ? reason : NULL, fd);
	else
		fd_close(&fd);
}

static bool take_dial(struct broker_link *link, struct wire *message)
{
	const uint64_t id = wire_get_number(message, UINT64_MAX);
	const char *const name = wire_get_text(message);
	const uint16_t port = (uint16_t)wire_get_number(message, UINT16_MAX);
	if (!wire_done(message) || !broker_link_is_brokered(link, name, port))
		return false;
	/* A dial outlasts a client that has left, so the limit on clients does not bound them. */
	if (link->dial_count == BROKER_CLIENTS_MAX) {
		reply(link, id, "too many connections are being made", -1);
		return true;
	}
	link->dial_count++;
	struct dial *const dial = mem_alloc(sizeof(*dial));
	*dial = (struct dial){ .link = link, .id = id, .start = link->starts };
	TAILQ_INSERT_TAIL(&link->dials, dial, next);
	gate_dial(link->gate, name, port, dialled, dial);
	return true;
}

static void refreshed(evutil_socket_t fd, short what, void *context)
{
	struct rotation *const rotation = context;
	struct broker_link *const link = rotation->link;
	const size_t index = (size_t)(rotation - link->rotations);
	struct credential *const credential = &link->credentials->granted.items[index];
	struct secret *value = NULL;
	struct error err;
	(void)fd;
	event_free(rotation->ended);
	rotation->ended = NULL;
	if (vault_refresh_finish(&rotation->refresh, &value, &err)) {
		secret_free(credential->value);
		credential->value = value;
	} else if (what != 0) {
		record_fault(link, credential->grant.name, err.message);
	}
	if (link->channel < 0)
		return;
	struct buf message = { 0 };
	wire_begin(&message, BROKER_VALUE);
	wire_put(&message, span_of(credential->grant.name));
	wire_put(&message, secret_expose(credential->value));
	post(link, &message, -1);
	reply(link, index + 1, NULL, -1);
}

static bool start_refresh(struct rotation *rotation, const char *name, struct error *err)
{
	static const struct timeval timeout = { .tv_sec = VAULT_COMMAND_TIMEOUT_MS / 1000 };
	if (clock_ms() >= rotation->window_ms) {
		rotation->window_ms = clock_ms() + REFRESH_WINDOW_MS;
		rotation->refreshes = 0;
	}
	if (rotation->refreshes == REFRESHES_MAX)
		return fail(err, NULL, "not fetched again after a 401: its command has run %d times in %d minutes",
			    REFRESHES_MAX, REFRESH_WINDOW_MS / 60000);
	rotation->refreshes++;
	if (!vault_refresh_start(rotation->link->caller, name, &rotation->refresh, err))
		return false;
	rotation->ended = event_new(rotation->link->base, rotation->refresh.ended, EV_READ, refreshed, rotation);
	event_add(rotation->ended, &timeout);
	return true;
}

static bool take_rotate(struct broker_link *link, struct wire *message)
{
	const uint64_t id = wire_get_number(message, link->credentials->granted.count);
	if (!wire_done(message) || id == 0 || !link->credentials->granted.items[id - 1].rotates)
		return false;
	const char *const name = link->credentials->granted.items[id - 1].grant.name;
	struct rotation *const rotation = &link->rotations[id - 1];
	struct error err;
	rotation->link = link;
	if (!rotation->ended && !start_refresh(rotation, name, &err)) {
		record_fault(link, name, err.message);
		reply(link, id, NULL, -1);
	}
	return true;
}

static const char *optional_text(struct wire *message)
{
	const char *const text = wire_get_text(message);
	return text[0] ? text : NULL;
}

static bool take_event(struct broker_link *link, struct wire *message)
{
	const uint64_t id = wire_get_number(message, UINT64_MAX);
	struct audit_event event = { .count = wire_get_number(message, UINT64_MAX) };
	event.kind = (enum audit_kind)wire_get_number(message, AUDIT_FAULT);
	event.refused = wire_get_number(message, 1);
	event.quiet = wire_get_number(message, 1);
	event.subject = optional_text(message);
	event.detail = optional_text(message);
	event.credential = optional_text(message);
	event.reason = optional_text(message);
	event.fix = optional_text(message);
	if (!wire_done(message) || (event.kind != AUDIT_REQUEST && event.kind != AUDIT_FAULT))
		return false;
	const bool recorded = audit_record(link->audit, &event);
	if (id != 0)
		reply(link, id, recorded ? NULL : "the audit log cannot be written", -1);
	return true;
}

static bool take_traffic(struct broker_link *link, struct wire *message)
{
	struct audit_event event = { .kind = AUDIT_TRAFFIC, .subject = wire_get_text(message) };
	event.sent = wire_get_number(message, UINT64_MAX);
	event.received = wire_get_number(message, UINT64_MAX);
	if (!wire_done(message))
		return false;
	audit_record(link->audit, &event);
	return true;
}

static bool take_report(struct broker_link *link, struct wire *message)
{
	return message->type == BROKER_EVENT ? take_event(link, message)
					     : message->type == BROKER_TRAFFIC && take_traffic(link, message);
}

/* Returns the broker's exit status. */
static int stop(struct broker_link *link)
{
	while (link->letter_count > 0)
		drop_letter(link);
	event_free(link->readable);
	event_free(link->writable);
	fd_close(&link->channel);
	kill(link->pid, SIGKILL);
	return spawn_wait(link->pid);
}

static void receive(evutil_socket_t channel, short what, void *context)
{
	struct broker_link *const link = context;
	AUTO_WIRE struct wire message = { 0 };
	AUTO_BUF struct buf reason = { 0 };
	(void)what;
	const bool good = !wire_receive(channel, &message) ? errno == EAGAIN
			  : message.type == BROKER_DIAL    ? take_dial(link, &message)
			  : message.type == BROKER_ROTATE  ? take_rotate(link, &message)
							   : take_report(link, &message);
	if (good)
		return;
	buf_printf(&reason, "it ended with status %d and its requests failed; %s", stop(link),
		   link->starts < STARTS_MAX ? "it starts again for the next one"
					     : "so will all later ones, until the command is run again");
	say("the credential broker: %s", buf_text(&reason));
	record_fault(link, "ambit-broker", buf_text(&reason));
}

static void post_entries(struct broker_link *link, enum broker_message type, const struct entries *entries)
{
	for (size_t i = 0; i < entries->count; i++) {
		struct buf message = { 0 };
		wire_begin(&message, type);
		wire_put(&message, span_of(entries->items[i].text));
		post(link, &message, -1);
	}
}

static void post_credential(struct broker_link *link, const struct credential *credential)
{
	const struct grant *const grant = &credential->grant;
	struct buf message = { 0 };
	wire_begin(&message, BROKER_CREDENTIAL);
	wire_put(&message, span_of(grant->name));
	wire_put(&message, span_of(grant->host));
	wire_put_number(&message, grant->port);
	wire_put(&message, span_of(grant->path));
	wire_put(&message, span_of(grant->header));
	wire_put_number(&message, credential->github);
	wire_put_number(&message, credential->rotates);
	wire_put(&message, secret_expose(credential->value));
	for (size_t i = 0; i < grant->methods.count; i++)
		wire_put(&message, span_of(grant->methods.items[i]));
	post(link, &message, -1);
}

static void post_rules(struct broker_link *link)
{
	struct buf message = { 0 };
	wire_begin(&message, BROKER_TIER);
	wire_put_number(&message, link->policy->creds);
	wire_put_number(&message, link->policy->merge);
	post(link, &message, -1);
	post_entries(link, BROKER_REPO, &link->policy->repos);
	post_entries(link, BROKER_BRANCH, &link->policy->branches);
	for (size_t i = 0; i < link->credentials->granted.count; i++)
		post_credential(link, &link->credentials->granted.items[i]);
}

static bool start(struct broker_link *link, struct error *err)
{
	const char *argv[] = { NULL, "serve", broker_trust_folder(), NULL };
	int ends[2];
	link->starts++;
	if (!caller_helper(link->caller, "ambit-broker", &argv[0], err))
		return false;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
		return fail_errno(err, NULL, "cannot start the credential broker");
	AUTO_FD int ours = ends[0];
	AUTO_FD int theirs = ends[1];
	const struct spawn spawn = { argv, (const char *const[]){ NULL }, { -1, -1, STDERR_FILENO, theirs }, true };
	if (!spawn_start(&spawn, &link->pid, err))
		return false;
	link->channel = fd_take(&ours);
	link->readable = event_new(link->base, link->channel, EV_READ | EV_PERSIST, receive, link);
	link->writable = event_new(link->base, link->channel, EV_WRITE, send_letters, link);
	event_add(link->readable, NULL);
	post_rules(link);
	return true;
}

void broker_link_hand_over(struct broker_link *link, int client, const char *name, uint16_t port,
			   const struct host_decision *refusal)
{
	struct buf message = { 0 };
	struct error err;
	if (link->channel < 0 && link->starts < STARTS_MAX && !start(link, &err)) {
		error_report(&err);
		record_fault(link, "ambit-broker", err.message);
	}
	if (link->channel < 0 || link->letter_count > 2 * (size_t)BROKER_CLIENTS_MAX) {
		close(client);
		return;
	}
	wire_begin(&message, BROKER_CLIENT);
	wire_put(&message, span_of(name));
	wire_put_number(&message, port);
	wire_put(&message, span_of(!refusal ? NULL : refusal->reason[0] ? refusal->reason : "the host is refused"));
	wire_put(&message, span_of(refusal ? refusal->fix : NULL));
	post(link, &message, client);
}

/* Told that nothing more will come, the broker reports what it has counted, and ends. */
static void collect_reports(struct broker_link *link)
{
	struct pollfd wait = { .fd = link->channel, .events = POLLIN };
	AUTO_WIRE struct wire message = { 0 };
	shutdown(link->channel, SHUT_WR);
	link->letter_count++; /* holds back replies, which could no longer be sent */
	while (poll(&wait, 1, FAREWELL_MS) > 0 && wire_receive(link->channel, &message))
		(void)take_report(link, &message);
	link->letter_count--;
}

void broker_link_free(struct broker_link *link)
{
	if (!link)
		return;
	if (link->channel >= 0) {
		collect_reports(link);
		stop(link);
	}
	for (size_t i = 0; i < link->credentials->granted.count; i++)
		if (link->rotations[i].ended)
			refreshed(-1, 0, &link->rotations[i]);
	for (struct dial *dial = TAILQ_FIRST(&link->dials), *after = NULL; dial; dial = after) {
		after = TAILQ_NEXT(dial, next);
		free(dial);
	}
	free(link);
}
