#include "base/buf.h"
#include "env/dotenv.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* "LINE:NAME=[VALUE]" for each entry, with "~" after one that is not literal, or "LINE:!" for a malformed one. */
static void describe(const char *text, struct buf *out)
{
	struct dotenv file = { .rest = span_of(text) };
	struct dotenv_entry entry;
	while (dotenv_next(&file, &entry))
		if (entry.problem)
			buf_printf(out, "%u:! ", entry.line);
		else
			buf_printf(out, "%u:%.*s=[%.*s]%s ", entry.line, SPAN_ARG(entry.name), SPAN_ARG(entry.value),
				   dotenv_is_literal(&entry) ? "" : "~");
}

static void entries(void **state)
{
	static const char *const cases[][2] = {
		{ "", "" },
		{ "A=1\nB=2", "1:A=[1] 2:B=[2] " },
		{ "\xef\xbb\xbf"
		  "A=1\r\n\r\nB=2\r\n",
		  "1:A=[1] 3:B=[2] " },
		{ "A=1\rB=2\r", "1:A=[1] 2:B=[2] " },
		{ "  export\tA = 1  \nexport=2\nexported=3", "1:A=[1] 2:export=[2] 3:exported=[3] " },
		{ "# A=1\n; B=2\nC=3 # note\nD= # note", "3:C=[3] 4:D=[] " },
		{ "A='1 # x' # it's\nB=\"2\";\nC=`3`", "1:A=[1 # x] 2:B=[2] 3:C=[3]~ " },
		{ "A=\"one\r\nB=two\"\nC=3", "1:A=[one\r\nB=two] 3:C=[3] " },
		{ "A=\"one\n\"\nC=3", "1:A=[one\n] 3:C=[3] " },
		{ "A=\"x\\\"y\"\nB='c:\\'\nC=1", "1:A=[x\\\"y]~ 2:B=[c:\\]~ 3:C=[1] " },
		{ "A=\nB\nexport C\nD # x=y\nE=''", "1:A=[] 2:B=[] 3:C=[] 4:D=[] 5:E=[] " },
		{ "A=x=y==", "1:A=[x=y==] " },
		{ "A=a#b\nB=$X\nC=\"$X\"\nD='$X'", "1:A=[a#b]~ 2:B=[$X]~ 3:C=[$X]~ 4:D=[$X] " },
		{ "A=\"{\"k\":1}\"\nB=1", "1:A=[\"{\"k\":1}\"]~ 2:B=[1] " },
		{ "//registry.test/:_authToken=abc", "1://registry.test/:_authToken=[abc] " },
		{ "A=\"open\nB=2", "1:! 2:B=[2] " },
		{ "A=\"open\nB=\"2\"", "1:! 2:B=[2] " },
		{ "A=\"open\\", "1:! " },
		{ "some words\n=1\nA: b\nB=2", "1:! 2:! 3:! 4:B=[2] " },
	};
	(void)state;
	for (size_t i = 0; i < COUNT(cases); i++) {
		AUTO_BUF struct buf got = { 0 };
		describe(cases[i][0], &got);
		assert_string_equal(buf_text(&got), cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(entries) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
