#include "github_drive.h"

#include "broker/github_push.h"

#include <setjmp.h>
#include <stdarg.h>

#undef fail
#include <cmocka.h>

#define ZERO "0000000000000000000000000000000000000000"
#define OID "0123456789abcdef0123456789ABCDEF01234567"
#define LONG_OID OID "0123456789abcdef01234567"
#define UPDATE(ref) ZERO " " OID " " ref
#define TASK UPDATE("refs/heads/task/1")
#define MAIN UPDATE("refs/heads/main")
#define CAPS "& report-status-v2 side-band-64k"
#define CERT "push-cert" CAPS "|certificate version 0.1\n|pusher A B 1 +0000\n|\n|"
#define SIGNATURE "-----BEGIN PGP SIGNATURE-----\n|\n|" LONG_OID "\n|-----END PGP SIGNATURE-----\n|"

/* "|" ends a packet, "&" is a NUL, and what follows the last "|" is sent as it is. */
static void encode(struct buf *body, const char *text)
{
	struct span rest = span_of(text);
	while (memchr(rest.ptr, '|', rest.len)) {
		const struct span packet = span_cut(&rest, '|');
		buf_printf(body, "%04zx", packet.len + 4);
		for (size_t i = 0; i < packet.len; i++)
			buf_add_char(body, (char)(packet.ptr[i] == '&' ? '\0' : packet.ptr[i]));
	}
	buf_add(body, rest);
}

static const struct {
	enum role_name least;
	const char *text;
} pushes[] = {
	{ BRANCHES, "0000" },
	{ BRANCHES, TASK CAPS "|0000PACK" MAIN },
	{ BRANCHES, TASK "/deep\n|" UPDATE("refs/heads/fix-1") "|0000" },
	{ BRANCHES, OID " " ZERO " refs/heads/task/1" CAPS "|0000" },
	{ BRANCHES, LONG_OID " " LONG_OID " refs/heads/task/\xc3\xa9|0000" },
	{ BRANCHES, "shallow " OID "\n|" TASK CAPS "|shallow " OID "|0000" },
	{ BRANCHES, CERT TASK "\n|" SIGNATURE "push-cert-end\n|0000PACK" },
	{ WRITE, MAIN CAPS "|0000PACK" },
	{ WRITE, OID " " ZERO " refs/heads/main" CAPS "|0000" },
	{ WRITE, TASK CAPS "|" MAIN "|" TASK "2|0000" },
	{ WRITE, TASK CAPS "|shallow " OID "|" MAIN "&refs/heads/task/1|0000" },
	{ WRITE, UPDATE("refs/tags/task/1") "|0000" },
	{ WRITE, UPDATE("refs/heads/Task/1") "|0000" },
	{ WRITE, UPDATE("refs/heads/x/task/1") "|0000" },
	{ WRITE, UPDATE("refs/heads/fix-12") "|0000" },
	{ WRITE, CERT MAIN "\n|" SIGNATURE "push-cert-end\n|0000" },
	{ WRITE, CERT TASK "\n|" SIGNATURE MAIN "\n|" SIGNATURE "push-cert-end\n|0000" },
	{ WRITE, CERT TASK "\n|" SIGNATURE "push-cert-end\n|" MAIN "|0000" },
	{ WRITE, TASK "|" CERT MAIN "\n|push-cert-end\n|0000" },
	{ ROLES, CERT "x\n" MAIN "\n|push-cert-end\n|0000" },
	{ ROLES, CERT "0000|" OID " " OID " refs/heads/main\n|push-cert-end\n|0000" },
	{ ROLES, CERT "0000&\n|push-cert-end\n|0000" },
	{ ROLES, CERT TASK "\n|0000" },
	{ ROLES, UPDATE("refs/heads/task/../main") "|0000" },
	{ ROLES, UPDATE("refs/heads/task/./1") "|0000" },
	{ ROLES, UPDATE("refs/heads/task//1") "|0000" },
	{ ROLES, UPDATE("refs/heads/task/1..2") "|0000" },
	{ ROLES, TASK "\n" MAIN "|0000" },
	{ ROLES, TASK " refs/heads/main|0000" },
	{ ROLES, UPDATE("HEAD") "|0000" },
	{ ROLES, ZERO " " LONG_OID " refs/heads/task/1|0000" },
	{ ROLES, "shallow x|0000" },
	{ ROLES, "unknown|0000" },
	{ ROLES, TASK "|0001" },
	{ ROLES, TASK "|00040000" },
	{ ROLES, TASK "|ffff" },
	{ ROLES, TASK "|+000" },
	{ ROLES, TASK CAPS "|" },
	{ ROLES, "" },
};

static void every_command_is_held_to_branches(void **state)
{
	(void)state;
	for (size_t i = 0; i < COUNT(pushes); i++) {
		AUTO_BUF struct buf body = { 0 };
		encode(&body, pushes[i].text);
		if (drive_least(&push_head, buf_span(&body)) != pushes[i].least)
			fail_msg("%s", pushes[i].text);
	}
}

static void reads_and_damage_keep_verdicts_consistent(void **state)
{
	(void)state;
	unsigned seed = 1;
	for (size_t round = 0; round < 20 * COUNT(pushes); round++) {
		AUTO_BUF struct buf body = { 0 };
		encode(&body, pushes[round % COUNT(pushes)].text);
		if (round >= COUNT(pushes) && body.len > 0)
			body.ptr[(size_t)rand_r(&seed) % body.len] = "0a /\n."[rand_r(&seed) % 7];
		assert_true(drive_is_consistent(&push_head, buf_span(&body), 1));
		assert_true(drive_is_consistent(&push_head, buf_span(&body), 1 + (size_t)rand_r(&seed) % 100));
	}
}

