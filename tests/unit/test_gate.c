#include "base/file.h"
#include "gate/company.h"
#include "gate/dns.h"
#include "gate/head.h"
#include "gate/hello.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#define SERVER_NAME(name) "\0\0\0\x0b\0\x09\0\0\x06" name
#define OTHER_EXTENSION "\0\x2b\0\x03\x02\x03\x04"
#define DNS_HEAD "\x12\x34\x01\0\0\x01\0\0\0\0\0\0"

static size_t below(unsigned *seed, size_t bound)
{
	return (size_t)rand_r(seed) % bound;
}

static void add_vector(struct buf *out, size_t width, struct span content)
{
	while (width-- > 0)
		buf_add_char(out, (char)(content.len >> 8 * width));
	buf_add(out, content);
}

/* With a seed, in records of random sizes. */
static void make_hello(struct span extensions, unsigned *seed, struct buf *stream)
{
	AUTO_BUF struct buf body = { 0 };
	AUTO_BUF struct buf message = { 0 };
	buf_printf(&body, "\3\3%32s", "random");
	buf_add(&body, SPAN("\0\0\2\x13\1\1\0"));
	add_vector(&body, 2, extensions);
	buf_add_char(&message, 1);
	add_vector(&message, 3, buf_span(&body));
	for (struct span rest = buf_span(&message); rest.len > 0;) {
		const size_t len = seed ? 1 + below(seed, 20) : 16384;
		buf_add(stream, SPAN("\x16\3\1"));
		add_vector(stream, 2, span_head(rest, len));
		rest = span_skip(rest, len);
	}
}

static void no_split_changes_the_server_name(void **state)
{
	static const struct {
		struct span extensions;
		const char *name; /* NULL: refused */
	} cases[] = {
		{ SPAN_INIT(OTHER_EXTENSION SERVER_NAME("A.test") OTHER_EXTENSION), "a.test" },
		{ SPAN_INIT(SERVER_NAME("a.tes.")), "a.tes" },
		{ SPAN_INIT(OTHER_EXTENSION), "" },
		{ SPAN_INIT(SERVER_NAME("b.test") SERVER_NAME("a.test")), NULL },
		{ SPAN_INIT("\0\0\0\x0a\0\x08\0\0\1x\0\0\1y"), NULL },
		{ SPAN_INIT("\0\0\0\x06\0\x04\1\0\1x"), NULL },
		{ SPAN_INIT(SERVER_NAME("a.te\0t")), NULL },
		{ SPAN_INIT(SERVER_NAME("a.test") "\0"), NULL },
		{ SPAN_INIT(SERVER_NAME("a.tes")), NULL },
	};
	unsigned seed = 1;
	char name[HOST_NAME_SIZE];
	(void)state;
	for (size_t round = 0; round < 50 * COUNT(cases); round++) {
		AUTO_BUF struct buf stream = { 0 };
		const char *const wanted = cases[round % COUNT(cases)].name;
		make_hello(cases[round % COUNT(cases)].extensions, round < COUNT(cases) ? NULL : &seed, &stream);
		for (size_t len = 0; len < stream.len; len++)
			assert_int_equal(hello_parse(span_make(stream.ptr, len), name), HELLO_PARTIAL);
		buf_add(&stream, span_head(SPAN("\x17\3\3\0\1x"), below(&seed, 7)));
		assert_int_equal(hello_parse(buf_span(&stream), name), wanted ? HELLO_WHOLE : HELLO_BAD);
		if (wanted)
			assert_string_equal(name, wanted);
	}
}

static void only_a_hello_within_the_limit_is_read(void **state)
{
	static const char padding[HELLO_MAX];
	static const struct span others[] = { SPAN_INIT("G"), SPAN_INIT("\x16\3\1\0\0"), SPAN_INIT("\x16\3\1\0\1\2") };
	char name[HOST_NAME_SIZE];
	(void)state;
	for (size_t i = 0; i < COUNT(others); i++)
		assert_int_equal(hello_parse(others[i], name), HELLO_BAD);
	for (size_t len = HELLO_MAX - 200; len <= HELLO_MAX; len += 200) {
		AUTO_BUF struct buf extensions = { 0 };
		AUTO_BUF struct buf stream = { 0 };
		buf_add(&extensions, SPAN(SERVER_NAME("a.test") "\0\x15"));
		add_vector(&extensions, 2, span_make(padding, len));
		make_hello(buf_span(&extensions), NULL, &stream);
		assert_int_equal(hello_parse(buf_span(&stream), name), len < HELLO_MAX ? HELLO_WHOLE : HELLO_BAD);
	}
}

