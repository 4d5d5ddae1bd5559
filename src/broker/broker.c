#include "broker/broker.h"

#include "base/file.h"
#include "base/loop.h"
#include "broker/github.h"
#include "broker/protocol.h"
#include "broker/session.h"

#include <errno.h>
#include <event2/event.h>
#include <sys/resource.h>

enum {
	SPARE_DESCRIPTORS = 32,
};

bool broker_open(struct broker *broker, const char *folder, int channel, struct error *err)
{
	struct rlimit files = { 0 };
	link_init(&broker->link, channel);
	if (!loop_new(&broker->base, err))
		return false;
	if (getrlimit(RLIMIT_NOFILE, &files) < 0)
		return fail_errno(err, NULL, "cannot read the limit on open files");
	const rlim_t pairs = files.rlim_cur > SPARE_DESCRIPTORS ? (files.rlim_cur - SPARE_DESCRIPTORS) / 2 : 1;
	broker->session_limit = pairs < BROKER_CLIENTS_MAX ? pairs : BROKER_CLIENTS_MAX;
	return tls_load(&broker->tls, folder, err);
}

static bool take_client(struct broker *broker, struct wire *message)
{
	const char *const host = wire_get_text(message);
	const uint16_t port = (uint16_t)wire_get_number(message, UINT16_MAX);
	const char *const reason = wire_get_text(message);
	const char *const fix = wire_get_text(message);
	struct site *const site = reason[0] ? NULL : sites_find(&broker->sites, host, port);
	if (!wire_done(message) || message->fd_count != 1 || (!site && !reason[0]))
		return false;
	AUTO_BUF struct buf refusal = { 0 };
	char text[HOST_TEXT_SIZE];
	if (!site)
		buf_printf(&refusal, "refused %s: %s", host_port_format(host, port, text), reason);
	if (broker->session_count < broker->session_limit)
		session_start(broker, fd_take(&message->fds[0]), site, host, buf_text(&refusal), fix);
	else
		link_record(&broker->link, NULL,
			    &(struct audit_event){ .kind = AUDIT_FAULT,
						   .subject = "ambit-broker",
						   .reason = "a connection was closed, since too many are open" });
	return true;
}

static void receive(evutil_socket_t channel, short what, void *context)
{
	struct broker *const broker = context;
	AUTO_WIRE struct wire message = { 0 };
	(void)what;
	if (!wire_receive(channel, &message)) {
		broker->failed = errno != EPIPE && errno != ECONNRESET;
		error_set(&broker->failure, errno, NULL, "the credential broker cannot read its channel");
		event_base_loopbreak(broker->base);
		return;
	}
	error_set(&broker->failure, 0, NULL, "the credential broker got a malformed message");
	broker->failed = !(message.type == BROKER_CLIENT  ? take_client(broker, &message)
			   : message.type == BROKER_REPLY ? link_take_reply(&broker->link, &message)
							  : sites_take(&broker->sites, &message, &broker->failure));
	if (broker->failed)
		event_base_loopbreak(broker->base);
}

bool broker_serve(struct broker *broker, struct error *err)
{
	struct event *const readable =
		event_new(broker->base, broker->link.channel, EV_READ | EV_PERSIST, receive, broker);
	const bool served = readable && event_add(readable, NULL) == 0 && event_base_dispatch(broker->base) == 0;
	if (readable)
		event_free(readable);
	*err = broker->failure;
	return served ? !broker->failed : fail(err, NULL, "the credential broker's event loop failed");
}

void broker_close(struct broker *broker)
{
	while (!LIST_EMPTY(&broker->sessions))
		session_free(LIST_FIRST(&broker->sessions));
	link_free(&broker->link);
	if (broker->github)
		github_free(broker->github);
	sites_free(&broker->sites);
	tls_free(&broker->tls);
	if (broker->base)
		event_base_free(broker->base);
}
