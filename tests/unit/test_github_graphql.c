#include "github_drive.h"

#include "broker/github_graphql.h"

#include <setjmp.h>
#include <stdarg.h>

#undef fail
#include <cmocka.h>

#define COMMENT(id) "addComment(input:{subjectId:" id ",body:\"x\"}){clientMutationId}"
#define GOOD COMMENT("\"I_in\"")
#define BAD "deleteRef(input:{refId:\"I_in\"}){clientMutationId}"
#define ISSUE(more) "mutation{createIssue(input:{repositoryId:\"R_in\"," more "}){issue{id}}}"
#define BY_INPUT "mutation M($input:X!){createIssue(input:$input){issue{id}}}"

static const struct {
	enum role_name least;
	const char *query;
	const char *variables;
} documents[] = {
	{ BOARD, "{viewer{login}}", NULL },
	{ BOARD, "fragment f on Issue@d{id}query Q($a:[[Int!]!]=[[-1.5e+3]]@d)@d{a(b:$a,c:{d:[X]}){...f@d...on I{b}}}",
	  NULL },
	{ BOARD, "{mutation{deleteRef}}", NULL },
	{ BOARD, "{a(b:\"}mutation{\\\"\\\\\",c:\"\"\"\"x\"\n\\\"\"\" }\"\"\",d:\"\",e:\"\"\"\"\"\")} #mutation\r\n#",
	  NULL },
	{ BOARD, "mutation{__typename," GOOD "deleteRef:" GOOD "}", NULL },
	{ BOARD, "mutation{...f...{" GOOD "}}fragment f on Mutation{...on Mutation{" GOOD "}}", NULL },
	{ BOARD, "{tempCloneToken:name}", NULL },
	{ MERGE, "mutation{mergePullRequest(input:{pullRequestId:\"I_in\"}){a}}", NULL },
	{ MERGE, "mutation{" GOOD "enablePullRequestAutoMerge(input:{pullRequestId:\"I_in\"}){a}}", NULL },

	/* Unlisted mutations and withheld fields, however they are written. */
	{ ROLES, "mutation{" BAD "}", NULL },
	{ ROLES, "mutation{addComment:" BAD "}", NULL },
	{ ROLES, "mutation addComment{" GOOD BAD "}", NULL },
	{ ROLES, "query A{a}mutation B{" GOOD "}mutation C{" BAD "}", NULL },
	{ ROLES, "mutation{...f}fragment f on Mutation{...g}fragment g on Mutation{" BAD "}", NULL },
	{ ROLES, "mutation{...on Mutation{" BAD "}}", NULL },
	{ ROLES, "mutation{...@skip(if:true){" BAD "}}", NULL },
	{ ROLES, "mutation{updatePullRequestBranch(input:{pullRequestId:\"I_in\"}){a}}", NULL },
	{ ROLES, "mutation{createCommitOnBranch(input:{branch:{id:\"I_in\"}}){a}}", NULL },
	{ ROLES, "subscription{a}", NULL },
	{ ROLES, "{repository{x:tempCloneToken}}", NULL },
	{ ROLES, "{repository{...f}}fragment f on Repository{tempCloneToken}", NULL },
	{ ROLES, ISSUE("agentAssignment:{customAgent:\"x\"}"), NULL },
	{ ROLES, BY_INPUT, "{\"input\":{\"issueId\":\"I_in\",\"subIssueUrl\":\"x\"}}" },

	/* What a server might read in another way. */
	{ ROLES, "mutation{...f}fragment f on Mutation{" GOOD "}fragment f on Mutation{" GOOD "}", NULL },
	{ ROLES, "mutation{...f}fragment f on Mutation{...f}", NULL },
	{ ROLES, "mutation{...missing}", NULL },
	{ ROLES, "mutation($a:ID=\"I_out\",$a:ID=\"I_in\"){" COMMENT("$a") "}", NULL },
	{ ROLES, "mutation($a:ID=$b,$b:ID=\"I_in\"){" COMMENT("$a") "}", NULL },
	{ ROLES, "{a}#\rmutation{" BAD "}", NULL },
	{ ROLES, "{a(b:\"\"\"x\"\"\"\"y\")}", NULL },
	{ ROLES, "{a(b:\"\"\"\\\\\"\"\" \"\"\")}", NULL },
	{ ROLES, "{a(b:[\"x\"\"y\"])}", NULL },
	{ ROLES, "{a(b:\"\n\")}", NULL },
	{ ROLES, "{a(b:\"\\x\")}", NULL },
	{ ROLES, "{a(b:\"\"\"\x01\"\"\")}", NULL },
	{ ROLES, "{a(b:\"\"\"x", NULL },
	{ ROLES, "{a(b:1c:2)}", NULL },
	{ ROLES, "{a(b:)}", NULL },
	{ ROLES, "{a", NULL },
	{ ROLES, "\xef\xbb\xbf{a}", NULL },
	{ ROLES, BY_INPUT, "\"{}\"" },
	{ ROLES, BY_INPUT, "{\"input\":{\"repositoryId\":\"R_out\",\"repository\\u0049d\":\"R_in\"}}" },

	/* Targets. */
	{ BOARD, BY_INPUT, "{\"input\":{\"repositoryId\":\"R_in\",\"parentIssueId\":null,\"labelIds\":[\"x\"]}}" },
	{ BOARD, "mutation($a:ID=\"I_in\"){" COMMENT("$a") "}", NULL },
	{ BOARD, ISSUE("projectV2Ids:[\"P_in\"],parentIssueId:null,clientMutationId:\"a b\",title:\"I_out\""), NULL },
	{ BOARD, "mutation{deleteProjectV2Item(input:{projectId:\"P_in\",itemId:\"PI_in\"}){a}}", NULL },
	{ BOARD, "mutation{updateProjectV2DraftIssue(input:{draftIssueId:\"D_in\"}){a}}", NULL },
	{ ANYWHERE, "mutation{" COMMENT("\"I_out\"") "}", NULL },
	{ ANYWHERE, "mutation{" GOOD "b:" COMMENT("\"I_out\"") "}", NULL },
	{ ANYWHERE, "mutation{" COMMENT("\"unknown\"") "}", NULL },
	{ ANYWHERE, "mutation{" COMMENT("\"P_in\"") "}", NULL },
	{ ANYWHERE, "mutation{" COMMENT("\"I_in\\u005f\"") "}", NULL },
	{ ANYWHERE, "mutation{" COMMENT("\"\"\"I_in\"\"\"") "}", NULL },
	{ ANYWHERE, "mutation{" COMMENT("I_in") "}", NULL },
	{ ANYWHERE, "mutation{" COMMENT("12") "}", NULL },
	{ ANYWHERE, "mutation{" GOOD "b:addComment(input:{body:\"x\"}){a}}", NULL },
	{ ANYWHERE, "mutation($a:ID){" COMMENT("$a") "}", "{\"a\":\"I_out\",\"subjectId\":\"I_in\"}" },
	{ ANYWHERE, "mutation($a:ID){" COMMENT("$a") "}", "{\"a\":\"I_in\\\"){evil}\"}" },
	{ ANYWHERE, "mutation($a:ID){" COMMENT("$a") "}", "{\"a\":12}" },
	{ ANYWHERE, "mutation($a:ID=\"I_in\"){" COMMENT("$a") "}", "{\"a\":\"I_out\"}" },
	{ ANYWHERE, "mutation($a:X={subIssueId:\"I_out\"}){addSubIssue(input:$a,issueId:\"I_in\"){a}}",
	  "{\"a\":null}" },
	{ ANYWHERE,
	  "mutation A($a:ID=\"I_in\"){...f}mutation B($a:ID=\"I_out\"){...f}fragment f on M{" COMMENT("$a") "}", NULL },
	{ ANYWHERE, BY_INPUT,
	  "{\"input\":{\"repositoryId\":\"R_in\",\"a\":[{\"b\":{\"newIds\":[\"I_in\",\"I_out\"]}}]}}" },
	{ ANYWHERE, BY_INPUT, "{\"input\":{\"repositoryId\":\"R_out\"}}" },
	{ ANYWHERE, ISSUE("parentIssueId:\"I_out\""), NULL },
	{ ANYWHERE, ISSUE("inReplyTo:\"I_out\""), NULL },
	{ ANYWHERE, ISSUE("projectV2Ids:[\"P_in\",\"P_out\"]"), NULL },
	{ ANYWHERE, ISSUE("projectV2Ids:\"R_in\""), NULL },
	{ ANYWHERE, "mutation{deleteProjectV2Item(input:{projectId:\"P_in\",itemId:\"PI_out\"}){a}}", NULL },
	{ ANYWHERE, "mutation{updateProjectV2DraftIssue(input:{draftIssueId:\"D_two\"}){a}}", NULL },
};

