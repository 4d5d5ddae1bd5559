#include "policy/front.h"
#include "policy/keys.h"
#include "policy/role.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static bool load(struct policy *policy, struct arena *arena, const char *source, const char *text, struct error *err)
{
	policy_init(policy, arena);
	return role_load_text(policy, &(struct role_search){ 0 }, source, span_of(text), err) &&
	       policy_finish(policy, err);
}

static void loads(struct policy *policy, struct arena *arena, const char *text)
{
	struct error err;
	if (!load(policy, arena, "r", text, &err))
		fail_msg("%s\n%s", text, err.message);
}

/* Each of these means `net: git` and `fs_work: ro`, and nothing more. */
static void test_spellings(void **state)
{
	static const char *const texts[] = {
		"net: git\nfs_work: ro",
		"\xef\xbb\xbf\r\n--- \r\nNet: \"Git\" # c\r\nFS-WORK : RO \r\n---\r\ncreds: board\r\n",
		"net: git\rfs_work: ro\r",
		"  net: git\n  name: a: b\n  fs_work: ro\n",
		"{\"net\": \"git\",\n\"name\": {\"creds\": \"board\"},\n\"fs_work\": \"ro\"}",
		"\"net\": ' git '\n'fs_work':\n  ro\n",
		"---\nnet: git\nfs_work: ro\n...\ncreds: board",
		"description: when: x {y\nContext: more\nuser: \"why?\nRead the file first\nnet: git\nfs_work: ro\n",
		"description: \"open quote\nnet: git\nfs_work: ro\nname: \"x\"\n",
		"description: |\n  creds: board\n  ---\nnet: git\nfs_work: ro\n",
		"hooks:\n- creds: board\n  merge: true\nnet: git\nfs_work: ro\n",
		"hooks:\n  - a\n  - b: c\n    creds: board\n  -\n    merge: true\nnet: git\nfs_work: ro\n",
		"description: >\n  - a\n  creds: board\ntools: {\n  creds: board\n}\nnet: git\nfs_work: ro\n",
		"tools:\n  write: false\n  more:\n    read: true\nnet: git\nfs_work: ro\n",
		"tools: *, @x\nnet: git\nname: caf\xe9\n# caf\xe9\nfs_work: ro\nname: twice\n",
		"net: git\nallow:\nhide: []\nfs_work: ro\ntimeout: none\nmerge: no\noffline: OFF",
	};
	(void)state;
	for (size_t i = 0; i < COUNT(texts); i++) {
		AUTO_ARENA struct arena arena = { 0 };
		struct policy policy;
		loads(&policy, &arena, texts[i]);
		if (policy.net != NET_GIT || policy.fs_work != ACCESS_READ || policy.creds != CREDS_NONE ||
		    policy.merge || policy.offline || policy.warnings.count > 0)
			fail_msg("misread: %s", texts[i]);
	}
}

