/* HTTP CONNECT (RFC 9110 section 9.3.6), as a server for `ambit proxy` and as a client of a company's proxy. */
#pragma once

#include "base/buf.h"
#include "policy/policy.h"

enum {
	HEAD_MAX = 16 * 1024,
};

enum head {
	HEAD_BAD, /* cut short, or over HEAD_MAX */
	HEAD_PARTIAL,
	HEAD_WHOLE,
};

/* Appends what has come of a head. Whatever follows its blank line stays in the socket. */
enum head head_read(int fd, struct buf *head);
/* The target of a well-formed CONNECT, normalized. */
MUST_USE bool head_parse_connect(struct span head, char name[HOST_NAME_SIZE], uint16_t *port);
/* A response's status code; 0 if it has none. */
uint32_t head_parse_status(struct span head);
