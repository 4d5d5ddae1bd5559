#include "audit/reader.h"
#include "audit/runs.h"
#include "base/file.h"

#include <fcntl.h>
#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include <cmocka.h>

static struct arena arena;
static struct caller caller = { .arena = &arena };
static struct log_reader reader = { .fd = -1 };
static int folder = -1;

static int make_state(void **state)
{
	struct error err;
	(void)state;
	caller.state = mkdtemp(arena_printf(&arena, "/tmp/ambit-audit-XXXXXX"));
	return caller.state && caller_open_state(&caller, RUNS_FOLDER, &folder, &err) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)status, (void)kind, (void)place;
	return remove(path);
}

static int remove_state(void **state)
{
	(void)state;
	fd_close(&folder);
	const int result = nftw(caller.state, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
	arena_free(&arena);
	return result;
}

static struct audit *start(void)
{
	struct audit *audit = NULL;
	struct error err;
	assert_true(audit_open(&caller, NULL, "/work", &audit, &err));
	return audit;
}

static void open_last(void)
{
	const struct strings logs = runs_list(&arena, folder, RUNS_LOG, NULL, "/work");
	fd_close(&reader.fd);
	reader = (struct log_reader){ .fd = logs.count > 0 ? openat(folder, logs.items[0], O_RDONLY | O_CLOEXEC) : -1 };
	assert_true(reader.fd >= 0);
}

static uint64_t number(const struct log_line *line, enum log_field field)
{
	uint64_t value = 0;
	return span_to_number(line->fields[field], UINT64_MAX, &value) ? value : 0;
}

static void repeats_are_counted(void **state)
{
	struct audit *const audit = start();
	struct log_line line;
	struct tm parts = { 0 };
	(void)state;
	for (size_t i = 0; i < 1000000; i++)
		assert_true(
			audit_record(audit, &(struct audit_event){ AUDIT_TRAFFIC, .subject = "a.test", .sent = 2 }));
	audit_close(audit, 7, true);
	open_last();
	assert_true(log_read(&reader, &line) && number(&line, LOG_COUNT) == 1 && number(&line, LOG_SENT) == 2);
	assert_non_null(strptime(arena_copy(&arena, line.fields[LOG_TIME]), "%Y-%m-%dT%H:%M:%S.", &parts));
	assert_in_range(time(NULL) + 1 - timegm(&parts), 0, 600);
	uint64_t count = 0;
	size_t lines = 0;
	for (; log_read(&reader, &line) && line.fields[LOG_REPEAT].len > 0; lines++)
		count += number(&line, LOG_COUNT);
	assert_true(count == 999999 && lines < 10);
	assert_true(log_line_is(&line, AUDIT_EXIT) && number(&line, LOG_STATUS) == 7);
}

static void a_flood_is_bounded_and_hides_no_other_kind(void **state)
{
	struct audit *const audit = start();
	struct log_line line;
	char text[2000];
	uint64_t count = 0;
	bool found = false;
	(void)state;
	for (size_t i = 0; i < 100000; i++) {
		snprintf(text, sizeof(text), "%zu\x1b%1900s", i, "");
		const struct audit_event event = { AUDIT_REQUEST, .subject = i % 2 ? text : "a.test", .detail = text };
		assert_true(audit_record(audit, &event));
	}
	audit_record(audit, &(struct audit_event){ AUDIT_REQUEST, .refused = true, .detail = "DELETE /late" });
	audit_close(audit, 0, true);
	open_last();
	while (log_read(&reader, &line)) {
		count += number(&line, LOG_COUNT);
		found = found || span_is(line.fields[LOG_DETAIL], "DELETE /late");
	}
	assert_true(found && count == 100001 && reader.damaged == 0);
	assert_in_range(lseek(reader.fd, 0, SEEK_END), 1 << 20, 3 << 20);
}

static void old_logs_go_but_never_a_live_one(void **state)
{
	struct audit *const live = start();
	const char *const name = runs_list(&arena, folder, RUNS_LOG, NULL, NULL).items[0];
	(void)state;
	for (size_t i = 0; i < 5 * RUNS_KEPT; i++)
		audit_close(start(), 0, true);
	assert_in_range(runs_list(&arena, folder, RUNS_LOG, NULL, NULL).count, RUNS_KEPT, 4 * RUNS_KEPT);
	runs_prune(folder);
	assert_int_equal(runs_list(&arena, folder, RUNS_LOG, NULL, NULL).count, RUNS_KEPT + 1);
	assert_int_equal(faccessat(folder, name, F_OK, 0), 0);
	audit_close(live, 0, true);
}

static void only_flat_objects_are_lines(void **state)
{
	static const char *const bad[] = {
		"",
		"{}",
		"{\"v\":1}",
		"{\"v\":1,\"event\":\"a\",}",
		"{\"v\":1,\"event\":\"a\"}x",
		"{\"v\":1,\"event\":\"a\\\"}",
		"{\"v\":1,\"event\":\"\x1b\"}",
		"{\"v\":1,\"event\":[]}",
	};
	struct log_line line;
	(void)state;
	for (size_t i = 0; i < COUNT(bad); i++)
		assert_false(log_line_parse(span_of(bad[i]), &line));
	assert_true(log_line_parse(SPAN("{ \"v\" : 1 , \"event\":\"a\\\"\\\\\" }\r\n"), &line));
	assert_true(span_is(line.fields[LOG_EVENT], "a\\\"\\\\"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(repeats_are_counted),
		cmocka_unit_test(a_flood_is_bounded_and_hides_no_other_kind),
		cmocka_unit_test(old_logs_go_but_never_a_live_one),
		cmocka_unit_test(only_flat_objects_are_lines),
	};
	return cmocka_run_group_tests(tests, make_state, remove_state);
}
