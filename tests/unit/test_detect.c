#include "base/buf.h"
#include "env/detect.h"

#include <setjmp.h>
#include <stdarg.h>

#undef fail
#include <cmocka.h>

/* Tokens are put together here, so that no scanner finds one in the source. */
#define TEN "a1B2c3D4e5"
#define FORTY TEN TEN TEN TEN
#define GITHUB                                                                                                         \
	"ghp"                                                                                                          \
	"_" FORTY
#define JWT                                                                                                            \
	"ey"                                                                                                           \
	"JhbGciOiJub25lIn0.ey"                                                                                         \
	"JzdWIiOiJ4In0." TEN
#define PEM(kind) "-----BEGIN " kind "-----\n" FORTY "\n-----END " kind "-----"

static const char *const prefixes[] = {
#define SHAPE(prefix, alphabet, least, what, host) prefix,
#include "data/env/shapes.def"
};

static void names_go_by_words(void **state)
{
	static const char *const secret[] = { "GITHUB_PAT",
					      "TOKEN",
					      "PGPASSWORD",
					      "MYSQL_PWD",
					      "apiKey",
					      "APIKey",
					      "npm_config__authToken",
					      "SECRET_KEY_BASE",
					      "VAULT_SECRET_ID",
					      "KEY2",
					      "2FA-secret",
					      "CACHE_KEY_TOKEN",
					      "db.password",
					      "\xff_TOKEN" };
	static const char *const plain[] = {
		"",           "PATH",          "PYTHONPATH", "MAX_TOKENS", "PWD", "MONKEY", "COMPAT",    "BYPASS",
		"TOKEN_FILE", "SSH_AUTH_SOCK", "CACHE_KEY",  "AUTHOR",     "___", "KE_Y",   "tokenFile",
#define ALWAYS(name) name,
#define OUTSIDE(name) name,
#include "data/env/reviewed.def"
	};
	(void)state;
	for (size_t i = 0; i < COUNT(secret); i++)
		if (!detect_name(span_of(secret[i])))
			fail_msg("missed %s", secret[i]);
	for (size_t i = 0; i < COUNT(plain); i++)
		if (detect_name(span_of(plain[i])))
			fail_msg("refused %s", plain[i]);
}

static void values_give_their_secret_part(void **state)
{
	static const struct {
		const char *before;
		const char *found; /* NULL if there is no secret */
		const char *after;
	} cases[] = {
		{ "", GITHUB, "" },
		{ "Authorization: token ", GITHUB, "\r\n" },
		{ "next=%2Fa%3Ft%3D", GITHUB, "&x" },
		{ "line\\n", GITHUB, "" },
		{ "\xff\xfe", GITHUB, "\x80" },
		{ "x" GITHUB, NULL, "" },
		{ "ghp"
		  "_" TEN,
		  NULL, "" },
		{ "id ",
		  "AKIA"
		  "ABCDEFGH23456722",
		  "," },
		{ "AKIA"
		  "ABCDEFGH234567222",
		  NULL, "" },
		{ "Bearer_", JWT, " x" },
		{ "",
		  "ey"
		  "JhbGciOiJub25lIn0.ey"
		  "JzdWIiOiJ4In0.",
		  "" },
		{ "ey"
		  "JhbGciOiJub25lIn0.ey"
		  "JzdWIiOiJ4In0",
		  NULL, "" },
		{ "header.ey"
		  "JzdWIiOiJ4In0.x",
		  NULL, "" },
		{ "{\"k\":\"", PEM("RSA PRIVATE KEY"), "\"}" },
		{ "", PEM("PGP PRIVATE KEY BLOCK"), "\n" },
		{ "",
		  "-----BEGIN PRIVATE "
		  "KEY-----\ncut short",
		  "" },
		{ PEM("CERTIFICATE"), NULL, "" },
		{ "http://user:", "pw", "@host:3128" },
		{ "redis://:", "12345", "@host/0" },
		{ "https://me@corp:", "p@ss", "@host/a@b" },
		{ "postgres://u:", "a/b#c?d", "@host/db" },
		{ "http://a:80,http://u:", "pw", "@b" },
		{ "https://", GITHUB, "@host" },
		{ "http://user:@host", NULL, "" },
		{ "http://user@host:80/@scope", NULL, "" },
		{ "http://[::1]:80/a@b", NULL, "" },
		{ "http://u:${PASSWORD}@host", NULL, "" },
		{ "http://host:port and me@host", NULL, "" },
		{ "Server=db;Password=", "pw", ";Port=1" },
		{ "jdbc:x://db/a?user=u&password=", "pw", "&ssl=1" },
		{ "password=${DB_PASSWORD}", NULL, "" },
		{ "--ask-password=false keyword=x", NULL, "" },
	};
	(void)state;
	for (size_t i = 0; i < COUNT(cases); i++) {
		AUTO_BUF struct buf text = { 0 };
		struct detection got = { 0 };
		buf_printf(&text, "%s%s%s", cases[i].before, span_of(cases[i].found).ptr, cases[i].after);
		if (detect_value(buf_span(&text), &got) != (cases[i].found != NULL) ||
		    !span_equal(got.found, span_of(cases[i].found)))
			fail_msg("%s: got \"%.*s\"", buf_text(&text), SPAN_ARG(got.found));
	}
}

