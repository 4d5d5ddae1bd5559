#include "gate/dns.h"

#include "gate/cursor.h"

enum {
	HEADER_LEN = 12,
	LABEL_MAX = 63,
	NAME_MAX_LEN = 254, /* with a dot after each label */
	FLAG_RESPONSE = 0x8000,
	FLAGS_OPCODE = 0x7800,
	CLASS_INTERNET = 1,
	TTL_S = 60,
};

/* A length over 63 is a compression pointer, which the first name of a message cannot have. */
static enum dns_code read_question(struct cursor *cursor, struct dns_query *query)
{
	char text[NAME_MAX_LEN];
	size_t len = 0;
	bool plain = true;
	for (struct span label; (label = cursor_vector(cursor, 1)).len > 0;) {
		if (label.len > LABEL_MAX || len + label.len + 1 > sizeof(text))
			return DNS_MALFORMED;
		plain = plain && !memchr(label.ptr, '.', label.len);
		memcpy(text + len, label.ptr, label.len);
		len += label.len;
		text[len++] = '.';
	}
	query->type = (uint16_t)cursor_number(cursor, 2);
	const size_t class = cursor_number(cursor, 2);
	if (cursor->broken)
		return DNS_MALFORMED;
	if (class != CLASS_INTERNET)
		return DNS_NOT_IMPLEMENTED;
	return plain && len > 0 && host_normalize(span_make(text, len), query->name) ? DNS_OK : DNS_NO_SUCH_NAME;
}

bool dns_parse(struct span message, struct dns_query *query)
{
	struct cursor cursor = { .rest = message };
	cursor_take(&cursor, 2); /* identifier */
	const size_t flags = cursor_number(&cursor, 2);
	const size_t questions = cursor_number(&cursor, 2);
	cursor_take(&cursor, 6); /* the counts of sections that are not read */
	if (cursor.broken || (flags & FLAG_RESPONSE))
		return false;
	*query = (struct dns_query){ .echo = span_head(message, HEADER_LEN), .code = DNS_NOT_IMPLEMENTED };
	if (flags & FLAGS_OPCODE)
		return true;
	query->code = questions == 1 ? read_question(&cursor, query) : DNS_MALFORMED;
	if (query->code != DNS_MALFORMED)
		query->echo = span_head(message, message.len - cursor.rest.len);
	return true;
}

size_t dns_reply(const struct dns_query *query, struct span address, uint8_t reply[DNS_REPLY_MAX])
{
	const size_t len = query->echo.len;
	memcpy(reply, query->echo.ptr, len);
	reply[2] = (reply[2] & 0x79) | 0x84;    /* an authoritative response, to the same opcode and recursion wish */
	reply[3] = 0x80 | (uint8_t)query->code; /* recursion is available */
	const uint8_t counts[] = { 0, len > HEADER_LEN, 0, address.len > 0, 0, 0, 0, 0 };
	memcpy(reply + 4, counts, sizeof(counts));
	if (address.len == 0)
		return len;
	const uint8_t record[] = {
		0xc0, HEADER_LEN, 0, (uint8_t)query->type, 0, CLASS_INTERNET, 0, 0, 0, TTL_S, 0, (uint8_t)address.len,
	};
	memcpy(reply + len, record, sizeof(record));
	memcpy(reply + len + sizeof(record), address.ptr, address.len);
	return len + sizeof(record) + address.len;
}
