#include "broker/stream.h"

#include "base/error.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
	RECORD_SIZE = SSL3_RT_MAX_PLAIN_LENGTH,
	/* Both leave room for an evbuffer's own header below a power of two. */
	READ_SIZE = 128 * 1024 - 256,
	CROWDED_READ_SIZE = 16 * 1024 - 256,
	CROWD = 32,
	SEND_AT = 192 * 1024,
};

/* How many streams have bytes waiting. Each may pin a whole read, so in a crowd reads are small. */
static size_t laden_count;

static void *need(void *allocated)
{
	if (!allocated) {
		say("out of memory");
		_exit(EXIT_AMBIT);
	}
	return allocated;
}

static char *record_bytes(struct record *record)
{
	if (!record->bytes)
		record->bytes = need(malloc(RECORD_SIZE));
	return record->bytes;
}

static void record_resize(struct record *record, size_t len)
{
	record->len = len;
	record->used = len > record->used ? len : record->used;
}

static void record_free(struct record *record)
{
	if (record->bytes)
		explicit_bzero(record->bytes, record->used);
	free(record->bytes);
	*record = (struct record){ 0 };
}

static void set_laden(struct stream *stream, bool laden)
{
	laden_count = laden_count - stream->laden + laden;
	stream->laden = laden;
}

static void watch(struct stream *stream)
{
	const struct timeval patience = { .tv_sec = stream->patience_s };
	if (!stream->watched)
		event_add(stream->on_readable, stream->patience_s > 0 ? &patience : NULL);
	stream->watched = true;
}

static void unwatch(struct stream *stream)
{
	if (stream->watched)
		event_del(stream->on_readable);
	stream->watched = false;
}

static void send_out(struct stream *stream)
{
	if (evbuffer_get_length(stream->wire_out) > 0 && !stream->deaf)
		stream->deaf = evbuffer_write(stream->wire_out, stream->fd) < 0 && errno != EAGAIN;
	if (stream->deaf)
		evbuffer_drain(stream->wire_out, evbuffer_get_length(stream->wire_out));
	stream->full = evbuffer_get_length(stream->wire_out) > 0;
	if (stream->full) {
		event_add(stream->on_writable, NULL);
	} else if (stream->closing && !stream->deaf) {
		stream_make_abortive(stream, false);
		shutdown(stream->fd, SHUT_WR);
		stream->deaf = true;
	}
}

static void on_event(evutil_socket_t fd, short what, void *context)
{
	struct stream *const stream = context;
	(void)fd;
	if (what & EV_WRITE)
		send_out(stream);
	else if (what & EV_READ)
		stream->readable = true;
	else
		stream->end = STREAM_BROKEN;
	stream->wake(stream->context);
}

void stream_open(struct stream *stream, struct event_base *base, int fd, void (*wake)(void *context), void *context)
{
	*stream = (struct stream){ .fd = fd, .wake = wake, .context = context };
	stream->on_readable = need(event_new(base, fd, EV_READ | EV_PERSIST, on_event, stream));
	stream->on_writable = need(event_new(base, fd, EV_WRITE, on_event, stream));
	stream->wire_in = need(evbuffer_new());
	stream->wire_out = need(evbuffer_new());
	watch(stream);
}

void stream_close(struct stream *stream)
{
	if (!stream->wake)
		return;
	set_laden(stream, false);
	event_free(stream->on_readable);
	event_free(stream->on_writable);
	SSL_free(stream->tls);
	evbuffer_free(stream->wire_in);
	evbuffer_free(stream->wire_out);
	record_free(&stream->opened);
	record_free(&stream->unsealed);
	close(stream->fd);
	*stream = (struct stream){ 0 };
}

/* Whether bytes from the socket are waiting. If not, the owner is woken when some come. */
static bool receive(struct stream *stream)
{
	struct evbuffer_iovec room;
	if (evbuffer_get_length(stream->wire_in) > 0)
		return true;
	if (stream->readable && stream->socket_end == STREAM_OPEN) {
		const size_t size = laden_count < CROWD ? READ_SIZE : CROWDED_READ_SIZE;
		stream->readable = false;
		if (evbuffer_reserve_space(stream->wire_in, (ssize_t)size, &room, 1) != 1)
			need(NULL);
		const ssize_t got = recv(stream->fd, room.iov_base, size, 0);
		if (got == 0 || (got < 0 && errno != EAGAIN))
			stream->socket_end = got == 0 ? STREAM_DROPPED : STREAM_BROKEN;
		/* Taking a byte back out is how an evbuffer is made to let go of room that stayed empty. */
		room.iov_len = got > 0 ? (size_t)got : 1;
		evbuffer_commit_space(stream->wire_in, &room, 1);
		if (got > 0) {
			stream->received += (size_t)got;
			return true;
		}
		evbuffer_drain(stream->wire_in, 1);
	}
	stream->end = stream->socket_end;
	if (stream->end == STREAM_OPEN)
		watch(stream);
	return false;
}

/*
 * OpenSSL's own socket BIO makes two system calls to read a record and one to write it, and its read-ahead moves the
 * whole buffer for each record. This one moves many records in a call, and a write never has to be repeated.
 */
static int bio_read(BIO *bio, char *bytes, int size)
{
	struct stream *const stream = BIO_get_data(bio);
	BIO_set_retry_read(bio);
	return receive(stream) ? evbuffer_remove(stream->wire_in, bytes, (size_t)size) : -1;
}

static void queue_out(struct stream *stream, struct span bytes)
{
	if (evbuffer_add(stream->wire_out, bytes.ptr, bytes.len) < 0)
		need(NULL);
	stream->sent += bytes.len;
}