static void tokens_name_their_provider(void **state)
{
	struct detection got;
	(void)state;
	assert_true(detect_value(SPAN(GITHUB), &got));
	assert_string_equal(got.host, "api.github.com");
	assert_true(detect_value(SPAN("sk-" FORTY), &got));
	assert_null(got.host);
}

static void placeholders_are_plain_and_never_secrets(void **state)
{
	static const char *const names[] = {
		"T", "GH_TOKEN", "A_NAME_LONG_ENOUGH_TO_REACH_THE_LENGTH_OF_ANY_KEY_THAT_A_PROVIDER_HAS_EVER_ISSUED"
	};
	(void)state;
	for (size_t i = 0; i < COUNT(prefixes) * COUNT(names); i++) {
		const char *const prefix = prefixes[i / COUNT(names)];
		const char *const name = names[i % COUNT(names)];
		AUTO_BUF struct buf text = { 0 };
		char made[PLACEHOLDER_SIZE];
		buf_printf(&text, "%s" FORTY, prefix);
		placeholder_make(span_of(name), buf_span(&text), made);
		assert_int_equal(span_starts(span_of(made), span_of(prefix)), !strpbrk(prefix, "./"));
		assert_null(strstr(made, "a1B2"));
		for (const char *c = made; *c; c++)
			assert_true(char_is_alnum(*c) || *c == '_' || *c == '-');
		assert_true(span_is(placeholder_name(span_of(made)), name));
		assert_true(detect_harmless(span_of(made)));
		buf_resize(&text, 0);
		buf_printf(&text, "Bearer %s https://x:%s@host password=%s", made, made, made);
		assert_false(detect_value(buf_span(&text), NULL));
	}
}

/* Files that `ambit secret migrate` has rewritten hold these for good. */
static void placeholders_keep_their_form(void **state)
{
	char made[PLACEHOLDER_SIZE];
	char name[1000];
	(void)state;
	placeholder_make(SPAN("GH_TOKEN"), SPAN(GITHUB), made);
	assert_string_equal(made, "ghp_ambit_placeholder_GH_TOKEN_not_a_secret");
	placeholder_make(SPAN("a b"), SPAN("hunter2"), made);
	assert_string_equal(made, "ambit_placeholder_a_b_not_a_secret");
	placeholder_make(span_make(memset(name, 'N', sizeof(name)), sizeof(name)), SPAN("AGE-SECRET-KEY-1"), made);
	assert_true(placeholder_name(span_of(made)).len > 128);
	assert_int_equal(placeholder_name(SPAN("Bearer ambit_placeholder_A_not_a_secret")).len, 0);
	assert_int_equal(placeholder_name(SPAN("ambit_placeholder_not_a_secret")).len, 0);
	assert_int_equal(placeholder_name(SPAN("x_not_a_secret")).len, 0);
}

/* Each of these would take hours if some part of the text were read again from every start. */
static void near_misses_take_linear_time(void **state)
{
	static const char *const pieces[] = {
		"eyJ-", ".eyJaaaaaaaaa.x", "a://b:c",        "://",      "-----BEGIN ", "sk-",
		"AKIA", "password=${",     "a://b:@sha256:", "cacheKey", "key_file_"
	};
	(void)state;
	for (size_t i = 0; i < COUNT(pieces); i++) {
		AUTO_BUF struct buf text = { 0 };
		while (text.len < 2 * 1024 * 1024)
			buf_add(&text, span_of(pieces[i]));
		if (detect_value(buf_span(&text), NULL))
			fail_msg("%s", pieces[i]);
		buf_add(&text, SPAN("_FILE"));
		assert_false(detect_name(buf_span(&text)));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_go_by_words),
		cmocka_unit_test(values_give_their_secret_part),
		cmocka_unit_test(tokens_name_their_provider),
		cmocka_unit_test(placeholders_are_plain_and_never_secrets),
		cmocka_unit_test(placeholders_keep_their_form),
		cmocka_unit_test(near_misses_take_linear_time),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