static void a_refusal_reports_each_ref(void **state)
{
	(void)state;
	AUTO_BUF struct buf body = { 0 };
	AUTO_BUF struct buf want = { 0 };
	encode(&body, TASK "& report-status|" MAIN "|0000");
	encode(&want, "unpack ok\n|ng refs/heads/task/1 ambit: another ref of this push is refused\n|"
		      "ng refs/heads/main ambit: main is not among the role's branches (task/*, ...); "
		      "allow it with --branch main\n|0000");
	AUTO_OUTCOME struct outcome outcome = drive(BRANCHES, &push_head, buf_span(&body), 7);
	assert_int_equal(outcome.status, 200);
	assert_string_equal(buf_text(&outcome.reply), buf_text(&want));
}

static void the_fix_is_safe_to_paste(void **state)
{
	(void)state;
	AUTO_BUF struct buf body = { 0 };
	encode(&body, UPDATE("refs/heads/$(id)") "|0000");
	AUTO_OUTCOME struct outcome outcome = drive(BRANCHES, &push_head, buf_span(&body), 7);
	assert_non_null(strstr(buf_text(&outcome.reply), "--branch '$(id)'"));
}

static void an_encoded_push_is_refused(void **state)
{
	(void)state;
	struct github_head head = push_head;
	head.content_encoding = SPAN("gzip");
	assert_int_equal(drive_least(&head, SPAN("0000")), ROLES);
	head.content_encoding = SPAN("identity");
	assert_int_equal(drive_least(&head, SPAN("0000")), BRANCHES);
}

static void pushes_have_limits(void **state)
{
	(void)state;
	static const struct {
		const char *line;
		size_t most;
	} cases[] = {
		{ TASK "|", PUSH_COMMANDS_MAX - 1 },
		{ "shallow " OID "|", (PUSH_BYTES_MAX - (sizeof(TASK CAPS) + 3)) / (sizeof("shallow " OID) + 3) },
	};
	for (size_t i = 0; i < 2 * COUNT(cases); i++) {
		AUTO_BUF struct buf body = { 0 };
		encode(&body, TASK CAPS "|");
		for (size_t line = 0; line < cases[i / 2].most + i % 2; line++)
			encode(&body, cases[i / 2].line);
		encode(&body, "0000");
		AUTO_OUTCOME struct outcome outcome = drive(BRANCHES, &push_head, buf_span(&body), 16384);
		assert_int_equal(outcome.forwarded, i % 2 == 0);
		assert_int_equal(strstr(buf_text(&outcome.reply), "push fewer refs") != NULL, i % 2 == 1);
	}
}

static void waiting_requests_share_one_limit(void **state)
{
	(void)state;
	struct github *const github = github_new(&roles[BOARD]);
	struct github_request *requests[13] = { 0 };
	AUTO_FREE char *mebibyte = mem_alloc(1 << 20);
	for (size_t i = 0; i < COUNT(requests); i++) {
		github_begin(github, &graphql_head, &requests[i]);
		assert_int_equal(github_body(requests[i], span_make(mebibyte, 1 << 20), false).step,
				 i < 12 ? GITHUB_MORE : GITHUB_REFUSE);
	}
	for (size_t i = 0; i < COUNT(requests); i++)
		github_request_free(requests[i]);
	AUTO_OUTCOME struct outcome outcome = drive_with(github, &graphql_head, SPAN("{\"query\":\"{a}\"}"), 1);
	assert_true(outcome.forwarded);
	github_free(github);
}

static void lfs_uploads_are_pushes(void **state)
{
	(void)state;
	static const struct {
		enum role_name least;
		const char *body;
	} cases[] = {
		{ BOARD, "{\"operation\":\"download\",\"objects\":[],\"transfers\":[],\"hash_algo\":\"sha256\"}" },
		{ BRANCHES, "{\"operation\":\"upload\",\"ref\":{\"name\":\"refs/heads/task/1\"}}" },
		{ WRITE, "{\"operation\":\"upload\",\"ref\":{\"name\":\"refs/heads/main\"}}" },
		{ WRITE, "{\"operation\":\"\\u0075pload\"}" },
		{ WRITE, "{\"operation\":\"Download\"}" },
		{ ROLES, "{\"operation\":\"upload\",\"operation\":\"download\"}" },
		{ ROLES, "{\"operation\":\"download\",\"Operation\":\"upload\"}" },
		{ ROLES, "{\"operation\":\"download\\u0000\"}" },
		{ ROLES, "[]" },
	};
	struct github_head elsewhere = lfs_head;
	elsewhere.target = SPAN("/evil/app.git/info/lfs/objects/batch");
	for (size_t i = 0; i < COUNT(cases); i++)
		if (drive_least(&lfs_head, span_of(cases[i].body)) != cases[i].least)
			fail_msg("%s", cases[i].body);
	assert_int_equal(drive_least(&elsewhere, span_of(cases[0].body)), BOARD);
	assert_int_equal(drive_least(&elsewhere, span_of(cases[1].body)), ANYWHERE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_command_is_held_to_branches),
		cmocka_unit_test(reads_and_damage_keep_verdicts_consistent),
		cmocka_unit_test(a_refusal_reports_each_ref),
		cmocka_unit_test(the_fix_is_safe_to_paste),
		cmocka_unit_test(an_encoded_push_is_refused),
		cmocka_unit_test(pushes_have_limits),
		cmocka_unit_test(waiting_requests_share_one_limit),
		cmocka_unit_test(lfs_uploads_are_pushes),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
