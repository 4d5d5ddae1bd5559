/* Masks secrets in the frames that a WebSocket server sends (RFC 6455 section 5), also across fragments. */
#pragma once

#include "broker/mask.h"

/* Starts as { 0 }. */
struct websocket {
	uint8_t header[10];
	size_t header_len;
	bool in_payload;
	uint64_t left;
	bool in_message;
	uint8_t opcode; /* of the next fragment to be sent on */
	struct buf control;
	struct masking masking;
};

/* Appends whole frames to `out`; a message may be fragmented anew. False if the frames break the protocol. */
MUST_USE bool websocket_feed(struct websocket *socket, const struct mask *mask, struct span input, struct buf *out);
void websocket_free(struct websocket *socket);
