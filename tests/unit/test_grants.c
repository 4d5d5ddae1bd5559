#include "policy/grant.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void test_paths(void **state)
{
	static const char *const allowed[] = { "/api/v1",       "/api/v1/",        "/api/v1/x?a=/../b",
					       "/api/v1?x",     "/%61pi/v1/a%2Fb", "/api/v1/.well-known/a..b",
					       "/api/v1/100%25" };
	static const char *const refused[] = { "",
					       "/",
					       "/api",
					       "/api/v10",
					       "/api/V1",
					       "/api%2Fv1",
					       "//api/v1",
					       "api/v1",
					       "/x?/api/v1",
					       "https://a.test/api/v1",
					       "/api/v1/..",
					       "/api/v1/./x",
					       "/api/v1/%2e%2E/x",
					       "/api/v1/..%2fx",
					       "/api/v1/a%2f..%2f..",
					       "/api/v1/..%5cx",
					       "/api/v1/..\\x",
					       "/api/v1/..;/x",
					       "/api/v1/%252e%252e/x",
					       "/api/v1/..%20/x",
					       "/api/v1/%00",
					       "/api/v1/%2",
					       "/api/v1/%zz",
					       "/api/v1/x#y",
					       "/api/v1;x",
					       "/api/v1/%c0%ae%c0%ae/x",
					       "/api/v1/%25%32%65%25%32%65/x" };
	AUTO_ARENA struct arena arena = { 0 };
	struct grant grant = { 0 };
	struct error err;
	(void)state;
	assert_true(grant_parse(&arena, SPAN("A@a.test/api/v1/"), &grant, &err));
	for (size_t i = 0; i < COUNT(allowed); i++)
		if (grant_refuse_request(&grant, SPAN("GET"), span_of(allowed[i])))
			fail_msg("refused: %s", allowed[i]);
	for (size_t i = 0; i < COUNT(refused); i++)
		if (!grant_refuse_request(&grant, SPAN("GET"), span_of(refused[i])))
			fail_msg("allowed: %s", refused[i]);
}

static void test_methods(void **state)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct grant grant = { 0 };
	struct error err;
	(void)state;
	assert_null(grant_refuse_request(&grant, SPAN("DELETE"), SPAN("/")));
	assert_non_null(grant_refuse_request(&grant, SPAN("TRACE"), SPAN("/")));
	assert_non_null(grant_refuse_request(&grant, SPAN("TRACK"), SPAN("/")));
	assert_true(grant_add_method(&arena, SPAN("get"), &grant, &err));
	assert_null(grant_refuse_request(&grant, SPAN("GET"), SPAN("/")));
	assert_non_null(grant_refuse_request(&grant, SPAN("DELETE"), SPAN("/")));
	assert_non_null(grant_refuse_request(&grant, SPAN("GETS"), SPAN("/")));
}

static void test_stored_hosts(void **state)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct grant grant = { 0 };
	struct error err;
	(void)state;
	assert_true(grant_parse_host(&arena, SPAN("[2001:db8::1]:8443/mcp"), &grant, &err));
	assert_string_equal(grant.host, "2001:db8::1");
	assert_int_equal(grant.port, 8443);
	assert_true(grant_parse_host(&arena, SPAN("a.test/other"), &grant, &err));
	assert_string_equal(grant.path, "/mcp");
	assert_false(grant_parse_host(&arena, SPAN("https://a.test"), &grant, &err));
	assert_false(grant_parse(&arena, SPAN("A@"), &grant, &err));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_paths),
		cmocka_unit_test(test_methods),
		cmocka_unit_test(test_stored_hosts),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