static int bio_write(BIO *bio, const char *bytes, int len)
{
	struct stream *const stream = BIO_get_data(bio);
	/* A peer that never reads must not pile up the answers to its TLS messages. */
	if (SSL_in_init(stream->tls) && evbuffer_get_length(stream->wire_out) > 8 * (size_t)SEND_AT)
		return -1;
	queue_out(stream, span_make(bytes, (size_t)len));
	return len;
}

static long bio_control(BIO *bio, int command, long number, void *pointer)
{
	(void)bio, (void)number, (void)pointer;
	return command == BIO_CTRL_FLUSH;
}

void stream_start_tls(struct stream *stream, SSL *tls)
{
	static BIO_METHOD *method;
	if (!method) {
		method = need(BIO_meth_new(BIO_TYPE_SOURCE_SINK, "stream"));
		BIO_meth_set_read(method, bio_read);
		BIO_meth_set_write(method, bio_write);
		BIO_meth_set_ctrl(method, bio_control);
	}
	BIO *const bio = need(BIO_new(method));
	BIO_set_data(bio, stream);
	SSL_set_bio(tls, bio, bio);
	stream->tls = tls;
}

int stream_peek(struct stream *stream)
{
	return receive(stream) ? *evbuffer_pullup(stream->wire_in, 1) : -1;
}

static void note_tls_failure(struct stream *stream, int result)
{
	const int error = SSL_get_error(stream->tls, result);
	if (error != SSL_ERROR_WANT_READ) {
		stream->end = error == SSL_ERROR_ZERO_RETURN ? STREAM_CLOSED : STREAM_BROKEN;
		ERR_clear_error();
	} else if (stream->end == STREAM_DROPPED && strcmp(SSL_rstate_string(stream->tls), "RB") == 0) {
		stream->end = STREAM_BROKEN; /* in the middle of a record */
	}
}

bool stream_shake_hands(struct stream *stream)
{
	const int result = stream->end == STREAM_OPEN ? SSL_do_handshake(stream->tls) : 0;
	if (result <= 0 && stream->end == STREAM_OPEN)
		note_tls_failure(stream, result);
	return result > 0;
}

bool stream_fill(struct stream *stream)
{
	if (stream->input.len > 0)
		return true;
	/* A whole record fits in `opened`, so OpenSSL never keeps one back. */
	if (stream->end != STREAM_OPEN || (!receive(stream) && stream->end == STREAM_OPEN))
		return false;
	char *const bytes = record_bytes(&stream->opened);
	const int got = stream->tls ? SSL_read(stream->tls, bytes, RECORD_SIZE)
				    : evbuffer_remove(stream->wire_in, bytes, RECORD_SIZE);
	if (got <= 0) {
		if (stream->tls)
			note_tls_failure(stream, got);
		return false;
	}
	record_resize(&stream->opened, (size_t)got);
	stream->input = span_make(bytes, (size_t)got);
	return true;
}

static void seal(struct stream *stream, struct span bytes)
{
	if (bytes.len == 0 || stream->deaf)
		return;
	if (!stream->tls) {
		queue_out(stream, bytes);
	} else if (SSL_write(stream->tls, bytes.ptr, (int)bytes.len) <= 0) {
		stream->deaf = true;
		ERR_clear_error();
	}
	if (!stream->full && evbuffer_get_length(stream->wire_out) >= SEND_AT)
		send_out(stream);
}

static void seal_gathered(struct stream *stream)
{
	seal(stream, span_make(stream->unsealed.bytes, stream->unsealed.len));
	stream->unsealed.len = 0;
}

/* Small pieces are gathered into one record; large ones are not copied for that. */
void stream_write(struct stream *stream, struct span bytes)
{
	struct record *const gathered = &stream->unsealed;
	if (bytes.len >= RECORD_SIZE / 2 || bytes.len > RECORD_SIZE - gathered->len)
		seal_gathered(stream);
	if (bytes.len >= RECORD_SIZE / 2) {
		seal(stream, bytes);
	} else if (bytes.len > 0) {
		memcpy(record_bytes(gathered) + gathered->len, bytes.ptr, bytes.len);
		record_resize(gathered, gathered->len + bytes.len);
	}
}

void stream_shut(struct stream *stream, bool notify)
{
	if (stream->closing)
		return;
	seal_gathered(stream);
	if (notify && stream->tls && SSL_shutdown(stream->tls) < 0)
		ERR_clear_error();
	stream->closing = true;
}

void stream_make_abortive(struct stream *stream, bool abortive)
{
	const struct linger linger = { .l_onoff = abortive };
	if (abortive != stream->abortive)
		setsockopt(stream->fd, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger));
	stream->abortive = abortive;
}

void stream_set_patience(struct stream *stream, uint32_t seconds)
{
	if (seconds == stream->patience_s)
		return;
	stream->patience_s = seconds;
	event_remove_timer(stream->on_readable);
	if (stream->watched && seconds > 0)
		event_add(stream->on_readable, &(struct timeval){ .tv_sec = seconds });
}

void stream_settle(struct stream *stream)
{
	if (!stream->wake)
		return;
	seal_gathered(stream);
	record_free(&stream->unsealed);
	if (!stream->full)
		send_out(stream);
	if (stream->input.len == 0) {
		record_free(&stream->opened);
		stream->input = SPAN("");
	}
	set_laden(stream, stream->full || evbuffer_get_length(stream->wire_in) > 0);
	/* The watch stays on between requests, and goes only when input is left unread. */
	if (stream->readable || stream->end != STREAM_OPEN)
		unwatch(stream);
}
