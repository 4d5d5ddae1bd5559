#include "gate/relay.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	/*
	 * Pipes count against the user's fs.pipe-user-pages-soft (16,384 pages), past which all their programs get
	 * small ones. Three of the default 16 pages leave room with 200 sandboxes.
	 */
	PIPES_MAX = 3,
	SPLICE_BYTES = 1024 * 1024,
	COPY_BYTES = 64 * 1024,
	ROUNDS_MAX = 8,
	HALF_CLOSED_IDLE_S = 3600,
};

enum step {
	STEP_MOVED, /* and there may be more */
	STEP_NEEDS_INPUT,
	STEP_NEEDS_ROOM,
	STEP_END,
	STEP_SOURCE_FAILED,
	STEP_SINK_FAILED, /* with errno */
};

void socket_reset_on_close(int fd, bool reset)
{
	setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = reset }, sizeof(struct linger));
}

static bool pipe_take(struct pipes *pipes, int ends[2])
{
	if (pipes->has_spare) {
		memcpy(ends, pipes->spare, sizeof(pipes->spare));
		pipes->has_spare = false;
		return true;
	}
	if (pipes->open == PIPES_MAX || pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return false;
	pipes->open++;
	return true;
}

/* A pipe that still holds bytes is never used again: they belong to one connection. */
static void pipe_release(struct pipes *pipes, int ends[2], bool empty)
{
	if (empty && !pipes->has_spare) {
		memcpy(pipes->spare, ends, sizeof(pipes->spare));
		pipes->has_spare = true;
		return;
	}
	fd_close(&ends[0]);
	fd_close(&ends[1]);
	pipes->open--;
}

void pipes_free(struct pipes *pipes)
{
	if (pipes->has_spare)
		pipe_release(pipes, pipes->spare, false);
	free(pipes->copy);
}

static enum step after_no_input(ssize_t got)
{
	return got == 0 ? STEP_END : errno == EAGAIN ? STEP_NEEDS_INPUT : STEP_SOURCE_FAILED;
}

/* Takes from the source only what the sink accepted, so a stalled flow holds nothing. */
static enum step step_copy(struct flow *flow)
{
	struct pipes *const pipes = flow->relay->pipes;
	if (!pipes->copy)
		pipes->copy = mem_alloc(COPY_BYTES);
	const ssize_t got = recv(flow->from, pipes->copy, COPY_BYTES, MSG_PEEK);
	if (got <= 0)
		return after_no_input(got);
	const ssize_t sent = send(flow->to, pipes->copy, (size_t)got, MSG_NOSIGNAL);
	if (sent < 0)
		return errno == EAGAIN ? STEP_NEEDS_ROOM : STEP_SINK_FAILED;
	flow->moved += (size_t)sent;
	if (recv(flow->from, pipes->copy, (size_t)sent, MSG_TRUNC) != sent)
		return STEP_SOURCE_FAILED;
	return sent < got ? STEP_NEEDS_ROOM : got == COPY_BYTES ? STEP_MOVED : STEP_NEEDS_INPUT;
}

static enum step step_drain(struct flow *flow)
{
	const bool more = flow->held >= COPY_BYTES / 2 || flow->ending;
	/* The last bytes wait for the end that follows at once, to leave in one packet with it. */
	const uint32_t flags = SPLICE_F_NONBLOCK | (flow->ending ? SPLICE_F_MORE : 0);
	const ssize_t sent = splice(flow->pipe[0], NULL, flow->to, NULL, flow->held, flags);
	if (sent < 0)
		return errno == EAGAIN ? STEP_NEEDS_ROOM : STEP_SINK_FAILED;
	flow->moved += (size_t)sent;
	flow->held -= (size_t)sent;
	/* A splice that moved some bytes and then met a reset reports only the bytes, and the reset is gone. */
	if (flow->held > 0 && send(flow->to, "", 0, MSG_NOSIGNAL) < 0 && errno != EAGAIN) {
		errno = ECONNRESET;
		return STEP_SINK_FAILED;
	}
	if (flow->held > 0)
		return STEP_NEEDS_ROOM;
	pipe_release(flow->relay->pipes, flow->pipe, true);
	return more ? STEP_MOVED : STEP_NEEDS_INPUT;
}

static enum step step(struct flow *flow)
{
	if (flow->held > 0)
		return step_drain(flow);
	if (!pipe_take(flow->relay->pipes, flow->pipe))
		return step_copy(flow);
	const ssize_t got = splice(flow->from, NULL, flow->pipe[1], NULL, SPLICE_BYTES, SPLICE_F_NONBLOCK);
	if (got > 0) {
		flow->held = (size_t)got;
		return step_drain(flow);
	}
	pipe_release(flow->relay->pipes, flow->pipe, true);
	/* splice stops at urgent data as if the stream had ended or paused; recv steps over it. */
	return got == 0 || errno == EAGAIN ? step_copy(flow) : STEP_SOURCE_FAILED;
}

static struct flow *opposite(struct flow *flow)
{
	return flow == &flow->relay->in ? &flow->relay->out : &flow->relay->in;
}

static void flow_stop(struct flow *flow)
{
	watch_stop(&flow->readable);
	watch_stop(&flow->writable);
	if (flow->held > 0)
		pipe_release(flow->relay->pipes, flow->pipe, false);
	flow->held = 0;
}

static bool flow_wait(struct flow *flow, struct event *wanted, struct event *unwanted)
{
	static const struct timeval idle = { .tv_sec = HALF_CLOSED_IDLE_S };
	const bool alone = opposite(flow)->ended || flow->relay->broken;
	return event_add(wanted, alone ? &idle : NULL) == 0 && event_del(unwanted) == 0;
}

/* A reset discards what is unsent. With this mark, the sink is writable only when nothing is. */
static bool flow_flush(struct flow *flow)
{
	const int mark = 1;
	flow->ended = flow->relay->broken = true;
	flow_stop(opposite(flow));
	return setsockopt(flow->to, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &mark, sizeof(mark)) == 0 &&
	       flow_wait(flow, &flow->writable, &flow->readable);
}

static bool flow_wait_alone(struct flow *flow)
{
	return event_pending(&flow->writable, EV_WRITE, NULL) ? flow_wait(flow, &flow->writable, &flow->readable)
							      : flow_wait(flow, &flow->readable, &flow->writable);
}

/*
 * The sink is gone, but may have answered first, as a server does that refuses an upload; that answer is still
 * passed on. The kernel reports a reset once, here: EPIPE means that an orderly end came before it.
 */
static bool flow_lose_sink(struct flow *flow, bool reset)
{
	struct flow *const back = opposite(flow);
	flow_stop(flow);
	flow->relay->broken = true;
	back->cut = reset && !back->ended;
	return !back->ended && flow_wait_alone(back);
}

static bool flow_end(struct flow *flow)
{
	if (flow->relay->broken)
		return flow_flush(flow);
	flow->ended = true;
	flow_stop(flow);
	if (opposite(flow)->ended)
		return false;
	shutdown(flow->to, SHUT_WR);
	return flow_wait_alone(opposite(flow));
}

/* False once the relay is over. */
static bool flow_pump(struct flow *flow)
{
	enum step result = STEP_MOVED;
	for (uint32_t round = 0; round < ROUNDS_MAX && result == STEP_MOVED; round++)
		result = step(flow);
	switch (result) {
	case STEP_NEEDS_ROOM:
		return flow_wait(flow, &flow->writable, &flow->readable);
	case STEP_END:
		return flow_end(flow);
	case STEP_SOURCE_FAILED:
		flow->cut = true;
		return flow_flush(flow);
	case STEP_SINK_FAILED:
		return !flow->relay->broken && flow_lose_sink(flow, errno != EPIPE);
	default:
		return flow_wait(flow, &flow->readable, &flow->writable);
	}
}

static void on_ready(int fd, short what, void *context)
{
	struct flow *const flow = context;
	(void)fd;
	flow->ending |= (what & EV_CLOSED) != 0;
	if (what == EV_TIMEOUT || flow->ended || !flow_pump(flow))
		flow->relay->ended(flow->relay->context);
}

static bool flow_start(struct relay *relay, struct flow *flow, int from, int to)
{
	*flow = (struct flow){ .relay = relay, .from = from, .to = to };
	socket_reset_on_close(to, true);
	event_assign(&flow->writable, relay->base, to, EV_WRITE | EV_PERSIST, on_ready, flow);
	return watch_fd(&flow->readable, relay->base, from, EV_READ | EV_CLOSED, on_ready, flow);
}

bool relay_start(struct relay *relay, int client, int upstream)
{
	return flow_start(relay, &relay->out, client, upstream) && flow_start(relay, &relay->in, upstream, client);
}

void relay_stop(struct relay *relay)
{
	struct flow *const flows[] = { &relay->out, &relay->in };
	for (size_t i = 0; i < COUNT(flows); i++) {
		flow_stop(flows[i]);
		if (!flows[i]->ended || flows[i]->cut)
			continue;
		socket_reset_on_close(flows[i]->to, false);
		/* Unread input makes close send a reset anyway; the orderly end must come before it. */
		if (relay->broken)
			shutdown(flows[i]->to, SHUT_WR);
	}
}
