#include "broker_drive.h"

#include "base/confine.h"
#include "base/file.h"
#include "base/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cmocka.h>

#define SIGNED "Host: api.test\r\nAuthorization: Bearer " DRIVE_PLACEHOLDER "\r\n"

static size_t below(size_t bound)
{
	static uint64_t state = 1;
	state = state * 6364136223846793005U + 1442695040888963407U;
	return (size_t)(state >> 33) % bound;
}

static void add_random(struct buf *out, const char *alphabet, size_t len)
{
	while (len-- > 0)
		buf_add_char(out, alphabet[below(strlen(alphabet))]);
}

/* Two letters make secrets that overlap themselves and each other. */
static void test_masking_ignores_the_cut(void **state)
{
	(void)state;
	for (size_t round = 0; round < 1500; round++) {
		const char *const alphabet = round % 2 ? "ab" : "abcdefghXYZ0123-/+ \"";
		struct buf values[2] = { 0 };
		AUTO_BUF struct buf text = { 0 };
		add_random(&values[0], alphabet, 1 + below(90));
		add_random(&values[1], alphabet, 16 + below(40));
		for (size_t part = below(12); part > 0; part--) {
			const struct span value = buf_span(&values[below(2)]);
			buf_add(&text, span_head(value, below(2) ? value.len : below(value.len)));
			add_random(&text, alphabet, below(3) * below(40));
		}
		struct mask *const mask = mask_new((struct span[]){ buf_span(&values[0]), buf_span(&values[1]) }, 2);
		for (size_t i = 0; i < 2; i++) {
			assert_true(drive_mask_holds(mask, buf_span(&values[i]), buf_span(&text), 1 + below(70)));
			buf_free(&values[i]);
		}
		mask_free(mask);
	}
}

static long locked_kib(void)
{
	char status[4096] = { 0 };
	AUTO_FD int file = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
	assert_true(read(file, status, sizeof(status) - 1) > 0);
	const char *const field = strstr(status, "VmLck:");
	return field ? strtol(field + strlen("VmLck:"), NULL, 10) : -1;
}

/* Each rotation of a secret makes a new mask. */
static void test_a_mask_gives_its_locked_memory_back(void **state)
{
	(void)state;
	const long before = locked_kib();
	struct mask *const mask = mask_new(&SPAN(DRIVE_VALUE), 1);
	assert_true(locked_kib() > before);
	mask_free(mask);
	assert_int_equal(locked_kib(), before);
}

static void test_only_secrets_are_masked(void **state)
{
	AUTO_BUF struct buf text = { 0 };
	AUTO_BUF struct buf out = { 0 };
	(void)state;
	add_random(&text, "made-up+7Qx/", 100000);
	buf_add(&text, span_head(SPAN(DRIVE_VALUE), sizeof(DRIVE_VALUE) - 2));
	drive_mask(drive_site()->mask, buf_span(&text), 1000, &out);
	assert_string_equal(buf_text(&out), buf_text(&text));
}

static size_t count_held(const char *text)
{
	struct masking masking = { 0 };
	const size_t passed = mask_feed(drive_site()->mask, &masking, span_of(text), false).len;
	masking_free(&masking);
	return strlen(text) - passed;
}

static void test_what_is_held_back_confirms_no_guess(void **state)
{
	(void)state;
	assert_int_equal(count_held("data: made-up+7Q"), 10);
	assert_int_equal(count_held("data: made-up+7J"), 10);
	assert_int_equal(count_held("data: made-up+7Q\n\n"), 0);
	assert_int_equal(count_held("data: {\"made-up\"}"), 0);
	assert_int_equal(count_held("data: 0123456789"), 0);
}

static void mutate(struct span seed, struct buf *out)
{
	static const char *const parts[] = {
		"\r\n",      "\n", "\r", " ", ":", "0", "Content-Length: 2\r\n", "Transfer-Encoding: chunked\r\n",
		DRIVE_VALUE,
	};
	for (size_t edits = below(3); edits > 0; edits--) {
		const size_t at = below(seed.len + 1);
		buf_add(out, span_head(seed, at));
		buf_add(out, span_of(below(4) ? parts[below(COUNT(parts))] : ""));
		seed = span_skip(seed, at + below(3));
	}
	buf_add(out, seed);
}

