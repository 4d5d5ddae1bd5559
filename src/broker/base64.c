#include "broker/base64.h"

#include <openssl/evp.h>

void base64_encode(struct buf *out, struct span bytes)
{
	unsigned char *const room = (unsigned char *)buf_reserve(out, bytes.len / 3 * 4 + 4);
	buf_resize(out, out->len + (size_t)EVP_EncodeBlock(room, (const unsigned char *)bytes.ptr, (int)bytes.len));
}

bool base64_decode(struct buf *out, struct span text)
{
	unsigned char *const room = (unsigned char *)buf_reserve(out, text.len);
	const int len = EVP_DecodeBlock(room, (const unsigned char *)text.ptr, (int)text.len);
	const int padding = span_ends(text, SPAN("=")) + span_ends(text, SPAN("=="));
	buf_resize(out, out->len + (len >= padding ? (size_t)(len - padding) : 0));
	return len >= padding;
}
