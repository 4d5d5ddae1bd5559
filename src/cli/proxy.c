#include "base/file.h"
#include "base/loop.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/registries.h"
#include "gate/address.h"
#include "gate/company.h"
#include "gate/gate.h"
#include "gate/watch.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#define LISTEN_HINT "write --listen unix:PATH or --listen 127.0.0.1:PORT"

enum {
	DRAIN_S = 30,
};

struct proxy {
	struct caller *caller;
	const char *listen;
	const char *audit_path;
	struct strings clients;
	LIST(struct address_range) ranges;
	const char *socket_path;
	struct stat socket_status;
	struct event_base *base;
	struct event signals[2];
	struct audit *audit;
	struct gate *gate;
};

static bool admits(void *context, int client)
{
	const struct proxy *const proxy = context;
	union address peer = { 0 };
	socklen_t size = sizeof(peer);
	char text[HOST_NAME_SIZE];
	if (proxy->ranges.count == 0)
		return true;
	if (getpeername(client, &peer.any, &size) < 0)
		return false;
	address_unmap(&peer);
	for (size_t i = 0; i < proxy->ranges.count; i++)
		if (address_range_has(&proxy->ranges.items[i], &peer))
			return true;
	address_format(&peer.any, text);
	audit_record(proxy->audit, &(struct audit_event){ .kind = AUDIT_FAULT,
							  .refused = true,
							  .subject = text,
							  .reason = "this client is in no range of --clients" });
	return false;
}

static bool parse_clients(struct proxy *proxy, struct error *err)
{
	for (size_t i = 0; i < proxy->clients.count; i++) {
		struct span rest = span_of(proxy->clients.items[i]);
		do {
			const struct span text = span_trim(span_cut(&rest, ','));
			if (!address_range_parse(text, LIST_PUSH(proxy->caller->arena, &proxy->ranges)))
				return fail(err, "write it like 10.0.0.0/24",
					    "--clients: \"%.*s\" is not an address range", SPAN_ARG(text));
		} while (rest.len > 0);
	}
	return true;
}

static bool parse_address(const char *name, union address *address)
{
	return address_parse(strcmp(name, "localhost") == 0 ? "127.0.0.1" : name, &address->storage);
}

/* A shell that is set to use this proxy hands it that setting too, and each tunnel would then open the next. */
static bool is_own_upstream(const struct caller *caller, const union address *own, uint16_t port)
{
	const char *const url = company_proxy_for(caller, "", HTTPS_PORT);
	const union address any = { .v6.sin6_family = own->any.sa_family };
	struct company_proxy upstream;
	union address address;
	return url && company_proxy_parse(url, &upstream) && upstream.port == port &&
	       parse_address(upstream.name, &address) &&
	       (address_equal(&address, own) ||
		(address_equal(own, &any) && !policy_refuse_address(HOST_LOOPBACK, &address.any)));
}

static bool listen_tcp(const struct proxy *proxy, int *out, struct error *err)
{
	char name[HOST_NAME_SIZE];
	uint16_t port = 0;
	union address address;
	if (!host_port_parse(span_of(proxy->listen), name, &port) || port == 0 || !parse_address(name, &address))
		return fail(err, LISTEN_HINT, "--listen: \"%s\" is not an address and port", proxy->listen);
	if (proxy->ranges.count == 0 && policy_refuse_address(HOST_LOOPBACK, &address.any))
		return fail(err, "list who may use it, as in --clients 10.0.0.0/24",
			    "the proxy has no authentication, and %s is not a loopback address", name);
	if (is_own_upstream(proxy->caller, &address, port))
		return fail(err, "unset it and https_proxy for `ambit proxy`", "HTTPS_PROXY names this proxy itself");
	address_set_port(&address, port);
	*out = address_listen(&address.any, sizeof(address), SOCK_STREAM);
	return *out >= 0 || fail_errno(err, "choose another address", "cannot listen on %s", proxy->listen);
}

static bool remove_stale(const struct sockaddr_un *address, struct error *err)
{
	const char *const path = address->sun_path;
	struct stat status;
	if (lstat(path, &status) < 0)
		return true;
	if (!S_ISSOCK(status.st_mode))
		return fail(err, "choose another path", "%s exists, and is not a socket", path);
	AUTO_FD int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (connect(probe, (const struct sockaddr *)address, sizeof(*address)) == 0 || errno != ECONNREFUSED)
		return fail(err, "stop what listens there, or choose another path", "%s is in use", path);
	return unlink(path) == 0 || fail_errno(err, "choose another path", "cannot replace %s", path);
}

