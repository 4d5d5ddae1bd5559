#include "broker/link.h"

#include "base/file.h"
#include "broker/protocol.h"

#define CREDENTIAL_ID_MAX UINT32_MAX /* each id above it is for one ask alone */

void link_init(struct link *link, int channel)
{
	*link = (struct link){ .channel = channel, .last_id = CREDENTIAL_ID_MAX };
	TAILQ_INIT(&link->asks);
}

void link_free(struct link *link)
{
	link_report_repeats(link);
	for (size_t i = 0; i < LINK_TALLIES; i++)
		buf_free(&link->tallies[i].fields);
	buf_free(&link->fields);
}

/* Blocks, since the supervisor always reads. Once it is gone, the end of the channel ends the broker. */
static void send_message(const struct link *link, const struct buf *message)
{
	if (!wire_send(link->channel, message, NULL, 0))
		return;
}

static void begin_ask(struct link *link, struct ask *ask, uint64_t id)
{
	link_cancel(link, ask);
	ask->id = id;
	ask->tally = NULL;
	TAILQ_INSERT_TAIL(&link->asks, ask, next);
}

void link_cancel(struct link *link, struct ask *ask)
{
	if (ask->id != 0)
		TAILQ_REMOVE(&link->asks, ask, next);
	ask->id = 0;
}

void link_dial(struct link *link, struct ask *ask, const char *host, uint16_t port)
{
	AUTO_BUF struct buf message = { 0 };
	begin_ask(link, ask, ++link->last_id);
	wire_begin(&message, BROKER_DIAL);
	wire_put_number(&message, ask->id);
	wire_put(&message, span_of(host));
	wire_put_number(&message, port);
	send_message(link, &message);
}

void link_rotate(struct link *link, struct ask *ask, uint32_t credential_id)
{
	AUTO_BUF struct buf message = { 0 };
	begin_ask(link, ask, credential_id);
	wire_begin(&message, BROKER_ROTATE);
	wire_put_number(&message, ask->id);
	send_message(link, &message);
}

static void send_event(const struct link *link, uint64_t id, uint64_t count, const struct buf *fields)
{
	AUTO_BUF struct buf message = { 0 };
	wire_begin(&message, BROKER_EVENT);
	wire_put_number(&message, id);
	wire_put_number(&message, count);
	buf_add(&message, buf_span(fields));
	send_message(link, &message);
}

static void report_tally(const struct link *link, struct tally *tally)
{
	if (tally->repeats > 0)
		send_event(link, 0, tally->repeats, &tally->fields);
	tally->repeats = 0;
}

void link_report_repeats(struct link *link)
{
	for (size_t i = 0; i < LINK_TALLIES; i++)
		report_tally(link, &link->tallies[i]);
}

bool link_record(struct link *link, struct ask *ask, const struct audit_event *event)
{
	const char *const texts[] = { event->subject, event->detail, event->credential, event->reason, event->fix };
	struct buf *const fields = &link->fields;
	buf_resize(fields, 0);
	wire_put_number(fields, event->kind);
	wire_put_number(fields, event->refused);
	wire_put_number(fields, event->quiet);
	for (size_t i = 0; i < COUNT(texts); i++)
		wire_put(fields, span_of(texts[i]));
	struct tally *const tally = &link->tallies[span_hash(span_of(event->detail)) % LINK_TALLIES];
	if (!span_equal(buf_span(fields), buf_span(&tally->fields))) {
		report_tally(link, tally);
		buf_resize(&tally->fields, 0);
		buf_add(&tally->fields, buf_span(fields));
		tally->logged = false;
		tally->since_id = link->last_id;
	} else if (tally->logged) {
		tally->repeats++;
		return true;
	}
	const uint64_t id = ask ? ++link->last_id : 0;
	if (ask) {
		begin_ask(link, ask, id);
		ask->tally = tally;
	}
	send_event(link, id, 1, fields);
	return false;
}

void link_report_traffic(struct link *link, const char *subject, uint64_t sent, uint64_t received)
{
	AUTO_BUF struct buf message = { 0 };
	wire_begin(&message, BROKER_TRAFFIC);
	wire_put(&message, span_of(subject));
	wire_put_number(&message, sent);
	wire_put_number(&message, received);
	send_message(link, &message);
}

bool link_take_reply(struct link *link, struct wire *message)
{
	const uint64_t id = wire_get_number(message, UINT64_MAX);
	const char *const problem = wire_get_text(message);
	if (!wire_done(message))
		return false;
	/* Several may wait for one rotation. Those that a callback adds stand after the marker, and wait on. */
	struct ask marker = { 0 };
	TAILQ_INSERT_TAIL(&link->asks, &marker, next);
	for (struct ask *ask = TAILQ_FIRST(&link->asks); ask != &marker;) {
		if (ask->id != id) {
			ask = TAILQ_NEXT(ask, next);
			continue;
		}
		link_cancel(link, ask);
		if (ask->tally && id > ask->tally->since_id)
			ask->tally->logged = !problem[0];
		ask->done(ask->context, problem, message->fd_count > 0 ? fd_take(&message->fds[0]) : -1);
		ask = id > CREDENTIAL_ID_MAX ? &marker : TAILQ_FIRST(&link->asks);
	}
	TAILQ_REMOVE(&link->asks, &marker, next);
	return true;
}