static void test_refusals(void **state)
{
	static const struct {
		const char *source, *text, *start, *words;
	} cases[] = {
		{ "r", "name: x\nfs_wrok: ro", "r:2:", "did you mean fs_work?" },
		{ "r", "name: x\nfs work: ro", "r:2:", "fs_work?" },
		{ "r", "name: x\nbranch: main", "r:2:", "branches?" },
		{ "r",
		  "name: x\n\xe2\x80\x8b"
		  "fs_work: ro",
		  "r:2:", "fs_work?" },
		{ "r", "net: none\nname: x\nNET: open", "r:3:", "twice, first on line 1" },
		{ "r", "name: x\n  fs_work: ro", "r:2:", "indented" },
		{ "r", "name: x\n  deny: a.test, b.test", "r:2:", "indented" },
		{ "r", "tools: [Read]\n  fs_work: ro", "r:2:", "indented" },
		{ "r", "tools:\n  - Read\n  fs_work: ro", "r:3:", "indented" },
		{ "r", "tools:\n- Read\n  fs_work: ro", "r:3:", "indented" },
		{ "r", "hooks:\n  - a: b\n  fs_work: ro", "r:3:", "indented" },
		{ "r", "hooks:\n    a: b\n  fs_work: ro", "r:3:", "indented" },
		{ "r", "description: |\n    text\n  fs_work: ro", "r:3:", "indented" },
		{ "r", "name: x\ndeny = a.test, b.test", "r:2:", "key: value" },
		{ "r", "```yaml\nnet: git\n```", "r:1:", "remove the ```" },
		{ "r", "name: x\nfs_work ro", "r:2:", "key: value" },
		{ "r", "name: x\nfs_work=ro", "r:2:", "key: value" },
		{ "r", "name: x\nfs_work:ro", "r:2:", "space after the colon" },
		{ "r", "net: git\nfs_work:ro\nname: x", "r:2:", "key: value" },
		{ "r", "description: \"a\nnet: open\nb\"\n", "r:2:", "part of the value above" },
		{ "r", "hooks: {\nnet: open\n}\n", "r:2:", "part of the value above" },
		{ "r", "deny:\n- a.test\n-b.test:80\n", "r:3:", "not valid YAML" },
		{ "r", "deny:\n- a.test\nb.test:80\n", "r:3:", "not valid YAML" },
		{ "r", "deny:\n\t- a.test", "r:2:", "tabs" },
		{ "r", "net: git\ndeny: [a.test\nfs_work: ro", "r:2:", "not valid YAML" },
		{ "r", "allow:\n - @npm", "r:2:", "needs quotes" },
		{ "r", "allow: *", "r:1:", "needs quotes" },
		{ "r", "x: &a [b]\nallow: *a", "r:2:", "aliases" },
		{ "r", "name: x\n<<: {fs_work: ro}", "r:2:", "merge keys" },
		{ "r", "branches: [!main x]", "r:1:", "needs quotes" },
		{ "r", "allow: [[[[[[[[[[[[[[[[[[[[a]]]]]]]]]]]]]]]]]]]]", "r:1:", "limit of 16" },
		{ "r", "allow: [[a]]", "r:1:", "plain text" },
		{ "r", "net: [git]", "r:1:", "plain text" },
		{ "r", "hide: \"a\\0b\"", "r:1:", "NUL" },
		{ "r", "net: git\nhide: caf\xe9\n", "r:2:", "UTF-8" },
		{ "r", "- a\n- b", "r:1:", "not a key" },
		{ "r.yaml", "net: git\n---\nfs_work: ro", "r.yaml:3:", "second YAML document" },
		{ "r.md", "# Title\n---\nfs_work: ro\n---", "r.md:1:", "no front matter" },
		{ "r.md", "\n---\nfs_work: ro\n", "r.md:2:", "no closing ---" },
		{ "r", "allow:\n - a.test\n - https://b.test/", "r:3:", "no scheme" },
		{ "r", "allow: a.test b.test", "r:1:", "commas" },
		{ "r", "allow: b\xc3\xbc.test", "r:1:", "xn--" },
		{ "r", "allow: '@nmp'", "r:1:", "@npm" },
		{ "r", "branches: []", "r:1:", "is empty" },
		{ "r", "repos:", "r:1:", "is empty" },
		{ "r", "branches: a b", "r:1:", "not a branch" },
		{ "r", "repos: acme", "r:1:", "owner/name" },
		{ "r", "publish: 70000", "r:1:", "65535" },
		{ "r", "publish: ['80:1', '80:2']", "r:1:", "twice" },
		{ "r", "timeout: 0", "r:1:", "not a time" },
		{ "r", "timeout: 1.5h", "r:1:", "not a time" },
		{ "r", "timeout: 99999999999h", "r:1:", "366d" },
		{ "r", "timeout:", "r:1:", "empty" },
		{ "r", "home: ../x", "r:1:", "name of a home" },
		{ "r", "hide: $HOME/.ssh", "r:1:", "not a plain path" },
		{ "r", "hide:\n  -private", "r:1:", "not a plain path" },
		{ "r", "hide: '*.pem'", "r:1:", "not expanded" },
		{ "r", "hide:\n  one\n  two", "r:1:", "several lines" },
		{ "r", "env: [1A]", "r:1:", "not a variable" },
		{ "r", "env: NO_PROXY=a,b", "r:1:", "comma" },
		{ "r", "env: {A: [b]}", "r:1:", "not text" },
		{ "r", "reveal: A=hunter2", "r:1:", "never the value" },
		{ "r", "env: 1=hunter2", "r:1:", "\"1=...\"" },
		{ "r", "secrets: A=hunter2", "r:1:", "never the value" },
		{ "r", "secrets:\n- name: A@a.test\nmethods: GET", "r:3:", "outside the secret" },
		{ "r", "secrets:\n- name: A@a.test\n\xc2\xa0 methods: GET", "r:3:", "no-break space" },
		{ "r", "net: git\nfs_work:\xc2\xa0ro", "r:2:", "no-break space" },
		{ "r", "env: ghp_abcdefghijklmnopqrstuvwxyz0123456789", "r:1:", "looks like a secret" },
		{ "r", "secrets: [A@*.a.test]", "r:1:", "no wildcard" },
		{ "r", "secrets: [A@a.test/v1/../x]", "r:1:", "not a path" },
		{ "r", "secrets: [{host: a.test}]", "r:1:", "no name" },
		{ "r", "secrets: [{name: A, name: B}]", "r:1:", "two names" },
		{ "r", "secrets: [{name: A, path: /a, host: a.test/b}]", "r:1:", "two paths" },
		{ "r", "secrets: [{name: A@a.test, method: GET}]", "r:1:", "unknown or repeated" },
		{ "r", "secrets: [{name: A@a.test, methods: []}]", "r:1:", "methods is empty" },
		{ "r", "secrets: [{name: A@a.test, methods: ['G T']}]", "r:1:", "method" },
		{ "r", "secrets: [{name: A@a.test, header: Host}]", "r:1:", "not a header" },
		{ "r", "name: x\nextends: nobody", "r:2:", "no role \"nobody\"" },
		{ "r", "extends: [a, b]", "r:1:", "one name" },
	};
	(void)state;
	for (size_t i = 0; i < COUNT(cases); i++) {
		AUTO_ARENA struct arena arena = { 0 };
		struct policy policy;
		struct error err;
		if (load(&policy, &arena, cases[i].source, cases[i].text, &err))
			fail_msg("accepted: %s", cases[i].text);
		const char *const said = arena_printf(&arena, "%s; %s", err.message, err.hint);
		if (!span_starts(span_of(said), span_of(cases[i].start)) || !strstr(said, cases[i].words))
			fail_msg("%s\nsaid: %s", cases[i].text, said);
	}
}

