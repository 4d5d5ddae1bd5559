#include "broker/websocket.h"

enum {
	FINAL = 0x80,
	RESERVED = 0x70,
	CONTROL = 0x08,
	OPCODE = 0x0f,
	CONTINUATION = 0,
	MASKED = 0x80,
	SHORT_MAX = 125,
	LENGTH_16 = 126,
	LENGTH_64 = 127,
};

static size_t length_size(uint8_t code)
{
	return code == LENGTH_64 ? 8 : code == LENGTH_16 ? 2 : 0;
}

static void add_frame(struct buf *out, uint8_t first, struct span payload)
{
	const uint8_t code = payload.len <= SHORT_MAX    ? (uint8_t)payload.len
			     : payload.len <= UINT16_MAX ? LENGTH_16
							 : LENGTH_64;
	buf_add(out, span_make((const uint8_t[]){ first, code }, 2));
	for (size_t i = length_size(code); i-- > 0;)
		buf_add_char(out, (char)((uint64_t)payload.len >> (8 * i)));
	buf_add(out, payload);
}

/* A reserved bit or a masking key would hide the payload from the search. */
static bool begin_frame(struct websocket *socket)
{
	const uint8_t first = socket->header[0];
	const uint8_t opcode = first & OPCODE;
	socket->left = socket->header_len == 2 ? socket->header[1] : 0;
	for (size_t i = 2; i < socket->header_len; i++)
		socket->left = socket->left << 8 | socket->header[i];
	socket->in_payload = true;
	if ((first & RESERVED) || (socket->header[1] & MASKED) || (opcode & ~CONTROL) > 2)
		return false;
	if (opcode & CONTROL)
		return (first & FINAL) && socket->left <= SHORT_MAX;
	if (socket->in_message != (opcode == CONTINUATION))
		return false;
	if (!socket->in_message)
		socket->opcode = opcode;
	socket->in_message = !(first & FINAL);
	return true;
}

static void pass_control(struct websocket *socket, const struct mask *mask, struct span piece, struct buf *out)
{
	struct masking masking = { 0 };
	buf_add(&socket->control, piece);
	if (socket->left > 0)
		return;
	add_frame(out, socket->header[0], mask_feed(mask, &masking, buf_span(&socket->control), true));
	masking_free(&masking);
	buf_free(&socket->control);
}

static void pass_data(struct websocket *socket, const struct mask *mask, struct span piece, struct buf *out)
{
	const bool last = socket->left == 0 && !socket->in_message;
	const struct span masked = mask_feed(mask, &socket->masking, piece, last);
	if (masked.len == 0 && !last)
		return;
	add_frame(out, (uint8_t)(socket->opcode | (last ? FINAL : 0)), masked);
	socket->opcode = CONTINUATION;
}

bool websocket_feed(struct websocket *socket, const struct mask *mask, struct span input, struct buf *out)
{
	while (input.len > 0) {
		if (!socket->in_payload) {
			socket->header[socket->header_len++] = (uint8_t)input.ptr[0];
			input = span_skip(input, 1);
			if (socket->header_len < 2 + length_size(socket->header[1]))
				continue;
			if (!begin_frame(socket))
				return false;
		}
		const struct span piece = span_head(input, socket->left);
		input = span_skip(input, piece.len);
		socket->left -= piece.len;
		(socket->header[0] & CONTROL ? pass_control : pass_data)(socket, mask, piece, out);
		if (socket->left == 0) {
			socket->in_payload = false;
			socket->header_len = 0;
		}
	}
	return true;
}

void websocket_free(struct websocket *socket)
{
	buf_free(&socket->control);
	masking_free(&socket->masking);
}
