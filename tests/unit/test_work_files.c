#include "plan/gitconfig.h"
#include "plan/gitindex.h"
#include "plan/mask.h"

#include <setjmp.h>
#include <stdarg.h>

#undef fail
#include <cmocka.h>

#define TOKEN                                                                                                          \
	"ghp_"                                                                                                         \
	"MadeUp0ForFiles333333333333333333333"
#define STAND_IN(name) "ambit_placeholder_" name "_not_a_secret"
#define DROPPED "# ambit has masked a credential here"

struct masking {
	struct span text;
	const char *masked; /* NULL if it holds no secret */
};

static void check_masks(bool (*mask)(struct span, struct buf *), const struct masking *cases, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		AUTO_BUF struct buf out = { 0 };
		const bool found = mask(cases[i].text, &out);
		assert_string_equal(buf_text(&out), cases[i].masked ? cases[i].masked : cases[i].text.ptr);
		assert_int_equal(found, cases[i].masked != NULL);
	}
}

static void dotenv_masks(void **state)
{
	static const struct masking cases[] = {
		{ SPAN_INIT(""), NULL },
		{ SPAN_INIT("PORT=1\nMAX_TOKENS=5\nUSE_TOKEN=true\nAPI_KEY=\n# token: see the wiki\n"), NULL },
		{ SPAN_INIT("A_KEY=${OTHER}\nB_TOKEN=$OTHER_2\nexport C_TOKEN=\"$(pass show c)\"\n"), NULL },
		{ SPAN_INIT("API_KEY=" STAND_IN("API_KEY") "\n"), NULL },
		{ SPAN_INIT("if [ -z \"$TOKEN\" ]; then\n"), NULL },
		{ SPAN_INIT("PASSWORD=$ecret"), "PASSWORD=" STAND_IN("PASSWORD") },
		{ SPAN_INIT("PASSWORD=$1234"), "PASSWORD=" STAND_IN("PASSWORD") },
		{ SPAN_INIT("\xef\xbb\xbf"
			    "export API_KEY = 'a b' # c\r\n"),
		  "\xef\xbb\xbf"
		  "export API_KEY = '" STAND_IN("API_KEY") "' # c\r\n" },
		{ SPAN_INIT("X=" TOKEN "\n# was " TOKEN), "X=ambit-masked\n# was ambit-masked" },
		{ SPAN_INIT("# API_KEY=old\n"), "# API_KEY=" STAND_IN("API_KEY") "\n" },
		{ SPAN_INIT("API_KEY: abc\n"), "API_KEY: " STAND_IN("API_KEY") "\n" },
		{ SPAN_INIT("API_KEY=\"abc\n"), "API_KEY=" STAND_IN("API_KEY") "\n" },
		{ SPAN_INIT("SECRET=\"a\nb\"\nC=1\n"), "SECRET=\"" STAND_IN("SECRET") "\"\nC=1\n" },
		{ SPAN_INIT("DB=mysql://u:hunter22@h/d\n"), "DB=mysql://u:ambit-masked@h/d\n" },
		{ SPAN_INIT("X=-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n"), "X=ambit-masked\n" },
		{ SPAN_INIT("\xff\xfeT\0O\0K\0E\0N\0=\0a\0b\0"), "TOKEN=" STAND_IN("TOKEN") },
		{ SPAN_INIT("PASSWORD='$ECRET1'"), "PASSWORD='" STAND_IN("PASSWORD") "'" },
		{ SPAN_INIT("[ \"$TOKEN\" = x ] && A=\"https://h/?key=${K}&page=2\"\nTOKEN= # none\n"), NULL },
		{ SPAN_INIT("U=\"https://h/?api_key=abc&a=1\"\n"),
		  "U=\"https://h/?api_key=" STAND_IN("api_key") "&a=1\"\n" },
		{ SPAN_INIT("C=Name=a;AccountKey=b/c==;D=e"), "C=Name=a;AccountKey=" STAND_IN("AccountKey") ";D=e" },
		{ SPAN_INIT("export A=1 TOKEN=abc B=2"), "export A=1 TOKEN=" STAND_IN("TOKEN") " B=2" },
		{ SPAN_INIT("declare -x TOKEN=\"a \\\" b\""), "declare -x TOKEN=\"" STAND_IN("TOKEN") "\"" },
		{ SPAN_INIT("set TOKEN = 'a b'"), "set TOKEN = '" STAND_IN("TOKEN") "'" },
		{ SPAN_INIT("{\"auth\": {\"secret\": \"a\"}}"),
		  "{\"auth\": {\"secret\": \"" STAND_IN("secret") "\"}}" },
		{ SPAN_INIT("\"//h/:_authToken\"=abc"), "\"//h/:_authToken\"=" STAND_IN("_authToken") },
		{ SPAN_INIT("b0VIM\0\0TOKEN=a b\0PORT=1"), "b0VIM\nTOKEN=" STAND_IN("TOKEN") "\nPORT=1" },
		{ SPAN_INIT("PASSWORD=\"a #b\nc\"\n"), "PASSWORD=\"" STAND_IN("PASSWORD") "\"\n" },
		{ SPAN_INIT("A_PASSWORD=\"${B}\"\nB_PASSWORD=\"\"\nC_PASSWORD=$(pass show c)\n"), NULL },
		{ SPAN_INIT("DB=Host=h;Password=a'b;B=1"), "DB=Host=h;Password=" STAND_IN("Password") ";B=1" },
		{ SPAN_INIT("U='h?key=a'"), "U='h?key=" STAND_IN("key") "'" },
		{ SPAN_INIT("H=\"Authorization: Bearer made-up-01234\""), "H=\"Authorization: Bearer ambit-masked\"" },
		{ SPAN_INIT("ARGS='--api-key made-up-0123456789 -v'"), "ARGS='--api-key ambit-masked -v'" },
		{ SPAN_INIT("ARGS='--api-key\u00a0made-up-0123456789'"), "ARGS='--api-key\u00a0ambit-masked'" },
		{ SPAN_INIT("H='Bearer\u00a0made-up-01234'"), "H='Bearer\u00a0ambit-masked'" },
		{ SPAN_INIT("H='X-Api-Key: made-up-0123456789'"), "H='X-Api-Key: ambit-masked'" },
		{ SPAN_INIT("A=${B_KEY:-made-up-0123456789}"), "A=${B_KEY:-ambit-masked}" },
		{ SPAN_INIT("ARGS=--auth\nS3_BUCKET_FOR_UPLOADS=a\nU=https://auth.a.test:8443/some/long/path\n"),
		  NULL },
		{ SPAN_INIT("_auth=dTpw\n"), "_auth=" STAND_IN("_auth") "\n" },
	};
	(void)state;
	check_masks(mask_dotenv, cases, COUNT(cases));
}