static bool listen_unix(struct proxy *proxy, const char *path, int *out, struct error *err)
{
	const struct sockaddr_un address = address_unix(path);
	if (proxy->ranges.count > 0)
		return fail(err, "set the socket's mode instead", "--clients does not apply to a unix socket");
	if (!path[0] || strlen(path) >= sizeof(address.sun_path))
		return fail(err, LISTEN_HINT, "a socket's path must have 1 to %zu bytes", sizeof(address.sun_path) - 1);
	if (!remove_stale(&address, err))
		return false;
	const mode_t mask = umask(0177);
	*out = address_listen((const struct sockaddr *)&address, sizeof(address), SOCK_STREAM);
	umask(mask);
	if (*out < 0 || lstat(path, &proxy->socket_status) < 0)
		return fail_errno(err, "choose another path", "cannot listen on %s", path);
	proxy->socket_path = path;
	return true;
}

/* Only while the listener is open: until then no other file can have its inode. */
static void remove_socket(const struct proxy *proxy)
{
	struct stat status;
	if (proxy->socket_path && lstat(proxy->socket_path, &status) == 0 &&
	    status.st_ino == proxy->socket_status.st_ino && status.st_dev == proxy->socket_status.st_dev)
		unlink(proxy->socket_path);
}

static void on_signal(int number, short what, void *context)
{
	(void)number, (void)what;
	event_base_loopbreak(context);
}

static bool prepare_process(struct proxy *proxy, struct error *err)
{
	static const int stops[COUNT(proxy->signals)] = { SIGTERM, SIGINT };
	signal(SIGPIPE, SIG_IGN);
	if (!loop_new(&proxy->base, err))
		return false;
	for (size_t i = 0; i < COUNT(stops); i++)
		if (!watch_fd(&proxy->signals[i], proxy->base, stops[i], EV_SIGNAL, on_signal, proxy->base))
			return fail_errno(err, NULL, "cannot watch for signals");
	return true;
}

static bool open_log(struct proxy *proxy, const char *tier, struct error *err)
{
	if (!proxy->audit_path)
		proxy->audit = audit_new();
	else if (!audit_open(proxy->caller, proxy->audit_path, path_resolve(proxy->caller->arena, "."), &proxy->audit,
			     err))
		return false;
	audit_echo(proxy->audit);
	return audit_record(proxy->audit,
			    &(struct audit_event){ .kind = AUDIT_START, .subject = "proxy", .detail = tier }) ||
	       fail(err, "make room for it", "cannot write the audit log");
}

static bool start(struct proxy *proxy, struct options *options, struct error *err)
{
	struct policy *const policy = &options->policy;
	struct span path = span_of(proxy->listen);
	AUTO_FD int listener = -1;
	if (options->words.count > 0)
		return fail(err, "see `ambit proxy --help`", "`ambit proxy` takes no \"%s\"", options->words.items[0]);
	if (!proxy->listen)
		return fail(err, LISTEN_HINT, "the proxy has nowhere to listen");
	if (!parse_clients(proxy, err) || !registries_resolve(proxy->caller, policy, NULL, err) ||
	    !prepare_process(proxy, err) ||
	    !(span_eat(&path, SPAN("unix:")) ? listen_unix(proxy, path.ptr, &listener, err)
					     : listen_tcp(proxy, &listener, err)))
		return false;
	const char *const tier = policy->offline ? "offline" : net_tier_name(policy->net);
	const char *const detail = arena_printf(policy->arena, "role %s, net %s, creds none",
						policy->role ? policy->role : "(none)", tier);
	if (!open_log(proxy, detail, err))
		return false;
	proxy->gate =
		gate_new(proxy->base, proxy->caller, policy, proxy->audit, &(struct gate_hooks){ .context = proxy });
	if (!gate_serve_proxy(proxy->gate, fd_take(&listener), admits, err))
		return false;
	for (size_t i = 0; i < policy->warnings.count; i++)
		say("%s", policy->warnings.items[i]);
	say("network tier %s; listening on %s", tier, proxy->listen);
	return true;
}

int command_proxy(struct caller *caller, const char *const *args)
{
	struct proxy proxy = { .caller = caller };
	const struct flag flags[] = {
		{ "listen", .value = &proxy.listen },
		{ "clients", .values = &proxy.clients },
		{ "audit", .value = &proxy.audit_path },
		{ 0 },
	};
	struct options options = { .command = "proxy", .flags = flags, .policy_flags = POLICY_FLAGS_HOSTS };
	struct error err;
	if (!options_parse(&options, caller, args))
		return options.status;
	const bool served = start(&proxy, &options, &err) &&
			    (event_base_dispatch(proxy.base) == 0 || fail_errno(&err, NULL, "the event loop failed"));
	const int status = served ? 0 : error_report(&err);
	remove_socket(&proxy);
	if (served)
		gate_drain(proxy.gate, DRAIN_S);
	gate_free(proxy.gate);
	audit_close(proxy.audit, status, true);
	for (size_t i = 0; i < COUNT(proxy.signals); i++)
		watch_stop(&proxy.signals[i]);
	if (proxy.base)
		event_base_free(proxy.base);
	return status;
}