static void check_messages(bool (*drive)(struct span, size_t, struct buf *), const char *const *seeds)
{
	for (; *seeds; seeds++) {
		AUTO_BUF struct buf sent = { 0 };
		assert_true(drive(span_of(*seeds), 1, &sent));
		assert_int_not_equal(sent.len, 0);
		for (size_t round = 0; round < 3000; round++) {
			AUTO_BUF struct buf text = { 0 };
			mutate(span_of(*seeds), &text);
			if (!drive_http_holds(drive, buf_span(&text), 1 + below(20)))
				fail_msg("%s", buf_text(&text));
		}
	}
}

static void test_requests_go_out_as_checked(void **state)
{
	static const char *const seeds[] = {
		"GET /v1/a?b=c HTTP/1.1\r\n" SIGNED "Range: bytes=500-600\r\nEmpty:\r\n\r\n",
		"POST /v1 HTTP/1.1\r\n" SIGNED "Content-Length: 5\r\n\r\nhelloGET / HTTP/1.1\r\n\r\n",
		"POST /v1 HTTP/1.1\r\n" SIGNED
		"Transfer-Encoding: chunked\r\n\r\n2;a=b\r\nhe\r\n1\r\ny\r\n0\r\nA: b\r\n\r\n",
		"GET /v1 HTTP/1.1\r\n" SIGNED "Connection: upgrade\r\nUpgrade: websocket\r\n\r\n",
		"GET / HTTP/1.0\r\n\r\n",
		NULL,
	};
	(void)state;
	check_messages(drive_request, seeds);
}

static void test_responses_come_back_masked(void **state)
{
	static const char *const seeds[] = {
		"HTTP/1.1 200 " DRIVE_VALUE "\r\nA: " DRIVE_VALUE "\r\nContent-Length: 33\r\n\r\n" DRIVE_VALUE,
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: "
		"chunked\r\n\r\n7\r\nmade-up\r\n1a\r\n+7Qx/Lm2Vb9Kd4Rt6Yh1Zc8Wn3\r\n"
		"0\r\nA: " DRIVE_VALUE "\r\n\r\n",
		"HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n",
		"HTTP/1.1 206 Partial\r\nContent-Range: bytes 0-2/3\r\nContent-Length: 3\r\n\r\nabc",
		NULL,
	};
	(void)state;
	check_messages(drive_response, seeds);
}

static void test_websocket_messages_survive_any_fragments(void **state)
{
	const struct span message = SPAN("a " DRIVE_VALUE " made-up");
	(void)state;
	for (size_t round = 0; round < 1000; round++) {
		AUTO_BUF struct buf frames = { 0 };
		AUTO_BUF struct buf got = { 0 };
		for (struct span rest = message; rest.len > 0;) {
			const struct span part = span_head(rest, below(20));
			const int first = (frames.len == 0 ? 1 : 0) | (part.len == rest.len ? 0x80 : 0);
			buf_printf(&frames, "%c%c%.*s%s", first, (int)part.len, SPAN_ARG(part),
				   below(3) ? "" : "\x89\x01.");
			rest = span_skip(rest, part.len);
		}
		assert_true(drive_websocket(buf_span(&frames), 1 + below(9), &got));
		assert_string_equal(buf_text(&got), "a ********************************* made-up");
	}
}

static void test_bad_websocket_frames_are_refused(void **state)
{
	static const struct span cases[] = {
		SPAN_INIT("\xc1\x00"),         SPAN_INIT("\x81\x80"), SPAN_INIT("\x83\x00"),
		SPAN_INIT("\x80\x00"),         SPAN_INIT("\x09\x00"), SPAN_INIT("\x01\x00\x81\x00"),
		SPAN_INIT("\x89\x7e\x01\x00"),
	};
	(void)state;
	for (size_t i = 0; i < COUNT(cases); i++) {
		AUTO_BUF struct buf got = { 0 };
		assert_false(drive_websocket(cases[i], 1, &got));
	}
}

