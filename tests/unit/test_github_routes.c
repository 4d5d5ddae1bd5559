#include "github_drive.h"

#include "base/data.h"
#include "policy/github.h"

#include <setjmp.h>
#include <stdarg.h>

#undef fail
#include <cmocka.h>

#define API "api.github.com"
#define WEB "github.com"
#define APP "/repos/acme/app"

static enum role_name least(const char *host, const char *method, const char *target)
{
	const struct github_head head = { .host = host, .method = span_of(method), .target = span_of(target) };
	const struct span body = span_of(strcmp(host, API) == 0 ? "{}" : "0000");
	assert_true(drive_is_consistent(&head, body, 1));
	return drive_least(&head, body);
}

static void each_request_needs_its_tier(void **state)
{
	(void)state;
	static const struct {
		enum role_name least;
		const char *host;
		const char *method;
		const char *target;
	} cases[] = {
		{ BOARD, API, "GET", "/" },
		{ BOARD, API, "HEAD", "/user" },
		{ BOARD, API, "GET", "/repositories/1/issues?page=2" },
		{ BOARD, API, "GET", "/repos/evil/x/compare/main...task%2F1" },
		{ BOARD, API, "GET", APP "/contents/hooks/a%20b" },
		{ BOARD, API, "GET", "/user/codespaces" },
		{ BOARD, API, "POST", "/markdown" },
		{ BOARD, WEB, "GET", "/evil/x.git/info/refs?service=git-upload-pack" },
		{ BOARD, WEB, "POST", "/evil/x/git-upload-pack" },
		{ BOARD, API, "POST", APP "/issues" },
		{ BOARD, API, "POST", "/repos/ACME/App/issues/" },
		{ BOARD, API, "PATCH", APP "/pulls/7" },
		{ BOARD, API, "POST", APP "/pulls/7/requested_reviewers/rerequest" },
		{ BOARD, API, "PUT", APP "/issues/comments/7/pin" },
		{ BOARD, API, "DELETE", APP "/issues/7/issue-field-values/1" },
		{ BOARD, API, "DELETE", APP "/labels/area%2Fui%20x" },
		{ BOARD, API, "PATCH", APP "/labels/area/ui" },
		{ BOARD, API, "POST", "/orgs/acme/projectsV2/1/items" },
		{ BRANCHES, WEB, "GET", "/acme/app.git/info/refs?service=git-receive-pack" },
		{ BRANCHES, WEB, "GET", "/Acme/APP/info/refs?service=git%2Dreceive-pack" },
		{ BRANCHES, WEB, "POST", "/acme/app/git-receive-pack" },
		{ BRANCHES, WEB, "POST", "/acme/app.git/info/lfs/locks/verify" },
		{ WRITE, WEB, "POST", "/tools/any.wiki.git/git-receive-pack" },
		{ WRITE, API, "POST", "/repos/tools/any/issues" },
		{ MERGE, API, "PUT", APP "/pulls/7/merge" },
		{ MERGE, API, "PUT", APP "/pulls/7/merge-async" },
		{ MERGE, API, "DELETE", APP "/git/refs/heads/task/1" },
		{ ANYWHERE, API, "DELETE", "/repos/evil/x/git/refs/heads/task/1" },
		{ ANYWHERE, WEB, "POST", "/acme/app.wiki.git/git-receive-pack" },
		{ ANYWHERE, WEB, "POST", "/acme/app.git.git/git-receive-pack" },
		{ ANYWHERE, WEB, "POST", "/acme/app2.git/info/lfs/locks" },
		{ ANYWHERE, WEB, "GET", "/acme/ap.git/info/refs?service=git-receive-pack" },
		{ ANYWHERE, API, "POST", "/repos/acme2/app/issues" },
		{ ANYWHERE, API, "POST", "/repositories/1/issues" },
		{ ANYWHERE, API, "POST", "/orgs/evil/projectsV2/1/items" },
		{ ANYWHERE, API, "POST", "/user/1/projectsV2/1/drafts" },
		{ ANYWHERE, API, "PUT", "/repos/evil/x/pulls/7/merge" },
		/* Code, refs, access and checks. */
		{ ROLES, API, "PUT", APP "/contents/README.md" },
		{ ROLES, API, "POST", APP "/git/refs" },
		{ ROLES, API, "PATCH", APP "/git/refs/heads/task/1" },
		{ ROLES, API, "DELETE", APP "/git/refs/tags/v1" },
		{ ROLES, API, "DELETE", APP "/git/refs/heads" },
		{ ROLES, API, "POST", APP "/merges" },
		{ ROLES, API, "POST", APP "/merge-upstream" },
		{ ROLES, API, "PUT", APP "/pulls/7/update-branch" },
		{ ROLES, API, "POST", APP "/branches/main/rename" },
		{ ROLES, API, "POST", APP "/releases" },
		{ ROLES, API, "POST", APP "/forks" },
		{ ROLES, API, "POST", APP "/dispatches" },
		{ ROLES, API, "POST", APP "/statuses/abc" },
		{ ROLES, API, "PUT", APP "/pulls/7/reviews/1/dismissals" },
		{ ROLES, API, "DELETE", APP },
		{ ROLES, API, "POST", "/user/keys" },
		{ ROLES, API, "POST", "/gists" },
		{ ROLES, WEB, "POST", "/login/device/code" },
		{ ROLES, WEB, "POST", APP "/issues" },
		{ ROLES, API, "POST", "/acme/app/git-upload-pack" },
		/* Other spellings. */
		{ ROLES, API, "post", APP "/issues" },
		{ BOARD, API, "POST", APP "/labels?method=PUT" },
		{ ROLES, API, "POST", APP "/labels?%5Fmethod=PUT" },
		{ ROLES, API, "POST", APP "/%69ssues" },
		{ ROLES, API, "POST", APP "//issues" },
		{ ROLES, API, "POST", "/repos/acme%2Fapp/x/issues" },
		{ ROLES, API, "POST", APP "/labels/../git/refs" },
		{ ROLES, API, "POST", APP "/labels/%2e%2E/git/refs" },
		{ ROLES, API, "POST", APP "/labels/x%2F..%2F..%2Fgit%2Frefs" },
		{ ROLES, API, "POST", APP "/labels/%252e%252e/git/refs" },
		{ ROLES, API, "POST", APP "/labels/..\\git\\refs" },
		{ ROLES, API, "POST", APP "/labels/..;/git/refs" },
		{ ROLES, API, "POST", APP "/labels/x%00" },
		{ ROLES, API, "POST", APP "/labels/#" },
		{ ROLES, API, "GET", "/./user" },
		{ ROLES, API, "GET", "https://api.github.com/user" },
		{ ROLES, API, "GET", "" },
		{ ROLES, WEB, "POST", "/acme/app.git/git-receive-pack?x" },
		/* Reads that return credentials. */
		{ ROLES, API, "GET", APP "/hooks" },
		{ ROLES, API, "GET", APP "//H%6Foks;x/1/config" },
		{ ROLES, API, "GET", "/repositories/1/secret-scanning/alerts" },
		{ ROLES, API, "GET", "/organizations/1/secret-scanning/alerts" },
		{ ROLES, API, "GET", "/repositories/+1%20/hooks" },
		{ ROLES, API, "GET", "/copilot_internal/v2/token" },
		{ ROLES, API, "GET", "/user/codespaces/name?internal=true" },
		{ ROLES, API, "GET", "/graphql?query=%7Bviewer%7D" },
	};
	for (size_t i = 0; i < COUNT(cases); i++)
		if (least(cases[i].host, cases[i].method, cases[i].target) != cases[i].least)
			fail_msg("%s %s%s", cases[i].method, cases[i].host, cases[i].target);
}

