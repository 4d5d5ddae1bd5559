/* When the broker may count an event in place of waiting for the log. */
#include "base/file.h"
#include "broker/link.h"
#include "broker/protocol.h"

#include <setjmp.h>
#include <sys/socket.h>

#undef fail
#include <cmocka.h>

static void count_reply(void *context, const char *problem, int fd)
{
	(void)problem, (void)fd;
	++*(int *)context;
}

static void reply(struct link *link, uint64_t id, const char *problem)
{
	AUTO_BUF struct buf bytes = { 0 };
	struct wire message = { 0 };
	wire_begin(&bytes, BROKER_REPLY);
	wire_put_number(&bytes, id);
	wire_put(&bytes, span_of(problem));
	wire_open(&message, buf_span(&bytes));
	assert_true(link_take_reply(link, &message));
}

/* Two requests wait for the log, and the first gets its answer. Returns whether a third, like the second, need not. */
static bool third_passes(const char *first_subject, const char *problem)
{
	static struct link link;
	const struct audit_event first = { .subject = first_subject, .detail = "GET /" };
	const struct audit_event second = { .subject = "a.test", .detail = "GET /" };
	int ends[2];
	int replies = 0;
	struct ask asks[] = { { .done = count_reply, .context = &replies },
			      { .done = count_reply, .context = &replies } };
	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
	link_init(&link, ends[0]);
	assert_false(link_record(&link, &asks[0], &first));
	assert_false(link_record(&link, &asks[1], &second));
	reply(&link, asks[0].id, problem);
	assert_int_equal(replies, 1);
	const bool passes = link_record(&link, NULL, &second);
	link_cancel(&link, &asks[1]);
	link_free(&link);
	fd_close(&ends[0]);
	fd_close(&ends[1]);
	return passes;
}

static void any_confirmation_of_the_same_event_counts(void **state)
{
	(void)state;
	assert_true(third_passes("a.test", ""));
	assert_false(third_passes("b.test", ""));
	assert_false(third_passes("a.test", "the log is full"));
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(any_confirmation_of_the_same_event_counts) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