static void git_config_masks(void **state)
{
	static const struct masking cases[] = {
		{ SPAN_INIT("[remote \"o\"]\nurl = ssh://git@h:22/a\nurl = https://me@h/a@b\n"), NULL },
		{ SPAN_INIT("[user]\nsigningKey = ABC\n[core]\naskPass = x\n[http]\nextraHeader = Accept: x\n"), NULL },
		{ SPAN_INIT("url = https://x:p@ss@h/a\n"), "url = https://h/a\n" },
		{ SPAN_INIT("[url \"https://0123456789abcdef0123@h/\"]\n"), "[url \"https://h/\"]\n" },
		{ SPAN_INIT("[http \"https://h/\"] ExtraHeader = \"Authorization: \\\nbasic x\"\na = b\n"),
		  "[http \"https://h/\"] " DROPPED "\na = b\n" },
		{ SPAN_INIT("[http]\nextraheader = PRIVATE-TOKEN: x"), "[http]\n" DROPPED },
		{ SPAN_INIT("[sendemail]\n\tsmtpPass = x\n"), "[sendemail]\n\t" DROPPED "\n" },
		{ SPAN_INIT("[http]\nproxy = me:word@proxy:3128\n"), "[http]\n" DROPPED "\n" },
		{ SPAN_INIT("# extraheader = AUTHORIZATION: basic x\n"),
		  "# extraheader = AUTHORIZATION: ambit-masked\n" },
		{ SPAN_INIT("x = !curl -H 'Authorization: token $T'\n"), NULL },
		{ SPAN_INIT("helper = !echo " TOKEN "\n"), "helper = !echo ambit-masked\n" },
	};
	(void)state;
	check_masks(mask_git_config, cases, COUNT(cases));
}