static void each_document_needs_its_tier(void **state)
{
	(void)state;
	for (size_t i = 0; i < COUNT(documents); i++) {
		AUTO_BUF struct buf body = { 0 };
		drive_graphql_body(&body, span_of(documents[i].query), documents[i].variables);
		if (drive_least(&graphql_head, buf_span(&body)) != documents[i].least)
			fail_msg("%s", buf_text(&body));
	}
}

static void reads_and_damage_keep_verdicts_consistent(void **state)
{
	(void)state;
	unsigned seed = 1;
	for (size_t round = 0; round < 10 * COUNT(documents); round++) {
		AUTO_BUF struct buf body = { 0 };
		const size_t i = round % COUNT(documents);
		drive_graphql_body(&body, span_of(documents[i].query), documents[i].variables);
		if (round >= COUNT(documents))
			body.ptr[(size_t)rand_r(&seed) % body.len] = "{}():$#, a"[rand_r(&seed) % 10];
		assert_true(drive_is_consistent(&graphql_head, buf_span(&body), 1 + (size_t)rand_r(&seed) % 20));
	}
}

static void the_envelope_has_one_reading(void **state)
{
	(void)state;
	static const struct {
		enum role_name least;
		const char *type;
		const char *body;
	} cases[] = {
		{ BOARD, "Application/JSON", "{\"query\":\"{a}\",\"operationName\":\"&;\"}" },
		{ BOARD, "application/x-www-form-urlencoded", "{\"query\":\"{a}\"}" },
		{ ROLES, "application/x-www-form-urlencoded", "{\"query\":\"{a}\",\"operationName\":\"&query=x\"}" },
		{ ROLES, "application/json; charset=utf-7", "{\"query\":\"{a}\"}" },
		{ ROLES, "multipart/form-data", "{\"query\":\"{a}\"}" },
		{ ROLES, "application/json", "{\"query\":\"{a}\",\"query\":\"{a}\"}" },
		{ ROLES, "application/json", "{\"query\":\"{a}\",\"Query\":\"{a}\"}" },
		{ ROLES, "application/json", "{\"query\":\"{a}\\u0000mutation{b}\"}" },
		{ ROLES, "application/json", "{\"query\":\"\\u006dutation{deleteRef}\"}" },
		{ ROLES, "application/json", "{\"query\":\"{a}\"}{}" },
		{ ROLES, "application/json", "[{\"query\":\"{a}\"}]" },
		{ ROLES, "application/json", "" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		struct github_head head = graphql_head;
		head.content_type = span_of(cases[i].type);
		if (drive_least(&head, span_of(cases[i].body)) != cases[i].least)
			fail_msg("%s %s", cases[i].type, cases[i].body);
	}
}

static size_t look_ups_for(struct github *github, size_t number)
{
	AUTO_BUF struct buf query = { 0 };
	AUTO_BUF struct buf body = { 0 };
	buf_printf(&query, "mutation{" COMMENT("\"I_in%zu\"") "}", number);
	drive_graphql_body(&body, buf_span(&query), NULL);
	AUTO_OUTCOME struct outcome outcome = drive_with(github, &graphql_head, buf_span(&body), SIZE_MAX);
	assert_true(outcome.forwarded);
	return outcome.look_ups;
}

static void look_ups_are_cached_within_a_bound(void **state)
{
	(void)state;
	struct github *github = github_new(&roles[BOARD]);
	for (size_t i = 0; i < NODE_CACHE_MAX; i++)
		assert_int_equal(look_ups_for(github, i), 1);
	assert_int_equal(look_ups_for(github, 0), 0);
	assert_int_equal(look_ups_for(github, NODE_CACHE_MAX), 1);
	assert_int_equal(look_ups_for(github, 0), 1);
	github_free(github);
	github = github_new(&roles[ANYWHERE]);
	assert_int_equal(look_ups_for(github, 0), 0);
	github_free(github);
}

static void a_failed_look_up_refuses(void **state)
{
	(void)state;
	static const struct {
		enum github_step step;
		uint16_t status;
		const char *reply;
	} cases[] = {
		{ GITHUB_REFUSE, 0, "" },
		{ GITHUB_REFUSE, 502, "{\"data\":{\"nodes\":[{\"nameWithOwner\":\"acme/app\"}]}}" },
		{ GITHUB_REFUSE, 200, "{\"data\":{\"nodes\":[{\"nameWithOwner\":\"acme/app\"}" },
		{ GITHUB_REFUSE, 200, "{\"data\":{\"nodes\":[{\"nameWithOwner\":\"acme\"}]}}" },
		{ GITHUB_REFUSE, 200, "{\"data\":{\"nodes\":[]}}" },
		{ GITHUB_FORWARD, 200, "{\"data\":{\"nodes\":[{\"nameWithOwner\":\"acme/app\"}]}}" },
	};
	AUTO_BUF struct buf body = { 0 };
	drive_graphql_body(&body, SPAN("mutation{" GOOD "}"), NULL);
	struct github *const github = github_new(&roles[BOARD]);
	for (size_t i = 0; i < COUNT(cases); i++) {
		struct github_request *request = NULL;
		github_begin(github, &graphql_head, &request);
		assert_int_equal(github_body(request, buf_span(&body), true).step, GITHUB_LOOK_UP);
		assert_int_equal(github_looked_up(request, cases[i].status, span_of(cases[i].reply)).step,
				 cases[i].step);
		github_request_free(request);
	}
	github_free(github);
}

/* Each "%" in `part` becomes the count so far. */
static void repeat(struct buf *out, const char *part, size_t count)
{
	for (size_t i = 0; i < count; i++)
		for (const char *c = part; *c; c++)
			*c == '%' ? buf_printf(out, "%zu", i) : buf_add_char(out, *c);
}

static void documents_have_limits(void **state)
{
	(void)state;
	static const struct {
		const char *start, *open, *middle, *close, *end;
		size_t within, past;
		const char *reason;
	} cases[] = {
		{ "", "{a", "", "}", "", GRAPHQL_DEPTH_MAX, GRAPHQL_DEPTH_MAX + 1, "nests more than" },
		{ "{a(b:", "[", "1", "]", ")}", 60, 19000, "nests more than" },
		{ "{a(b:\"", "12345678", "", "", "\")}", 131000, 131072, "over 1 MiB" },
		{ "{", "a{b}", "", "", "}", 19000, 20000, "brackets" },
		{ "mutation{", COMMENT("\"I_in%\""), "", "", "}", NODE_TARGETS_MAX, NODE_TARGETS_MAX + 1, "nodes" },
		{ "mutation{", "...f,", "}fragment f on M{", "__typename,", "}", 100, 10000, "expands to" },
		{ "query(", "$a%:X,", "", "", "){a}", 1000, 10000, "expands to" },
	};
	for (size_t i = 0; i < 2 * COUNT(cases); i++) {
		AUTO_BUF struct buf query = { 0 };
		AUTO_BUF struct buf body = { 0 };
		const size_t count = i % 2 ? cases[i / 2].past : cases[i / 2].within;
		repeat(&query, cases[i / 2].start, 1);
		repeat(&query, cases[i / 2].open, count);
		repeat(&query, cases[i / 2].middle, 1);
		repeat(&query, cases[i / 2].close, count);
		repeat(&query, cases[i / 2].end, 1);
		drive_graphql_body(&body, buf_span(&query), NULL);
		AUTO_OUTCOME struct outcome outcome = drive(BOARD, &graphql_head, buf_span(&body), 16384);
		if (i % 2 ? !strstr(buf_text(&outcome.reply), cases[i / 2].reason) : !outcome.forwarded)
			fail_msg("%s, %zu times: %s", cases[i / 2].open, count, buf_text(&outcome.reply));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_document_needs_its_tier),
		cmocka_unit_test(reads_and_damage_keep_verdicts_consistent),
		cmocka_unit_test(the_envelope_has_one_reading),
		cmocka_unit_test(look_ups_are_cached_within_a_bound),
		cmocka_unit_test(a_failed_look_up_refuses),
		cmocka_unit_test(documents_have_limits),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
