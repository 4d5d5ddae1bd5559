#include "broker/github_push.h"

enum {
	PACKET_HEAD = 4,
	PACKET_MAX = 65520,
	SHA1_DIGITS = 40,
	SHA256_DIGITS = 64,
};

enum line_kind {
	LINE_MALFORMED,
	LINE_INCOMPLETE,
	LINE_FLUSH,
	LINE_COMMAND,
	LINE_OTHER,
};

static size_t count_hex(struct span text)
{
	size_t count = 0;
	while (count < text.len && char_hex(text.ptr[count]) >= 0)
		count++;
	return count;
}

static bool is_oid(struct span text)
{
	return (text.len == SHA1_DIGITS || text.len == SHA256_DIGITS) && count_hex(text) == text.len;
}

static enum line_kind read_command(struct span line, struct span *ref)
{
	const struct span before = span_cut(&line, ' ');
	const struct span after = span_cut(&line, ' ');
	*ref = line;
	return is_oid(before) && is_oid(after) && before.len == after.len ? LINE_COMMAND : LINE_MALFORMED;
}

/*
 * A server joins a certificate's packets, then finds the commands between its header and its signature. Where that
 * begins is open to argument, so each packet must be one whole line, and whatever could be a command counts as one.
 */
static enum line_kind read_certificate_line(struct push *push, struct span packet, struct span *ref)
{
	const size_t len = packet.len;
	const struct span line = span_cut(&packet, '\n');
	if (line.len + 1 != len || memchr(line.ptr, '\0', line.len))
		return LINE_MALFORMED;
	push->in_certificate = !span_is(line, "push-cert-end");
	return count_hex(line) >= SHA1_DIGITS && memchr(line.ptr, ' ', line.len) ? read_command(line, ref) : LINE_OTHER;
}

static enum line_kind read_plain_line(struct push *push, struct span packet, struct span *ref)
{
	packet.len -= span_ends(packet, SPAN("\n")) ? 1 : 0;
	if (span_eat(&packet, SPAN("shallow ")))
		return is_oid(packet) ? LINE_OTHER : LINE_MALFORMED;
	const struct span line = span_cut(&packet, '\0');
	while (packet.len > 0) {
		const struct span capability = span_cut(&packet, ' ');
		push->wants_report |= span_starts(capability, SPAN("report-status"));
		push->wants_sideband |= span_is(capability, "side-band-64k");
	}
	push->in_certificate = span_is(line, "push-cert");
	return push->in_certificate ? LINE_OTHER : read_command(line, ref);
}

static enum line_kind read_line(struct push *push, struct span body, struct span *ref)
{
	const struct span rest = span_skip(body, push->offset);
	if (rest.len < PACKET_HEAD)
		return LINE_INCOMPLETE;
	if (count_hex(span_head(rest, PACKET_HEAD)) != PACKET_HEAD)
		return LINE_MALFORMED;
	size_t len = 0;
	for (size_t i = 0; i < PACKET_HEAD; i++)
		len = len * 16 + (size_t)char_hex(rest.ptr[i]);
	if (len == 0)
		return push->in_certificate ? LINE_MALFORMED : LINE_FLUSH;
	if (len <= PACKET_HEAD || len > PACKET_MAX)
		return LINE_MALFORMED;
	if (rest.len < len)
		return LINE_INCOMPLETE;
	push->offset += len;
	const struct span packet = span_skip(span_head(rest, len), PACKET_HEAD);
	return push->in_certificate ? read_certificate_line(push, packet, ref) : read_plain_line(push, packet, ref);
}

enum push_state push_read(struct push *push, const struct policy *policy, struct span body,
			  struct github_decision *decision)
{
	while (push->offset <= PUSH_BYTES_MAX && push->commands <= PUSH_COMMANDS_MAX) {
		struct span ref = { 0 };
		switch (read_line(push, body, &ref)) {
		case LINE_MALFORMED:
			github_refuse(decision, NULL, "the push's ref commands are malformed");
			return PUSH_MALFORMED;
		case LINE_INCOMPLETE:
			return PUSH_INCOMPLETE;
		case LINE_FLUSH:
			return push->refused ? PUSH_REFUSED : PUSH_ALLOWED;
		case LINE_COMMAND:
			push->commands++;
			push->refused = push->refused || !github_may_update(policy, ref, decision);
			if (!push->refused)
				github_note(decision, "pushes", ref);
			break;
		case LINE_OTHER:
			break;
		}
	}
	github_refuse(decision, "push fewer refs at a time", "the push has over %d ref commands or %d MiB of them",
		      PUSH_COMMANDS_MAX, PUSH_BYTES_MAX >> 20);
	return PUSH_MALFORMED;
}

static void add_packet(struct buf *out, struct span start, struct span rest)
{
	buf_printf(out, "%04zx", PACKET_HEAD + start.len + rest.len);
	buf_add(out, start);
	buf_add(out, rest);
}

/* git waits for a status for each ref. Nothing was sent on, so the allowed ones fail too. */
static void add_statuses(const struct policy *policy, struct span body, struct buf *out)
{
	struct push again = { 0 };
	struct span ref = { 0 };
	AUTO_BUF struct buf line = { 0 };
	for (enum line_kind kind; (kind = read_line(&again, body, &ref)) == LINE_COMMAND || kind == LINE_OTHER;) {
		if (kind == LINE_OTHER)
			continue;
		struct github_decision decision;
		if (github_may_update(policy, ref, &decision))
			github_refuse(&decision, NULL, "another ref of this push is refused");
		buf_resize(&line, 0);
		buf_add(&line, span_head(ref, PACKET_MAX / 2));
		buf_add_char(&line, ' ');
		/* Past the limit, which only a hostile client reaches, the reply grows no faster than the request. */
		if (out->len < PUSH_BYTES_MAX)
			github_describe(&decision, &line);
		buf_add_char(&line, '\n');
		add_packet(out, SPAN("ng "), buf_span(&line));
	}
}

void push_report(const struct push *push, const struct policy *policy, struct span body, enum push_state state,
		 const struct github_decision *decision, struct buf *out)
{
	AUTO_BUF struct buf report = { 0 };
	if (state == PUSH_REFUSED) {
		add_packet(&report, SPAN("unpack "), SPAN("ok\n"));
		add_statuses(policy, body, &report);
	} else {
		AUTO_BUF struct buf reason = { 0 };
		github_describe(decision, &reason);
		add_packet(&report, SPAN("unpack "), buf_span(&reason));
	}
	buf_add(&report, SPAN("0000"));
	if (!push->wants_sideband) {
		buf_add(out, buf_span(&report));
		return;
	}
	const size_t room = PACKET_MAX - PACKET_HEAD - 1;
	for (struct span rest = buf_span(&report); rest.len > 0; rest = span_skip(rest, room))
		add_packet(out, SPAN("\1"), span_head(rest, room));
	buf_add(out, SPAN("0000"));
}