static void dns_questions(void **state)
{
	static const struct {
		struct span message;
		enum dns_code code;
	} cases[] = {
		{ SPAN_INIT(DNS_HEAD "\1X\4test\0\0\1\0\1extra"), DNS_OK },
		{ SPAN_INIT(DNS_HEAD "\6x.test\0\0\1\0\1"), DNS_NO_SUCH_NAME },
		{ SPAN_INIT(DNS_HEAD "\2x\n\0\0\1\0\1"), DNS_NO_SUCH_NAME },
		{ SPAN_INIT(DNS_HEAD "\0\0\1\0\1"), DNS_NO_SUCH_NAME },
		{ SPAN_INIT(DNS_HEAD "\1x\0\0\1\0\3"), DNS_NOT_IMPLEMENTED },
		{ SPAN_INIT("\x12\x34\x28\0\0\1\0\0\0\0\0\0"), DNS_NOT_IMPLEMENTED },
		{ SPAN_INIT(DNS_HEAD "\xc0\x0c\0\1\0\1"), DNS_MALFORMED },
		{ SPAN_INIT(DNS_HEAD "\1x\0\0\1\0"), DNS_MALFORMED },
		{ SPAN_INIT("\x12\x34\1\0\0\2\0\0\0\0\0\0\1x\0\0\1\0\1"), DNS_MALFORMED },
	};
	static const char answer[] =
		"\x12\x34\x85\x80\0\1\0\1\0\0\0\0\1X\4test\0\0\1\0\1\xc0\x0c\0\1\0\1\0\0\0<\0\4wxyz";
	AUTO_BUF struct buf long_name = { 0 };
	struct dns_query query;
	uint8_t reply[DNS_REPLY_MAX];
	(void)state;
	for (size_t i = COUNT(cases); i-- > 0;) {
		assert_true(dns_parse(cases[i].message, &query));
		assert_int_equal(query.code, cases[i].code);
	}
	assert_string_equal(query.name, "x.test");
	assert_int_equal(dns_reply(&query, SPAN("wxyz"), reply), sizeof(answer) - 1);
	assert_memory_equal(reply, answer, sizeof(answer) - 1);
	assert_false(dns_parse(span_make(answer, sizeof(answer)), &query));
	assert_false(dns_parse(span_head(SPAN(DNS_HEAD), 11), &query));
	buf_add(&long_name, SPAN(DNS_HEAD));
	for (size_t labels = 1; labels <= 128; labels++) {
		buf_add(&long_name, SPAN("\1x\0\0\1\0\1"));
		assert_true(dns_parse(buf_span(&long_name), &query));
		assert_int_equal(query.code, labels < 128 ? DNS_OK : DNS_MALFORMED);
		buf_resize(&long_name, long_name.len - 5);
	}
}

/* Sends the head and "after" in random pieces, and checks that exactly the head is taken. */
static void read_in_pieces(const char *text, unsigned *seed, struct buf *head)
{
	AUTO_BUF struct buf stream = { 0 };
	int ends[2];
	char left[16] = "";
	enum head state = HEAD_PARTIAL;
	buf_printf(&stream, "%safter", text);
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
	for (struct span rest = buf_span(&stream); rest.len > 0;) {
		const size_t len = 1 + below(seed, 12);
		assert_true(fd_write(ends[0], span_head(rest, len)));
		rest = span_skip(rest, len);
		state = state == HEAD_PARTIAL ? head_read(ends[1], head) : state;
	}
	assert_int_equal(state, HEAD_WHOLE);
	assert_int_equal(recv(ends[1], left, sizeof(left) - 1, 0), 5);
	assert_string_equal(left, "after");
	fd_close(&ends[0]);
	fd_close(&ends[1]);
}