static void test_unknown_values_close(void **state)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct policy policy;
	(void)state;
	loads(&policy, &arena,
	      "extends: executor\nnet: gti\ncreds: write\nfs_work:\nfs_cbnet: yes\nprofile: root\nagent: x\n"
	      "merge: sure\noffline: perhaps");
	assert_true(policy.net == NET_NONE && policy.creds == CREDS_NONE && policy.fs_work == ACCESS_READ);
	assert_true(policy.fs_cbnet == ACCESS_HIDDEN && policy.profile == PROFILE_ANALYST);
	assert_true(policy.offline && !policy.merge);
	assert_string_equal(policy.agent, "none");
	assert_int_equal(policy.warnings.count, 8);
	assert_non_null(strstr(policy.warnings.items[0], "r:2: \"gti\" is not a value of net, so it is none"));
	assert_non_null(strstr(policy.warnings.items[0], "did you mean git?"));
}

static void test_every_key(void **state)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct policy policy;
	(void)state;
	loads(&policy, &arena,
	      "extends: reviewer\nnet: open\nallow: a.test, b.test:80,\ndeny: [c.test]\noffline: false\n"
	      "publish: [3000, '8080:80', 3000]\ncreds: git_write\nrepos: [a/b.git, 'c/*']\n"
	      "branches: [refs/heads/task/*]\nmerge: yes\n"
	      "secrets:\n- A\n- {name: B, host: 'D.test:8443', path: /v1/, methods: 'get, post', header: X-Key}\n"
	      "env: {A: '1,2', B: }\nreveal: R\nfs_cbnet: rw\nread: a b, ~/c\nwrite: ['d,e']\nhide: f\nhome: TEMP\n"
	      "profile: manager\nagent: Codex\ntimeout: 30m\nfs_work: rw");
	for (size_t id = KEY_EXTENDS + 1; id < KEY_COUNT; id++)
		assert_non_null(policy.origins[id].source);
	assert_true(policy.net == NET_OPEN && policy.creds == CREDS_GIT_WRITE && policy.merge && !policy.offline);
	assert_true(policy.fs_work == ACCESS_WRITE && policy.fs_cbnet == ACCESS_WRITE);
	assert_true(policy.profile == PROFILE_ANALYST && policy.timeout_s == 1800 && policy.warnings.count == 0);
	assert_true(policy.publish.count == 2 && policy.publish.items[1].host_port == 8080);
	assert_int_equal(policy.publish.items[1].port, 80);
	assert_string_equal(policy.repos.items[0].text, "a/b");
	assert_string_equal(policy.branches.items[0].text, "task/*");
	assert_null(policy.secrets.items[0].host);
	const struct grant *const grant = &policy.secrets.items[1];
	assert_string_equal(grant->path, "/v1");
	assert_string_equal(grant->methods.items[1], "POST");
	assert_string_equal(grant->header, "X-Key");
	assert_int_equal(host_rules_find(&policy.allow, "d.test", 8443)->origin.line, 13);
	assert_string_equal(policy.env.items[0].text, "A=1,2");
	assert_string_equal(policy.env.items[1].text, "B");
	assert_string_equal(policy.read.items[1].text, "~/c");
	assert_string_equal(policy.write.items[0].text, "d,e");
	assert_string_equal(policy.home, "temp");
	assert_string_equal(policy.agent, "codex");
}