static void config_syntax(void **state)
{
	static const char *const cases[][2] = {
		{ "[core]\nhooksPath = a\nhookspath = b", "core||hookspath|b" },
		{ "\xef\xbb\xbf[Core]\r\n\tBare\r\n", "core||bare|true" },
		{ "[a \"B \\\"] c\"] k = \" v \" w  ; note", "a|B \"] c|k| v  w" },
		{ "[a.b]\nk = 1\\\r\n2\\t\\\\ # note\n; k = 3\n#k = 4", "a|b|k|12\t\\" },
		{ "[a]\nk =", "a||k|" },
	};
	(void)state;
	for (size_t i = 0; i < COUNT(cases); i++) {
		AUTO_ARENA struct arena arena = { 0 };
		const struct git_settings settings = git_config_parse(&arena, span_of(cases[i][0]));
		const struct git_setting *const last = &settings.items[settings.count - 1];
		assert_string_equal(
			arena_printf(&arena, "%s|%s|%s|%s", last->section, last->subsection, last->key, last->value),
			cases[i][1]);
	}
}

static void github_urls(void **state)
{
	static const char *const cases[][2] = {
		{ "https://github.com/a/b.git", "a/b" },
		{ "https://x:y@GitHub.com/a/b.js/", "a/b.js" },
		{ "git@github.com:a/b", "a/b" },
		{ "ssh://git@ssh.github.com:443/a/b.git", "a/b" },
		{ "https://github.com@evil.test/a/b", "" },
		{ "https://github.com.evil.test/a/b", "" },
		{ "https://github.com/a/*", "" },
		{ "https://github.com/a/..", "" },
		{ "https://github.com/a/b/c", "" },
		{ "github.com/a/b", "" },
		{ "", "" },
	};
	(void)state;
	for (size_t i = 0; i < COUNT(cases); i++) {
		AUTO_ARENA struct arena arena = { 0 };
		const char *const name = git_url_github(&arena, cases[i][0]);
		assert_string_equal(name ? name : "", cases[i][1]);
	}
}

static void add_entry(struct buf *index, struct span name)
{
	static const char fixed[62];
	buf_add(index, span_make(fixed, sizeof(fixed)));
	buf_add(index, name);
}

static void an_index_cut_anywhere_tracks_only_what_it_holds(void **state)
{
	AUTO_BUF struct buf index = { 0 };
	(void)state;
	buf_add(&index, SPAN("DIRC\0\0\0\4\0\0\0\2"));
	add_entry(&index, SPAN("\0.editorconfig\0"));
	add_entry(&index, SPAN("\13nv\0"));
	for (size_t len = 1; len <= index.len; len++) {
		AUTO_ARENA struct arena arena = { 0 };
		struct table wanted = { 0 };
		struct git_entry env = { 0 };
		struct git_entry envrc = { 0 };
		FILE *const file = fmemopen(index.ptr, len, "r");
		table_put(&arena, &wanted, SPAN(".env"), &env);
		table_put(&arena, &wanted, SPAN(".envrc"), &envrc);
		git_index_mark(file, 20, &wanted, ".envrc");
		fclose(file);
		assert_int_equal(env.tracked, len == index.len);
		assert_false(envrc.tracked);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(dotenv_masks),
		cmocka_unit_test(git_config_masks),
		cmocka_unit_test(config_syntax),
		cmocka_unit_test(github_urls),
		cmocka_unit_test(an_index_cut_anywhere_tracks_only_what_it_holds),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
