#include "base/buf.h"
#include "base/mem.h"
#include "env/ambit.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>

#undef fail
#include <cmocka.h>

#define LIST_OF(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define TEN "a1B2c3D4e5"
#define GITHUB                                                                                                         \
	"ghp"                                                                                                          \
	"_" TEN TEN TEN TEN

/* "A=1 B=2 !C": the environment, then the findings. */
static void summarize(const struct ambit_result *result, struct buf *out)
{
	for (char **entry = result->envp; entry && *entry; entry++)
		buf_printf(out, "%s%s", out->len ? " " : "", *entry);
	for (size_t i = 0; i < result->finding_count; i++)
		buf_printf(out, "%s!%s", out->len ? " " : "", result->findings[i]->name);
}

static void builds(void **state)
{
	// NOLINTBEGIN(bugprone-suspicious-missing-comma)
	const struct {
		struct ambit_request request;
		enum ambit_status status;
		const char *want;
	} cases[] = {
		{ { 0 }, AMBIT_OK, "" },
		{ { .source = LIST_OF("PATH=/bin", "FUTURE_PROVIDER_XYZ=x", "A_TOKEN=t0k3n") },
		  AMBIT_OK,
		  "PATH=/bin !A_TOKEN" },
		{ { .source = LIST_OF("A=1", "B=2"), .pass = LIST_OF("A", "C=3", "ABSENT", "E=") },
		  AMBIT_OK,
		  "A=1 C=3 E=" },
		{ { .source = LIST_OF("A=1"), .pass = LIST_OF("A=2", "A", "B=1", "B") }, AMBIT_OK, "A=1 B=1" },
		{ { .source = LIST_OF("LANG=" GITHUB) }, AMBIT_OK, "!LANG" },
		{ { .source = LIST_OF("LANG=" GITHUB), .pass = LIST_OF("LANG=C") }, AMBIT_OK, "LANG=C" },
		{ { .source = LIST_OF("A=" GITHUB), .pass = LIST_OF("A") }, AMBIT_SECRET, "!A" },
		{ { .pass = LIST_OF("A_TOKEN=x") }, AMBIT_SECRET, "!A_TOKEN" },
		{ { .pass = LIST_OF("USE_AUTH=True", "A_TOKEN=") }, AMBIT_OK, "USE_AUTH=True A_TOKEN=" },
		{ { .source = LIST_OF("A_TOKEN=t0k3n!", "LANG=t0k3n!"), .reveal = LIST_OF("A_TOKEN") },
		  AMBIT_OK,
		  "A_TOKEN=t0k3n! LANG=t0k3n!" },
		{ { .source = LIST_OF("A_TOKEN=t0k3n!", "LANG=t0k3n!"), .reveal = LIST_OF("A_TOKEN=b") },
		  AMBIT_OK,
		  "A_TOKEN=b !LANG" },
		{ { .source = LIST_OF("HOME=/a", "TZ=b"),
		    .trusted = LIST_OF("HOME=/c", "TZ=d", "A_KEY=e"),
		    .pass = LIST_OF("TZ") },
		  AMBIT_OK,
		  "HOME=/c TZ=b A_KEY=e" },
		{ { .source = LIST_OF("https_proxy=http://h", "TMPDIR=/t", "TZ=b") },
		  AMBIT_OK,
		  "https_proxy=http://h TMPDIR=/t TZ=b" },
		{ { .source = LIST_OF("https_proxy=http://h", "TMPDIR=/t", "TZ=b"), .sandboxed = true },
		  AMBIT_OK,
		  "TZ=b" },

		/* Copies under another name. */
		{ { .source = LIST_OF("EDITOR=vi -x s3cr3t y", "A_KEY=s3cr3t\n") }, AMBIT_OK, "!EDITOR !A_KEY" },
		{ { .source = LIST_OF("B=x-s3cr3t", "A_KEY=s3cr3t"), .pass = LIST_OF("B") },
		  AMBIT_SECRET,
		  "!B !A_KEY" },
		{ { .source = LIST_OF("A=a://u:first1@h a://u:second2@h", "TZ=second2") }, AMBIT_OK, "!A !TZ" },
		{ { .source = LIST_OF("all_proxy=u:s3cr3t@h", "TZ=s3cr3t", "LANGUAGE=sr:sr@latin") },
		  AMBIT_OK,
		  "LANGUAGE=sr:sr@latin !all_proxy !TZ" },
		{ { .source = LIST_OF("A=odd-one", "TZ=odd-one"), .secrets = LIST_OF("A", "ABSENT") },
		  AMBIT_OK,
		  "!A !TZ" },
		{ { .source = LIST_OF("A_KEY=" TEN TEN TEN TEN TEN TEN TEN "z",
				      "TZ=." TEN TEN TEN TEN TEN TEN TEN "z.") },
		  AMBIT_OK,
		  "!A_KEY !TZ" },
		{ { .source = LIST_OF("A_KEY=bin", "TZ=bin", "PATH=/bin") }, AMBIT_OK, "PATH=/bin !A_KEY !TZ" },
		{ { .source = LIST_OF("PGPASSWORD=postgres", "A_KEY=postgre5", "PATH=/postgresql/bin") },
		  AMBIT_OK,
		  "PATH=/postgresql/bin !PGPASSWORD !A_KEY" },

		{ { .source = LIST_OF("TZ=an odd-one", "LANG="), .values = LIST_OF("odd-one", "") },
		  AMBIT_OK,
		  "LANG= !TZ" },

		/* Odd entries. */
		{ { .source = LIST_OF("TZ=first", "TZ=second") }, AMBIT_OK, "TZ=first" },
		{ { .source = LIST_OF("A_KEY=", "A_KEY=s3cr3t", "TZ=s3cr3t") }, AMBIT_OK, "!TZ !A_KEY" },
		{ { .source = LIST_OF("PATH", "", "=x", "TZ=a=b"), .pass = LIST_OF("PATH") }, AMBIT_OK, "TZ=a=b" },
		{ { .source = LIST_OF(GITHUB, GITHUB "==") }, AMBIT_OK, "! !" },
		{ { .source = LIST_OF("TZ=\xff\xc0", "\xfe=1", "\xfd=2"), .pass = LIST_OF("\xfe") },
		  AMBIT_OK,
		  "TZ=\xff\xc0 \xfe=1" },
		{ { .pass = LIST_OF("=x") }, AMBIT_INVALID, NULL },
		{ { .trusted = LIST_OF("A") }, AMBIT_INVALID, NULL },
	};
	// NOLINTEND(bugprone-suspicious-missing-comma)
	(void)state;
	for (size_t i = 0; i < COUNT(cases); i++) {
		AUTO_BUF struct buf got = { 0 };
		struct ambit_result *result = NULL;
		assert_int_equal(ambit_build(&cases[i].request, &result), cases[i].status);
		assert_int_equal(result != NULL, cases[i].want != NULL);
		if (result) {
			summarize(result, &got);
			assert_string_equal(buf_text(&got), cases[i].want);
			assert_int_equal(result->envp != NULL, cases[i].status == AMBIT_OK);
		}
		ambit_free(result);
	}
}

