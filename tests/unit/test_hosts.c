#include "policy/address.h"
#include "policy/role.h"

#include <arpa/inet.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void load(struct policy *policy, struct arena *arena, const char *text)
{
	struct error err;
	policy_init(policy, arena);
	if (!role_load_text(policy, &(struct role_search){ 0 }, "r", span_of(text), &err) ||
	    !policy_finish(policy, &err))
		fail_msg("%s\n%s", text, err.message);
}

static struct host_decision decide(const struct policy *policy, const char *host)
{
	char name[HOST_NAME_SIZE];
	uint16_t port = HTTPS_PORT;
	struct host_decision decision;
	assert_true(host_port_parse(span_of(host), name, &port));
	policy_decide_host(policy, name, port, &decision);
	return decision;
}

static void test_names(void **state)
{
	static const char *const cases[][2] = {
		{ "Example.TEST.", "example.test" },        { "_a-1.test:8443", "_a-1.test:8443" },
		{ "1password.test:443", "1password.test" }, { "[2001:DB8:0::1]:80", "[2001:db8::1]:80" },
		{ "[::ffff:10.0.0.1]", "10.0.0.1" },
	};
	static const char *const bad[] = {
		"",           ".",
		"a..",        "a..b",
		".a",         "a b",
		"a:",         "a:0",
		"a:0443",     "a:65536",
		"a:1:2",      "*.a",
		"a/b",        "u@a",
		"127.1",      "2130706433",
		"0x7f000001", "010.0.0.1",
		"::1",        "[::1",
		"[::1]80",    "[::1]:",
		"[a.test]",   "[fe80::1%eth0]",
		"a\r\nb",     "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa.b"
	};
	char name[HOST_NAME_SIZE];
	char text[HOST_TEXT_SIZE];
	(void)state;
	for (size_t i = 0; i < COUNT(cases); i++) {
		uint16_t port = HTTPS_PORT;
		assert_true(host_port_parse(span_of(cases[i][0]), name, &port));
		assert_string_equal(host_port_format(name, port, text), cases[i][1]);
	}
	for (size_t i = 0; i < COUNT(bad); i++)
		if (host_port_parse(span_of(bad[i]), name, &(uint16_t){ 0 }))
			fail_msg("accepted: %s", bad[i]);
	assert_false(host_normalize(SPAN("a.test\0.b"), name));
}

static void test_verdicts(void **state)
{
	static const struct {
		const char *role, *allowed, *refused, *fix;
	} cases[] = {
		{ "", "api.anthropic.com", "platform.claude.com", "--allow platform.claude.com" },
		{ "net: board", "GitHub.com.", "codeload.github.com", "--allow" },
		{ "net: git", "pypi.org", "raw.githubusercontent.com", "--allow" },
		{ "net: open", "raw.githubusercontent.com", "example.test", "--allow" },
		{ "net: open", "github.com", "github.com:22", "--allow github.com:22" },
		{ "allow: a.test", "a.test", "b.a.test", "--allow b.a.test" },
		{ "allow: '*.a.test'", "c.b.a.test", "a.test", "--allow a.test" },
		{ "allow: '*.a.test'", "b.a.test", "ba.test", "--allow" },
		{ "allow: '*'", "203.0.113.1", "a.test:80", "--allow a.test:80" },
		{ "allow: '*'", "a.test", "10.0.0.1", "--allow 10.0.0.1" },
		{ "allow: '*:80'", "a.test:80", "localhost:80", "--allow localhost:80" },
		{ "allow: '*'", "a.test", "a.localhost", "no rule can" },
		{ "allow: 169.254.169.254, 10.0.0.1", "10.0.0.1", "169.254.169.254", "no rule can" },
		{ "allow: '2001:db8::1'", "[2001:db8:0::1]", "[2001:db8::2]", "--allow '[2001:db8::2]'" },
		{ "allow: localhost:5432", "[::1]:5432", "127.0.0.1:5433", "--allow localhost:5433" },
		{ "allow: a.b.test, c.test\ndeny: '*.b.test'", "c.test", "a.b.test", "remove that deny rule (r:2)" },
		{ "allow: '@CRATES, @go'\ndeny: '@go'", "index.crates.io", "sum.golang.org", "remove" },
		{ "secrets: A@a.test, B@b.test\ndeny: b.test", "a.test", "b.test", "remove" },
		{ "offline: true\nallow: a.test", NULL, "a.test", "--offline" },
		{ "offline: true", NULL, "api.anthropic.com", "--offline" },
	};
	(void)state;
	for (size_t i = 0; i < COUNT(cases); i++) {
		AUTO_ARENA struct arena arena = { 0 };
		struct policy policy;
		load(&policy, &arena, cases[i].role);
		const struct host_decision refusal = decide(&policy, cases[i].refused);
		if ((cases[i].allowed && decide(&policy, cases[i].allowed).verdict != VERDICT_ALLOWED) ||
		    refusal.verdict != VERDICT_REFUSED || !strstr(refusal.fix, cases[i].fix) || !refusal.reason[0])
			fail_msg("%s: %s: %s; %s", cases[i].role, cases[i].refused, refusal.reason, refusal.fix);
	}
}