static void no_issue_is_handed_to_an_agent(void **state)
{
	(void)state;
	static const struct {
		enum role_name least;
		const char *body;
	} cases[] = {
		{ BOARD, "{\"assignees\":[\"me\"],\"body\":\"a & b; \\\"agent_assignment\\\"\"}" },
		{ ROLES, "{\"agent_assignment\":{\"target_repo\":\"acme/other\"}}" },
		{ ROLES, "{\"agent\\u005fassignment\":{}}" },
		{ ROLES, "{/**/\"agent_assignment\":{}}" },
		{ ROLES, "agent_assignment[target_repo]=acme/other" },
	};
	static const struct github_head heads[] = {
		{ .host = API, .method = SPAN_INIT("POST"), .target = SPAN_INIT(APP "/issues") },
		{ .host = API, .method = SPAN_INIT("PATCH"), .target = SPAN_INIT(APP "/issues/7") },
		{ .host = API, .method = SPAN_INIT("POST"), .target = SPAN_INIT(APP "/issues/7/assignees") },
	};
	for (size_t i = 0; i < COUNT(cases); i++)
		for (size_t j = 0; j < COUNT(heads); j++)
			assert_int_equal(drive_least(&heads[j], span_of(cases[i].body)), cases[i].least);
	assert_int_equal(least(API, "POST", APP "/issues?agent_assignment[target_repo]=acme/other"), ROLES);
}

static void a_deletion_is_held_to_branches(void **state)
{
	(void)state;
#define HEADS APP "/git/refs/heads/"
	static const struct {
		enum verdict verdict;
		const char *target;
	} cases[] = {
		{ VERDICT_ALLOWED, HEADS "task/1" },
		{ VERDICT_ALLOWED, APP "/git/refs/heads%2Ftask%2F1" },
		{ VERDICT_REFUSED, APP "/git/refs/heads%2Fmain" },
		{ VERDICT_ALLOWED, HEADS "task%2Fcaf%C3%A9" },
		{ VERDICT_ALLOWED, "/repositories/1/git/refs/heads/task/1" },
		{ VERDICT_REFUSED, HEADS "main" },
		{ VERDICT_REFUSED, HEADS "Task/1" },
		{ VERDICT_REFUSED, HEADS "task/" },
		{ VERDICT_REFUSED, HEADS "task%2F" },
		{ VERDICT_REFUSED, HEADS "task/../main" },
		{ VERDICT_REFUSED, HEADS "task/1?ref=heads/main" },
		{ VERDICT_REFUSED, HEADS "task/%2531" },
		{ VERDICT_REFUSED, HEADS "main;-wip" },
		{ VERDICT_REFUSED, HEADS "main%23-wip" },
		{ VERDICT_REFUSED, HEADS "main%3F-wip" },
		{ VERDICT_REFUSED, HEADS "main+-wip" },
		{ VERDICT_REFUSED, HEADS },
		{ VERDICT_REFUSED, APP "/git/refs/heads" },
	};
	const struct policy policy = { .creds = CREDS_GIT_WRITE,
				       .repos = ENTRIES(ENTRY("*")),
				       .branches = ENTRIES(ENTRY("task/*"), ENTRY("*-wip")),
				       .merge = true };
	for (size_t i = 0; i < COUNT(cases); i++) {
		struct github_decision decision;
		policy_decide_github(&policy, API, SPAN("DELETE"), span_of(cases[i].target), &decision);
		if (decision.verdict != cases[i].verdict)
			fail_msg("%s: %s", cases[i].target, decision.reason);
	}
}

