#include "vault/json.h"
#include "vault/scan.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define GITHUB                                                                                                         \
	"ghp_"                                                                                                         \
	"madeupmadeupmadeupmadeupmadeup123456"
#define SERVER(members) "{\"mcpServers\":{\"my-app\":{" members "}}}"
#define URL "\"url\":\"https://a.test/mcp\","
#define HEADER(key, value) "\"headers\":{\"" key "\":\"" value "\"}"

/* "NAME=VALUE@HOST/HEADER" for each slot, with "!" after one that has an obstacle; or the error. */
static void describe(const char *path, struct span text, struct buf *out)
{
	AUTO_SCAN struct scan scan = { 0 };
	struct error err;
	if (!scan_file(&scan, path, text, &err)) {
		buf_add(out, span_of(err.message));
		return;
	}
	for (size_t i = 0; i < scan.slots.count; i++) {
		const struct slot *const slot = &scan.slots.items[i];
		buf_printf(out, "%s%s=%s@%s%s%s%s", i > 0 ? " " : "", slot->name, buf_text(&slot->value),
			   slot->host ? slot->host : "?", slot->header ? "/" : "", slot->header ? slot->header : "",
			   slot->obstacle ? "!" : "");
	}
}

static void check(const char *path, const char *const cases[][2], size_t count)
{
	for (size_t i = 0; i < count; i++) {
		AUTO_BUF struct buf got = { 0 };
		describe(path, span_of(cases[i][0]), &got);
		assert_string_equal(buf_text(&got), cases[i][1]);
	}
}

static void servers(void **state)
{
	static const char *const cases[][2] = {
		{ SERVER(URL HEADER("Authorization", "Bearer abc")), "MY_APP_TOKEN=abc@a.test" },
		{ SERVER(HEADER("authorization", "token  abc ") "," URL), "MY_APP_TOKEN=abc@a.test" },
		{ SERVER(URL HEADER("X-Api-Key", "a\\/b\\u003d")), "MY_APP_X_API_KEY=a/b=@a.test/X-Api-Key" },
		{ SERVER(URL HEADER("Accept", "text/plain")), "" },
		{ SERVER(URL HEADER("Authorization", "Bearer ${input:token}")), "" },
		{ SERVER(URL HEADER("Authorization", "Bearer $TOKEN")), "" },
		{ SERVER(URL "\"authToken\":\"$abc\""), "MY_APP_TOKEN=$abc@a.test" },
		{ SERVER(URL HEADER("Authorization", "Bearer ")), "" },
		{ SERVER(URL HEADER("Authorization", "Basic dTpw")), "MY_APP_TOKEN=Basic dTpw@a.test!" },
		{ SERVER(URL HEADER("Authorization", "Bearer a\\nb")), "MY_APP_TOKEN=a\177b@a.test!" },
		{ SERVER(URL HEADER("Api Key", "abc")), "MY_APP_API_KEY=abc@a.test/Api Key!" },
		{ SERVER(URL HEADER("Authorization", "Bearer " GITHUB)), "MY_APP_TOKEN=" GITHUB "@a.test" },
		{ SERVER("\"httpUrl\":\"HTTPS:\\/\\/u:p@a.test:8443?x=@b\"," HEADER("Authorization", "k")),
		  "MY_APP_TOKEN=k@a.test:8443" },
		{ SERVER("\"url\":\"http://a.test\"," HEADER("Authorization", "k")), "MY_APP_TOKEN=k@?!" },
		{ SERVER("\"url\":\"${URL}\"," HEADER("Authorization", GITHUB)), "MY_APP_TOKEN=" GITHUB "@?" },
		{ SERVER("\"env\":{\"X\":\"" GITHUB "\",\"API_KEY\":\"k\",\"MODE\":\"m\",\"USE_TOKEN\":\"true\"}"),
		  "X=" GITHUB "@api.github.com API_KEY=k@?" },
		{ SERVER("\"env\":{\"DB\":\"postgres://u:secret@db/x\",\"TOKEN_URL\":\"https://a.test\"}"),
		  "DB=postgres://u:secret@db/x@?!" },
		{ "{\"servers\":[{\"authToken\":\"one\",\"name\":\"1st\"," URL
		  "},{\"name\":\"b\"},{\"authToken\":\"two\"}]}",
		  "_1ST_TOKEN=one@a.test TOKEN=two@?" },
		{ "{\"projects\":{\"/p\":" SERVER(URL "\"authToken\":\"k\"") "}}", "MY_APP_TOKEN=k@a.test" },
		{ "//c\n{/*\"*/\"servers\":{\"s\":{" URL
		  "\"authToken\"://\r\"k\",},},\"n\":[-1.5e+3,true,null,[],{}]} //",
		  "S_TOKEN=k@a.test" },
		{ "{\"authToken\":\"k\",\"env\":{\"API_KEY\":\"k\"}}", "" },
		{ " \n", "" },
	};
	(void)state;
	check("/m.json", cases, COUNT(cases));
}

static void malformed_json(void **state)
{
	static const char *const cases[][2] = {
		{ "{\n\"a\":1\n\"b\":2}", "/m.json:3: expected a comma or a closing bracket" },
		{ "{\r\n\"a\":\"b\r\n}", "/m.json:2: a string is not closed, or holds a control character" },
		{ "{\r'a':1}", "/m.json:2: expected a key in double quotes, and a colon" },
		{ "[\"c:\\dir\"]", "/m.json:1: a backslash starts no JSON escape" },
		{ "[\"\\u12\"]", "/m.json:1: a backslash starts no JSON escape" },
		{ "[1,,2]", "/m.json:1: expected a JSON value" },
		{ "[1e]", "/m.json:1: expected a JSON value" },
		{ "[1}", "/m.json:1: expected a comma or a closing bracket" },
		{ "{\"a\":", "/m.json:1: expected a JSON value" },
		{ "{}\n{}", "/m.json:2: text follows the end of the JSON" },
		{ "{\n/* open", "/m.json:2: a comment is not closed" },
	};
	(void)state;
	check("/m.json", cases, COUNT(cases));
}