static void test_names_alone_and_quiet(void **state)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct policy policy;
	struct host_decision decision;
	struct error err;
	(void)state;
	load(&policy, &arena, "allow: a.test:1, a.test:2, b.test:2, '*.c.test:3'\ndeny: a.test:2, b.test:2");
	policy_decide_name(&policy, "a.test", &decision);
	assert_true(decision.verdict == VERDICT_ALLOWED && decision.rule->port == 1);
	policy_decide_name(&policy, "x.c.test", &decision);
	assert_int_equal(decision.verdict, VERDICT_ALLOWED);
	policy_decide_name(&policy, "b.test", &decision);
	assert_true(decision.verdict == VERDICT_REFUSED && !decision.quiet);
	policy_decide_host(&policy, "a.test", 0, &decision);
	assert_int_equal(decision.verdict, VERDICT_REFUSED);
	assert_true(host_rules_add(&policy, &policy.quiet, SPAN("b.test"), (struct origin){ "t", 0 }, &err));
	assert_true(decide(&policy, "b.test").quiet);
}

static void test_late_bundles(void **state)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct policy policy;
	struct error err;
	(void)state;
	load(&policy, &arena, "net: board");
	assert_false(policy_names_bundle(&policy, "npm"));
	assert_true(policy_fill_bundle(&policy, "npm", "npm.test", &err));
	assert_int_equal(decide(&policy, "npm.test").verdict, VERDICT_REFUSED);
	load(&policy, &arena, "net: git\ndeny: '@pypi'");
	assert_true(policy_names_bundle(&policy, "npm"));
	assert_true(policy_fill_bundle(&policy, "npm", "npm.test:8443", &err));
	assert_true(policy_fill_bundle(&policy, "pypi", "pip.test", &err));
	assert_string_equal(decide(&policy, "npm.test:8443").reason,
			    "allowed by the rule npm.test:8443 of @npm (tier git)");
	assert_int_equal(decide(&policy, "pip.test").verdict, VERDICT_REFUSED);
}

static void test_addresses(void **state)
{
	static const struct {
		bool exact, wildcard, loopback;
		const char *addresses[16];
	} classes[] = {
		{ true,
		  true,
		  false,
		  { "203.0.113.9", "192.0.2.1", "198.18.0.1", "172.32.0.1", "100.128.0.1", "2001:db8::1",
		    "::ffff:203.0.113.9", "64:ff9b::203.0.113.9" } },
		{ true,
		  false,
		  false,
		  { "10.1.2.3", "172.16.0.1", "172.31.255.255", "192.168.1.1", "100.64.0.1", "240.0.0.1", "fd12::1",
		    "fec0::1", "::ffff:10.0.0.1", "2002:a00:1::1" } },
		{ false, false, true, { "127.0.0.1", "127.9.9.9", "::1", "::ffff:127.0.0.1" } },
		{ false,
		  false,
		  false,
		  { "0.0.0.0", "0.1.2.3", "169.254.169.254", "224.0.0.1", "255.255.255.255", "::", "fe80::1", "febf::1",
		    "ff02::1", "::ffff:169.254.169.254", "64:ff9b::169.254.169.254", "::127.0.0.1", "fd00:ec2::254",
		    "100.100.100.200" } },
	};
	struct sockaddr_storage storage;
	const struct sockaddr *const address = (const struct sockaddr *)&storage;
	(void)state;
	for (size_t i = 0; i < COUNT(classes); i++) {
		for (const char *const *text = classes[i].addresses; *text; text++) {
			assert_true(address_parse(*text, &storage));
			if (!policy_refuse_address(HOST_EXACT, address) != classes[i].exact ||
			    !policy_refuse_address(HOST_ADDRESS, address) != classes[i].exact ||
			    !policy_refuse_address(HOST_SUFFIX, address) != classes[i].wildcard ||
			    !policy_refuse_address(HOST_ANY, address) != classes[i].wildcard ||
			    !policy_refuse_address(HOST_LOOPBACK, address) != classes[i].loopback)
				fail_msg("%s", *text);
		}
	}
	storage.ss_family = AF_UNIX;
	assert_non_null(policy_refuse_address(HOST_EXACT, address));
}