static void refusals_give_cause_and_fix(void **state)
{
	(void)state;
	static const struct {
		enum role_name role;
		const char *host;
		const char *method;
		const char *target;
		const char *reply;
	} cases[] = {
		{ BOARD, WEB, "GET", "/acme/app/info/refs?service=git-receive-pack",
		  "ambit: the credential tier board cannot push; allow it with --creds git-write\n" },
		{ WRITE, API, "POST", "/repos/evil/x/issues",
		  "{\"message\":\"ambit: evil/x is not among the role's repos; allow it with --repo evil/x\"}\n" },
		{ BOARD_MERGE, API, "PUT", APP "/pulls/1/merge", "--creds git-write --merge" },
		{ WRITE, API, "PUT", APP "/pulls/1/merge", "allow it with --merge" },
		{ WRITE, API, "POST", "/orgs/evil/projectsV2/1/items", "--repo 'evil/*'" },
		{ WRITE, API, "POST", APP "/git/refs", "code and refs change only by git push" },
		{ WRITE, API, "POST", "/graphql?query=x", "cannot have a query string" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		const struct github_head head = { .host = cases[i].host,
						  .method = span_of(cases[i].method),
						  .target = span_of(cases[i].target) };
		AUTO_OUTCOME struct outcome outcome = drive(cases[i].role, &head, SPAN(""), 1);
		if (outcome.status != 403 || !strstr(buf_text(&outcome.reply), cases[i].reply))
			fail_msg("%s: %s", cases[i].target, buf_text(&outcome.reply));
	}
}

static void the_clone_token_is_blanked_however_the_reply_is_cut(void **state)
{
	(void)state;
#define REPLY(token) "{\"a\":\"\\\"temp_clone_token\\\":\",\"temp_clone_token\": \"" token "\",\"b\":\"c\"}"
	static const char *const cases[][2] = {
		{ APP, REPLY("****") },
		{ "/repositories/1/?callback=f", REPLY("****") },
		{ APP "/contents/sample.json", REPLY("AB12") },
	};
	struct github *const github = github_new(&roles[BOARD]);
	for (size_t round = 0; round < 64 * COUNT(cases); round++) {
		const char *const *const row = cases[round % COUNT(cases)];
		const size_t size = 1 + round / COUNT(cases);
		const struct github_head head = { .host = API, .method = SPAN("GET"), .target = span_of(row[0]) };
		struct github_request *request = NULL;
		AUTO_BUF struct buf got = { 0 };
		assert_int_equal(github_begin(github, &head, &request).step, GITHUB_FORWARD);
		for (struct span rest = SPAN(REPLY("AB12")); rest.len > 0; rest = span_skip(rest, size))
			buf_add(&got, github_reply(request, span_head(rest, size)));
		assert_string_equal(buf_text(&got), row[1]);
		github_request_free(request);
	}
	github_free(github);
}

/* A slip in a data file must not turn a line into one that is ignored, or read as another kind. */
static void data_lines_are_all_known(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct span rest = data_get("github/routes.txt");
	for (struct span line; data_next_line(&rest, &line);) {
		const char *const use = arena_printf(&arena, " %s ", arena_copy(&arena, span_cut(&line, ' ')));
		assert_non_null(strstr(
			" withheld blanked read graphql lfs-batch push refs git-write issue board merge delete-branch ",
			use));
		span_cut(&line, ' ');
		assert_true(line.len > 0 && !memchr(line.ptr, ' ', line.len));
	}
	rest = data_get("github/graphql.txt");
	for (struct span line; data_next_line(&rest, &line);) {
		span_cut(&line, ' ');
		assert_int_not_equal(github_word(span_cut(&line, ' ')), GITHUB_WORD_OTHER);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_request_needs_its_tier),
		cmocka_unit_test(no_issue_is_handed_to_an_agent),
		cmocka_unit_test(a_deletion_is_held_to_branches),
		cmocka_unit_test(refusals_give_cause_and_fix),
		cmocka_unit_test(the_clone_token_is_blanked_however_the_reply_is_cut),
		cmocka_unit_test(data_lines_are_all_known),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