static void no_split_changes_a_connect(void **state)
{
	static const char *const cases[][2] = {
		{ "CONNECT A.test.:443 HTTP/1.1\r\nHost: b.test\r\nContent-Length: 0\r\n\r\n", "a.test" },
		{ "CONNECT [2001:DB8::1]:22 HTTP/1.0\n\n", "[2001:db8::1]:22" },
		{ "CONNECT a.test HTTP/1.1\r\n\r\n", "" },
		{ "CONNECT a.test:65979 HTTP/1.1\r\n\r\n", "" },
		{ "CONNECT b.test@a.test:443 HTTP/1.1\r\n\r\n", "" },
		{ "CONNECT  a.test:443 HTTP/1.1\r\n\r\n", "" },
		{ "CONNECT a.test:443 HTTP/2\r\n\r\n", "" },
		{ "connect a.test:443 HTTP/1.1\r\n\r\n", "" },
		{ "CONNECT a.test:443 HTTP/1.1\r\ncontent-length: 5\r\n\r\n", "" },
		{ "CONNECT a.test:443 HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n", "" },
		{ "CONNECT a.test:443 HTTP/1.1\r\nA: b\r\n folded: c\r\n\r\n", "" },
		{ "CONNECT a.test:443 HTTP/1.1\r\nA: b\rC: d\r\n\r\n", "" },
		{ "CONNECT a.test:443 HTTP/1.1\r\nno-colon\r\n\r\n", "" },
	};
	unsigned seed = 2;
	(void)state;
	for (size_t round = 0; round < 30 * COUNT(cases); round++) {
		AUTO_BUF struct buf head = { 0 };
		char name[HOST_NAME_SIZE];
		char text[HOST_TEXT_SIZE];
		uint16_t port = 0;
		read_in_pieces(cases[round % COUNT(cases)][0], &seed, &head);
		const bool good = head_parse_connect(buf_span(&head), name, &port);
		assert_string_equal(good ? host_port_format(name, port, text) : "", cases[round % COUNT(cases)][1]);
	}
	assert_int_equal(head_parse_status(SPAN("HTTP/1.0 200\r\n\r\n")), 200);
	assert_int_equal(head_parse_status(SPAN("SSH-2.0 200\r\n\r\n")), 0);
}

static void no_proxy_entries(void **state)
{
	static const struct {
		const char *list;
		const char *name;
		bool direct;
	} cases[] = {
		{ "NO_PROXY=*", "a.test", true },
		{ "NO_PROXY=x.test, Corp.Test. y.test", "a.corp.test", true },
		{ "NO_PROXY=.corp.test", "corp.test", true },
		{ "no_proxy=*.corp.test:443", "a.corp.test", true },
		{ "NO_PROXY=10.0.0.0/9", "10.127.0.1", true },
		{ "NO_PROXY=2001:db8::/32", "2001:db8::1", true },
		{ "NO_PROXY=[2001:db8::1]:443", "2001:db8::1", true },
		{ "NO_PROXY=10.0.0.0/9", "10.128.0.1", false },
		{ "NO_PROXY=corp.test", "evilcorp.test", false },
		{ "NO_PROXY=corp.test:80", "corp.test", false },
		{ "NO_PROXY=,, ,.", "a.test", false },
	};
	(void)state;
	for (size_t i = 0; i < COUNT(cases); i++) {
		const char *const envp[] = { "HTTPS_PROXY=proxy.test:3128", cases[i].list, NULL };
		const char *const url = company_proxy_for(&(struct caller){ .envp = envp }, cases[i].name, HTTPS_PORT);
		assert_int_equal(url == NULL, cases[i].direct);
	}
}

static void proxy_urls(void **state)
{
	static const struct {
		const char *url;
		uint16_t port; /* 0: refused */
		const char *basic;
	} cases[] = {
		{ " HTTP://p.test/ ", 80, NULL },         { "p.test:3128", 3128, NULL },
		{ "http://a:b@p.test:1", 1, "YTpi\r" },   { "http://a@p.test:1", 1, "YTo=\r" },
		{ "a:%0d%0a@p.test:1", 1, "YToNCg==\r" }, { "a:b/@%@p.test:1", 1, "YTpiL0Al\r" },
		{ "https://p.test:1", 0, NULL },          { "http://p.test:0", 0, NULL },
	};
	(void)state;
	for (size_t i = 0; i < COUNT(cases); i++) {
		AUTO_BUF struct buf request = { 0 };
		struct company_proxy proxy;
		assert_int_equal(company_proxy_parse(cases[i].url, &proxy), cases[i].port != 0);
		if (cases[i].port == 0)
			continue;
		assert_string_equal(proxy.name, "p.test");
		assert_int_equal(proxy.port, cases[i].port);
		company_proxy_request(&proxy, "2001:db8::1", HTTPS_PORT, &request);
		assert_true(span_starts(buf_span(&request), SPAN("CONNECT [2001:db8::1]:443 HTTP/1.1\r\n")));
		assert_int_equal(strstr(buf_text(&request), cases[i].basic ? cases[i].basic : "Basic") != NULL,
				 cases[i].basic != NULL);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_split_changes_the_server_name),
		cmocka_unit_test(only_a_hello_within_the_limit_is_read),
		cmocka_unit_test(dns_questions),
		cmocka_unit_test(no_split_changes_a_connect),
		cmocka_unit_test(no_proxy_entries),
		cmocka_unit_test(proxy_urls),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