static void test_denied_addresses(void **state)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct policy policy;
	struct sockaddr_storage storage;
	(void)state;
	load(&policy, &arena, "deny: 203.0.113.9");
	assert_true(address_parse("::ffff:203.0.113.9", &storage));
	((struct sockaddr_in6 *)&storage)->sin6_port = htons(HTTPS_PORT);
	assert_true(policy_denies_address(&policy, (const struct sockaddr *)&storage));
	((struct sockaddr_in6 *)&storage)->sin6_addr.s6_addr[15] = 10;
	assert_false(policy_denies_address(&policy, (const struct sockaddr *)&storage));
}

static const char *const names[] = {
	"test",     "a.test",           "b.a.test", "c.b.a.test", "ba.test", "github.com", "raw.githubusercontent.com",
	"pypi.org", "api.anthropic.com"
};
static const char *const ports[] = { "", ":80", ":22" };

static size_t pick(size_t count)
{
	static uint64_t seed = 1;
	seed = seed * 6364136223846793005U + 1442695040888963407U;
	return (size_t)(seed >> 33) % count;
}

static const char *random_rule(struct arena *arena)
{
	const size_t form = pick(12);
	return arena_printf(arena, "%s%s%s",
			    form == 0  ? "*"
			    : form < 5 ? "*."
				       : "",
			    form == 0 ? "" : names[pick(COUNT(names))], ports[pick(COUNT(ports))]);
}

/* The rules' meaning, with no index. */
static bool covers(const struct host_rules *rules, const char *name, uint16_t port)
{
	for (size_t i = 0; i < rules->count; i++) {
		const struct host_rule *const rule = &rules->items[i];
		const size_t extra = strlen(name) - strlen(rule->name);
		const bool ends = span_ends(span_of(name), span_of(rule->name));
		if (rule->port == port && ends &&
		    (rule->kind == HOST_ANY ||
		     (rule->kind == HOST_SUFFIX ? extra > 0 && name[extra - 1] == '.' : extra == 0)))
			return true;
	}
	return false;
}

static void compare_policies(const struct policy *narrow, const struct policy *wide)
{
	static const uint16_t numbers[] = { HTTPS_PORT, 80, 22 };
	for (size_t i = 0; i < COUNT(names); i++) {
		struct host_decision decision;
		bool any = false;
		for (size_t j = 0; j < COUNT(numbers); j++) {
			policy_decide_host(narrow, names[i], numbers[j], &decision);
			const bool allowed = decision.verdict == VERDICT_ALLOWED;
			assert_int_equal(allowed, covers(&narrow->allow, names[i], numbers[j]) &&
							  !covers(&narrow->deny, names[i], numbers[j]));
			policy_decide_host(wide, names[i], numbers[j], &decision);
			assert_true(!allowed || decision.verdict == VERDICT_ALLOWED);
			any = any || allowed;
		}
		policy_decide_name(narrow, names[i], &decision);
		assert_int_equal(decision.verdict == VERDICT_ALLOWED, any);
	}
}

static void test_deny_narrows_and_tiers_nest(void **state)
{
	(void)state;
	for (int round = 0; round < 600; round++) {
		AUTO_ARENA struct arena arena = { 0 };
		struct policy base;
		struct policy other;
		const enum net_tier tier = (enum net_tier)pick(NET_OPEN);
		const char *rules = "allow: '";
		for (size_t left = pick(12); left > 0; left--)
			rules = arena_printf(&arena, "%s%s,", rules, random_rule(&arena));
		rules = arena_printf(&arena, "%s'\ndeny:\n- '%s'", rules, random_rule(&arena));
		load(&base, &arena, arena_printf(&arena, "net: %s\n%s", net_tier_name(tier), rules));
		load(&other, &arena,
		     arena_printf(&arena, "net: %s\n%s\n- '%s'", net_tier_name(tier), rules, random_rule(&arena)));
		compare_policies(&other, &base);
		load(&other, &arena, arena_printf(&arena, "net: %s\n%s", net_tier_name(tier + 1), rules));
		compare_policies(&base, &other);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_names),
		cmocka_unit_test(test_verdicts),
		cmocka_unit_test(test_names_alone_and_quiet),
		cmocka_unit_test(test_late_bundles),
		cmocka_unit_test(test_addresses),
		cmocka_unit_test(test_denied_addresses),
		cmocka_unit_test(test_deny_narrows_and_tiers_nest),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