static void test_warnings(void **state)
{
	static const char *const cases[][2] = {
		{ "creds: board", "r:1: creds is board, but api.github.com is refused" },
		{ "creds: board\nnet: git\ndeny: github.com", "remove that deny rule (r:3)" },
		{ "merge: true", "merge does nothing" },
		{ "allow: 169.254.169.254:80", "stays refused" },
		{ "allow: localhost", "localhost:PORT" },
		{ "allow: a.test:80\ndeny: a.test", "a.test:80 stays allowed" },
		{ "allow: '*.a.test:80'\ndeny: '*'", "*.a.test:80 stays allowed" },
		{ "allow: '*:80'\ndeny: a.test", "r:2: this deny rule is for port 443, so a.test:80 stays allowed" },
		{ "allow: '*.test:80'\ndeny: '*.a.test'", "*.a.test:80 stays allowed" },
		{ "allow: '*:80'\ndeny: a.test, a.test:80, b.test:443, 10.0.0.1", NULL },
		{ "allow: a.test:80\ndeny: a.test:443", NULL },
		{ "allow: a.test:80\ndeny: a.test, a.test:443", NULL },
		{ "creds: board\nallow: github.com, api.github.com", NULL },
		{ "extends: executor", NULL },
		{ "extends: triager", NULL },
		{ "", NULL },
	};
	(void)state;
	for (size_t i = 0; i < COUNT(cases); i++) {
		AUTO_ARENA struct arena arena = { 0 };
		struct policy policy;
		loads(&policy, &arena, cases[i][0]);
		if (policy.warnings.count != (cases[i][1] ? 1 : 0) ||
		    (cases[i][1] && !strstr(policy.warnings.items[0], cases[i][1])))
			fail_msg("%s\n%s", cases[i][0],
				 policy.warnings.count ? policy.warnings.items[0] : "no warning");
	}
}

static void test_presets_give_way(void **state)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct origin preset = { "preset", 0 };
	struct policy policy;
	struct error err;
	(void)state;
	loads(&policy, &arena, "net: none");
	assert_true(policy_merge_data(&policy, "roles/executor.yaml", preset, &err));
	assert_true(policy.net == NET_NONE && policy.creds == CREDS_GIT_WRITE);
	assert_false(policy_merge_data(&policy, "roles/absent.yaml", preset, &err));
}

static void test_list_limits(void **state)
{
	static const struct {
		enum key_id id;
		const char *before, *after;
		unsigned most;
	} cases[] = {
		{ KEY_ALLOW, "h", ".test", POLICY_LIST_MAX },
		{ KEY_READ, "/p", "", POLICY_LIST_MAX },
		{ KEY_PUBLISH, "", "", POLICY_PUBLISH_MAX },
		{ KEY_SECRETS, "S", "", POLICY_SECRETS_MAX },
	};
	(void)state;
	for (size_t i = 0; i < COUNT(cases); i++) {
		AUTO_ARENA struct arena arena = { 0 };
		struct policy policy;
		struct error err;
		policy_init(&policy, &arena);
		for (unsigned n = 1; n <= cases[i].most + 1; n++) {
			const char *const text = arena_printf(&arena, "%s%u%s", cases[i].before, n, cases[i].after);
			assert_int_equal(key_set(&policy, &keys[cases[i].id], span_of(text), (struct origin){ "t", 0 },
						 UNKNOWN_FAILS, &err),
					 n <= cases[i].most);
		}
		assert_non_null(strstr(err.message, "over the limit"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_spellings),
		cmocka_unit_test(test_refusals),
		cmocka_unit_test(test_unknown_values_close),
		cmocka_unit_test(test_every_key),
		cmocka_unit_test(test_warnings),
		cmocka_unit_test(test_presets_give_way),
		cmocka_unit_test(test_list_limits),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
