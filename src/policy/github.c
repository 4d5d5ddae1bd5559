/* Holds repositories, refs and mutations to a role. The routes are in github_routes.c. */
#include "policy/github.h"

#include "base/data.h"

#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>

enum {
	REF_MAX = 1024,
};

const char *const github_hosts[] = { "github.com", "api.github.com", NULL };

bool github_refuse(struct github_decision *decision, const char *fix, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(decision->reason, sizeof(decision->reason), format, arguments);
	va_end(arguments);
	snprintf(decision->fix, sizeof(decision->fix), "%s", fix ? fix : "");
	decision->verdict = VERDICT_REFUSED;
	return false;
}

void github_note(struct github_decision *decision, const char *verb, struct span name)
{
	const size_t len = strlen(decision->reason);
	snprintf(decision->reason + len, sizeof(decision->reason) - len, "%s%s %.*s", len > 0 ? ", " : "", verb,
		 SPAN_ARG(name));
}

void github_describe(const struct github_decision *decision, struct buf *out)
{
	buf_add(out, SPAN("ambit: "));
	buf_add_printable(out, span_of(decision->reason));
	buf_add(out, span_of(decision->fix[0] ? "; " : ""));
	buf_add_printable(out, span_of(decision->fix));
}

bool github_writes_anywhere(const struct policy *policy)
{
	for (size_t i = 0; i < policy->repos.count; i++)
		if (strcmp(policy->repos.items[i].text, "*") == 0)
			return true;
	return false;
}

static bool entry_covers(const char *entry, struct github_repo repo)
{
	struct span name = span_of(entry);
	if (!span_equal_fold(span_cut(&name, '/'), repo.owner))
		return false;
	return repo.name.len == 0 || span_is(name, "*") || span_equal_fold(name, repo.name);
}

bool github_may_write(const struct policy *policy, struct github_repo repo, struct github_decision *decision)
{
	if (github_writes_anywhere(policy))
		return true;
	if (repo.owner.len == 0)
		return github_refuse(
			decision, "use its current name, or allow it with --repo '*'",
			"a repository or owner that is given by number cannot be held to the role's repos");
	for (size_t i = 0; i < policy->repos.count; i++)
		if (entry_covers(policy->repos.items[i].text, repo))
			return true;
	char fix[sizeof(decision->fix)];
	if (repo.name.len == 0) {
		snprintf(fix, sizeof(fix), "allow it with --repo '%.*s/*'", SPAN_ARG(repo.owner));
		return github_refuse(decision, fix, "%.*s owns none of the role's repos", SPAN_ARG(repo.owner));
	}
	snprintf(fix, sizeof(fix), "allow it with --repo %.*s/%.*s", SPAN_ARG(repo.owner), SPAN_ARG(repo.name));
	return github_refuse(decision, fix, "%.*s/%.*s is not among the role's repos", SPAN_ARG(repo.owner),
			     SPAN_ARG(repo.name));
}

bool github_may_push(const struct policy *policy, struct github_repo repo, struct github_decision *decision)
{
	if (policy->creds != CREDS_GIT_WRITE)
		return github_refuse(decision, "allow it with --creds git-write", "the credential tier %s cannot push",
				     creds_tier_name(policy->creds));
	return github_may_write(policy, repo, decision);
}

/* The part of git-check-ref-format(1) that keeps a name from meaning another. */
static bool ref_is_plain(struct span ref)
{
	if (ref.len > REF_MAX || !span_starts(ref, SPAN("refs/")))
		return false;
	for (size_t i = 1; i < ref.len; i++) {
		const char c = ref.ptr[i];
		if ((uint8_t)c <= ' ' || strchr("\x7f~^:?*[\\", c))
			return false;
		if ((c == '.' && ref.ptr[i - 1] == '.') || ((c == '.' || c == '/') && ref.ptr[i - 1] == '/'))
			return false;
	}
	return true;
}

bool github_may_update(const struct policy *policy, struct span ref, struct github_decision *decision)
{
	if (!ref_is_plain(ref))
		return github_refuse(decision, NULL, "not a valid ref name of at most %d bytes", REF_MAX);
	if (policy->branches.count == 0)
		return true;
	if (!span_eat(&ref, SPAN("refs/heads/")))
		return github_refuse(decision, "leave out `branches` and --branch to allow any ref",
				     "a role that lists branches cannot push %.*s", SPAN_ARG(ref));
	char branch[REF_MAX];
	snprintf(branch, sizeof(branch), "%.*s", SPAN_ARG(ref));
	for (size_t i = 0; i < policy->branches.count; i++) {
		struct span glob = span_of(policy->branches.items[i].text);
		span_eat(&glob, SPAN("refs/heads/"));
		if (fnmatch(glob.ptr, branch, 0) == 0)
			return true;
	}
	/* A ref name may hold $( ), and people paste the fix into a shell. */
	AUTO_BUF struct buf fix = { 0 };
	buf_add(&fix, SPAN("allow it with --branch "));
	buf_add_shell(&fix, ref);
	return github_refuse(decision, buf_text(&fix), "%s is not among the role's branches (%s%s)", branch,
			     policy->branches.items[0].text, policy->branches.count > 1 ? ", ..." : "");
}

bool github_may_merge(const struct policy *policy, struct github_decision *decision)
{
	if (policy->creds == CREDS_GIT_WRITE && policy->merge)
		return true;
	return github_refuse(decision,
			     policy->creds == CREDS_GIT_WRITE ? "allow it with --merge"
							      : "allow it with --creds git-write --merge",
			     "the role cannot merge pull requests");
}

bool github_may_mutate(const struct policy *policy, struct span field, struct github_decision *decision)
{
	const enum github_word word = github_word(field);
	if (word == GITHUB_WORD_MERGE)
		return github_may_merge(policy, decision);
	if (word == GITHUB_WORD_BOARD)
		return true;
	return github_refuse(decision, "no flag allows it: code and refs change only by git push",
			     "the mutation %.*s is in no credential tier", SPAN_ARG(span_head(field, 64)));
}

static const struct table *load_words(void)
{
	static struct {
		const char *name;
		enum github_word word;
	} kinds[] = {
		{ "board", GITHUB_WORD_BOARD },
		{ "merge", GITHUB_WORD_MERGE },
		{ "withheld", GITHUB_WORD_WITHHELD },
		{ "in-repository", GITHUB_WORD_IN_REPOSITORY },
		{ "in-project", GITHUB_WORD_IN_PROJECT },
		{ "reference", GITHUB_WORD_REFERENCE },
		{ "refused-input", GITHUB_WORD_REFUSED_INPUT },
	};
	static struct arena arena;
	static struct table words;
	if (words.count > 0)
		return &words;
	struct span rest = data_get("github/graphql.txt");
	for (struct span line; data_next_line(&rest, &line);) {
		const struct span kind = span_cut(&line, ' ');
		for (size_t i = 0; i < COUNT(kinds); i++)
			while (span_is(kind, kinds[i].name) && line.len > 0)
				table_put(&arena, &words, span_cut(&line, ' '), &kinds[i].word);
	}
	return &words;
}

enum github_word github_word(struct span name)
{
	const enum github_word *const word = table_get(load_words(), name);
	if (word)
		return *word;
	/* GitHub adds inputs over time. One that looks like a node is checked until someone lists it. */
	return span_ends(name, SPAN("Id")) || span_ends(name, SPAN("Ids")) ? GITHUB_WORD_IN_REPOSITORY
									   : GITHUB_WORD_OTHER;
}