static void other_files(void **state)
{
	static const char *const variables[][2] = {
		{ "export API_KEY='a$b'\nPORT=80\nTOKEN_TTL=3600\nX=" GITHUB,
		  "API_KEY=a$b@? X=" GITHUB "@api.github.com" },
		{ "API_KEY=a#b\nOTHER_KEY=$X\nAUTH=\"Bearer k\"", "API_KEY=a#b@?! AUTH=k@?" },
		{ "API_KEY=", "" },
		{ "API_KEY='$ab'\nA_TOKEN=$2a$10\nB_TOKEN=$(pass x)", "API_KEY=$ab@? A_TOKEN=$2a$10@?!" },
		{ "A_TOKEN=/etc/a.pem\nB_TOKEN=./b\nC_TOKEN=~/c\nD_TOKEN=/b64+", "D_TOKEN=/b64+@?" },
		{ "LOGIN=me:" GITHUB, "LOGIN=me:" GITHUB "@?" },
		{ "A=1\nAPI_KEY=\"open", "/.env:2: a quote is not closed" },
	};
	static const char *const tokens[][2] = {
		{ "\xef\xbb\xbf"
		  " abc==\r\n",
		  "ACME_TOKEN=abc==@?" },
		{ GITHUB, "ACME_TOKEN=" GITHUB "@api.github.com" },
		{ "API_KEY=k", "API_KEY=k@?" },
		{ "", "" },
	};
	(void)state;
	check("/.env", variables, COUNT(variables));
	check("/acme/.token", tokens, COUNT(tokens));
	check("/x/acme-token.txt", tokens, COUNT(tokens));
}

static bool scans(const char *path, const char *piece, const char *closer, size_t count)
{
	AUTO_BUF struct buf text = { 0 };
	AUTO_SCAN struct scan scan = { 0 };
	struct error err;
	for (size_t i = 0; i < 2 * count; i++)
		buf_add(&text, span_of(i < count ? piece : closer));
	return scan_file(&scan, path, buf_span(&text), &err);
}

static void limits(void **state)
{
	(void)state;
	assert_true(scans("/m.json", "[", "]", JSON_DEPTH_MAX));
	assert_false(scans("/m.json", "[", "]", JSON_DEPTH_MAX + 1));
	assert_true(scans("/.env", "API_KEY=k\n", "", SCAN_SLOTS_MAX));
	assert_false(scans("/.env", "API_KEY=k\n", "", SCAN_SLOTS_MAX + 1));
}

static void replacing(void **state)
{
	static const char *const cases[][4] = {
		{ "/.env", "API_KEY='k' #\r\n", "a$b", "API_KEY='a$b' #\r\n" },
		{ "/.env", "API_KEY=k\n", "a$(b)", NULL },
		{ "/.env", "API_KEY=k\n", "a\nB=c", NULL },
		{ "/m.json", SERVER("\"authToken\":\"k\""), "a\"\\", SERVER("\"authToken\":\"a\\\"\\\\\"") },
	};
	(void)state;
	for (size_t i = 0; i < COUNT(cases); i++) {
		AUTO_SCAN struct scan scan = { 0 };
		AUTO_BUF struct buf got = { 0 };
		struct error err;
		const struct span text = span_of(cases[i][1]);
		const struct span value = span_of(cases[i][2]);
		assert_true(scan_file(&scan, cases[i][0], text, &err));
		assert_int_equal(scan_replace(&scan, cases[i][0], text, &value, &got, &err), cases[i][3] != NULL);
		if (cases[i][3])
			assert_string_equal(buf_text(&got), cases[i][3]);
	}
}

/* Whatever space and comments stand between the tokens, the result is the same. */
static void layout_never_matters(void **state)
{
	static const char *const fillers[] = {
		"", " ", "\t", "\r\n", "\n", "\r", "/* \" { */", "// \"x\": [\n", "/**/"
	};
	uint32_t seed = 1;
	(void)state;
	for (int round = 0; round < 2000; round++) {
		AUTO_BUF struct buf text = { 0 };
		AUTO_BUF struct buf got = { 0 };
		buf_add(&text, round % 2 ? SPAN("\xef\xbb\xbf") : SPAN(""));
		for (struct span rest = SPAN("{ \"n\" : [ 1 , { } ] , \"servers\" : { \"s\" : { \"headers\" : { "
					     "\"Authorization\" : \"k\" } , \"url\" : \"https://a.test/*/\" , } } } ");
		     rest.len > 0;) {
			seed = seed * 1664525 + 1013904223;
			buf_add(&text, span_of(fillers[(seed >> 16) % COUNT(fillers)]));
			buf_add(&text, span_cut(&rest, ' '));
		}
		describe("/config", buf_span(&text), &got);
		assert_string_equal(buf_text(&got), "S_TOKEN=k@a.test");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(servers), cmocka_unit_test(malformed_json), cmocka_unit_test(other_files),
		cmocka_unit_test(limits),  cmocka_unit_test(replacing),      cmocka_unit_test(layout_never_matters),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