static void test_ranges_need_their_margins(void **state)
{
	static const struct {
		const char *asked;
		const char *answered;
		const char *described; /* NULL: refused */
	} cases[] = {
		{ "bytes=100-199", "bytes 90-209/999", "bytes 100-199/999" },
		{ "bytes=100-199", "bytes 91-209/999", NULL },
		{ "bytes=100-199", "bytes 90-199/*", "bytes 100-189/*" },
		{ "bytes=100-199", "bytes 90-105/999", NULL },
		{ "bytes=100-199", "bytes 90-105/106", "bytes 100-105/106" },
		{ "bytes=100-", "bytes 90-94/95", "bytes */95" },
		{ "bytes=-5", "bytes 85-99/100", "bytes 95-99/100" },
		{ "bytes=-5", "bytes 85-99/*", NULL },
		{ "bytes=9-1", "bytes 0-99/100", NULL },
		{ "bytes=0-1", "", NULL },
	};
	(void)state;
	for (size_t i = 0; i < COUNT(cases); i++) {
		struct range range = { 0 };
		struct http response = { 0 };
		AUTO_BUF struct buf text = { 0 };
		AUTO_BUF struct buf out = { 0 };
		buf_printf(&text, "HTTP/1.1 206 Partial\r\nContent-Range: %s\r\n\r\n", cases[i].answered);
		drive_http(&response, HTTP_RESPONSE, buf_span(&text), SIZE_MAX, &out);
		range_ask(&range, span_of(cases[i].asked), 10, &out);
		assert_int_equal(range_answer(&range, &response, 10), cases[i].described != NULL);
		range_describe(&range, &out);
		assert_true(!cases[i].described || strstr(buf_text(&out), cases[i].described));
		http_free(&response);
	}
}

static void test_value_cannot_add_a_header(void **state)
{
	static const char *const values[] = { " made-up\n", "made-up\r\nAdded: 1" };
	(void)state;
	for (size_t i = 0; i < COUNT(values); i++) {
		struct sites sites = { 0 };
		struct wire message = { 0 };
		struct http request = { 0 };
		struct swap swap;
		struct error err;
		AUTO_BUF struct buf grant = { 0 };
		AUTO_BUF struct buf out = { 0 };
		drive_grant(&grant, values[i]);
		wire_open(&message, buf_span(&grant));
		assert_true(sites_take(&sites, &message, &err));
		drive_http(&request, HTTP_REQUEST, SPAN("GET /v1 HTTP/1.1\r\n" SIGNED "\r\n"), SIZE_MAX, &out);
		assert_int_equal(swap_head(sites.all.items[0], &request, &swap, &out), i == 0);
		assert_int_equal(strstr(buf_text(&out), "Bearer made-up\r\n") != NULL, i == 0);
		http_free(&request);
		sites_free(&sites);
	}
}

/* Exits with how many ways out were open. */
static int try_ways_out(void *confined)
{
	struct error err;
	if (*(const bool *)confined && !confine_system_calls("broker", &err))
		return 100;
	const long results[] = {
		syscall(SYS_openat, AT_FDCWD, "/dev/null", O_RDONLY),
		syscall(SYS_socket, AF_UNIX, SOCK_STREAM, 0),
		syscall(SYS_connect, -1, NULL, 0) < 0 && errno == ENOSYS ? -1 : 0,
		syscall(SYS_execve, "", NULL, NULL) < 0 && errno == ENOSYS ? -1 : 0,
		syscall(SYS_kill, getpid(), 0),
		syscall(SYS_mmap, NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
	};
	int open = 0;
	for (size_t i = 0; i < COUNT(results); i++)
		open += results[i] != -1;
	return (int)syscall(SYS_exit_group, open);
}

static void test_filter_leaves_no_way_out(void **state)
{
	(void)state;
	assert_int_equal(spawn_wait(spawn_process(0, try_ways_out, &(bool){ false })), 6);
	assert_int_equal(spawn_wait(spawn_process(0, try_ways_out, &(bool){ true })), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_masking_ignores_the_cut),
		cmocka_unit_test(test_a_mask_gives_its_locked_memory_back),
		cmocka_unit_test(test_only_secrets_are_masked),
		cmocka_unit_test(test_what_is_held_back_confirms_no_guess),
		cmocka_unit_test(test_requests_go_out_as_checked),
		cmocka_unit_test(test_responses_come_back_masked),
		cmocka_unit_test(test_websocket_messages_survive_any_fragments),
		cmocka_unit_test(test_bad_websocket_frames_are_refused),
		cmocka_unit_test(test_ranges_need_their_margins),
		cmocka_unit_test(test_value_cannot_add_a_header),
		cmocka_unit_test(test_filter_leaves_no_way_out),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