static void checks_a_finished_environment(void **state)
{
	const struct ambit_request request = { .source = LIST_OF("A_KEY=s3cr3t", "B_KEY=needed", "C=odd-one"),
					       .secrets = LIST_OF("C"),
					       .reveal = LIST_OF("B_KEY") };
	const char *const token = "D=" GITHUB;
	AUTO_BUF struct buf got = { 0 };
	struct ambit_result *result = NULL;
	(void)state;
	assert_int_equal(ambit_check(&request, LIST_OF("ANY=thing", "B_KEY=needed"), &result), AMBIT_OK);
	assert_int_equal(result->finding_count, 0);
	ambit_free(result);
	assert_int_equal(
		ambit_check(&request, LIST_OF("X=1", "X=a s3cr3t", "B_KEY=other", "C=new", token, "odd-one"), &result),
		AMBIT_SECRET);
	summarize(result, &got);
	assert_string_equal(buf_text(&got), "!X !B_KEY !C !D !");
	ambit_free(result);
}

/* Comparing each value with each secret would take 10^10 steps here. */
static void many_variables_take_linear_time(void **state)
{
	const size_t count = 100000;
	AUTO_ARENA struct arena arena = { 0 };
	struct strings source = { 0 };
	struct strings pass = { 0 };
	struct ambit_result *result = NULL;
	(void)state;
	for (size_t i = 0; i < count; i++) {
		strings_add(&arena, &source, arena_printf(&arena, "N%zu_TOKEN=shared-start-%zu;", i, i));
		strings_add(&arena, &pass, arena_printf(&arena, "V%zu=a shared-start-%zu;", i, i + count - 1));
	}
	const struct ambit_request request = { .source = source.items, .pass = pass.items };
	assert_int_equal(ambit_build(&request, &result), AMBIT_SECRET);
	assert_int_equal(result->finding_count, count + 1);
	assert_string_equal(result->findings[count]->name, "V0");
	ambit_free(result);
}

static void *build_often(void *right)
{
	const char *const token = "LANG=" GITHUB;
	const struct ambit_request request = { .source = LIST_OF("PATH=/bin", token, "A_KEY=s3cr3t") };
	for (int i = 0; i < 1000; i++) {
		struct ambit_result *result = NULL;
		*(int *)right += ambit_build(&request, &result) == AMBIT_OK && result->finding_count == 2;
		ambit_free(result);
	}
	return NULL;
}

/* Runs first, so that the threads also race to fill the detector's tables. */
static void threads_agree(void **state)
{
	pthread_t threads[8];
	int right[8] = { 0 };
	(void)state;
	for (size_t i = 0; i < COUNT(threads); i++)
		assert_int_equal(pthread_create(&threads[i], NULL, build_often, &right[i]), 0);
	for (size_t i = 0; i < COUNT(threads); i++) {
		assert_int_equal(pthread_join(threads[i], NULL), 0);
		assert_int_equal(right[i], 1000);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(threads_agree),
		cmocka_unit_test(builds),
		cmocka_unit_test(checks_a_finished_environment),
		cmocka_unit_test(many_variables_take_linear_time),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
