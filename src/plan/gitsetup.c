/* git's settings inside: a file of their own, below the repository's in rank, as the user's are outside. */
#include "base/cache.h"
#include "base/file.h"
#include "base/spawn.h"
#include "plan/draft.h"

#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#define SETTINGS_FILE PLAN_RUN_FOLDER "/gitconfig"
#define IGNORE_FILE PLAN_RUN_FOLDER "/gitignore"

static const struct origin settings_origin = { "git's settings", 0 };

enum {
	BRANCHES_MAX = 256,
	GIT_OUTPUT_MAX = 1024 * 1024,
};

static void add_quoted(struct buf *out, struct span text)
{
	buf_add_char(out, '"');
	for (size_t i = 0; i < text.len; i++) {
		if (text.ptr[i] == '"' || text.ptr[i] == '\\' || text.ptr[i] == '\n')
			buf_add_char(out, '\\');
		buf_add_char(out, (char)(text.ptr[i] == '\n' ? 'n' : text.ptr[i]));
	}
	buf_add_char(out, '"');
}

void git_setup_format(struct buf *out, const char *key, struct span value)
{
	const char *const first = strchr(key, '.');
	const char *const last = strrchr(key, '.');
	buf_printf(out, "[%.*s", (int)(first - key), key);
	if (first != last) {
		buf_add_char(out, ' ');
		add_quoted(out, span_make(first + 1, (size_t)(last - first - 1)));
	}
	buf_printf(out, "]\n\t%s = ", last + 1);
	add_quoted(out, value);
	buf_add_char(out, '\n');
}

void plan_git_config(struct plan *plan, const char *key, const char *value)
{
	AUTO_BUF struct buf setting = { 0 };
	git_setup_format(&setting, key, span_of(value));
	strings_add(plan->draft->arena, &plan->draft->git_settings, arena_copy(plan->draft->arena, buf_span(&setting)));
}

/* Takes a field that ends with a NUL, from text that does. */
static struct span next_field(struct span *rest)
{
	const struct span field = span_of(rest->ptr);
	*rest = span_skip(*rest, field.len + 1);
	return field;
}

/* What `git lfs install` sets. Without it, a commit would take a large file whole. */
static void add_lfs_filter(struct buf *out)
{
	git_setup_format(out, "filter.lfs.clean", SPAN("git-lfs clean -- %f"));
	git_setup_format(out, "filter.lfs.smudge", SPAN("git-lfs smudge -- %f"));
	git_setup_format(out, "filter.lfs.process", SPAN("git-lfs filter-process"));
	git_setup_format(out, "filter.lfs.required", SPAN("true"));
}

/*
 * Asks git for the user's own settings, and keeps the name, the email, whether LFS is on, and the files they came from.
 * `git config` starts no other program. It is told the repository for the sake of includeIf alone.
 */
static bool ask_identity(struct plan *plan, struct buf *identity, struct buf *files)
{
	struct arena *const arena = plan->draft->arena;
	const char *const gitdir = plan->draft->repo.gitdir;
	const char *const argv[] = { caller_program(plan->caller, "git"),
				     arena_printf(arena, "--git-dir=%s", gitdir ? gitdir : "/nonexistent"),
				     "config",
				     "--list",
				     "--null",
				     "--show-scope",
				     "--show-origin",
				     NULL };
	const struct spawn spawn = { argv, caller_host_environment(plan->caller), { -1, -1, -1, -1 }, false };
	struct spawn_output output = { .timeout_ms = GIT_TIMEOUT_MS, .limit = GIT_OUTPUT_MAX };
	struct error ignored;
	const bool answered = argv[0] && spawn_capture(&spawn, &output, &ignored) && output.status == 0;
	struct span last = SPAN("");
	for (struct span rest = buf_span(&output.text); answered && rest.len > 0;) {
		const struct span scope = next_field(&rest);
		struct span file = next_field(&rest);
		struct span value = next_field(&rest);
		const struct span key = span_cut(&value, '\n');
		if (!span_is(scope, "global") || !span_eat(&file, SPAN("file:")))
			continue;
		if (span_is(key, "user.name") || span_is(key, "user.email"))
			git_setup_format(identity, arena_copy(arena, key), value);
		if (span_is(key, "filter.lfs.clean"))
			add_lfs_filter(identity);
		if (!span_equal(file, last))
			buf_add(files, span_make(file.ptr, file.len + 1));
		last = file;
	}
	buf_free(&output.text);
	return answered;
}

static void stamp_files(struct buf *stamp, struct span files)
{
	while (files.len > 0)
		cache_stamp_file(stamp, next_field(&files).ptr);
}

/* Two answers are kept: which files the settings come from, and under their stamp the identity. */
static void add_identity(struct plan *plan, struct buf *out)
{
	const struct caller *const caller = plan->caller;
	const char *const named = caller_get(caller, "GIT_CONFIG_GLOBAL");
	const char *const roots[] = {
		named ? named : path_join(caller->arena, caller->home, ".gitconfig"),
		path_join(caller->arena, caller_folder(caller, "XDG_CONFIG_HOME", ".config"), "git/config"),
	};
	struct router *const router = &plan->draft->router;
	if (!router_check(router, access(roots[0], F_OK) == 0, roots[0]) &&
	    !router_check(router, access(roots[1], F_OK) == 0, roots[1]))
		return;
	AUTO_BUF struct buf roots_stamp = { 0 };
	AUTO_BUF struct buf stamp = { 0 };
	AUTO_BUF struct buf files = { 0 };
	AUTO_BUF struct buf identity = { 0 };
	const uint64_t place = span_hash(span_of(plan->draft->repo.gitdir));
	const char *const files_name = arena_printf(caller->arena, "git-files-%016" PRIx64, place);
	const char *const identity_name = arena_printf(caller->arena, "git-user-%016" PRIx64, place);
	for (size_t i = 0; i < COUNT(roots); i++)
		cache_stamp_file(&roots_stamp, roots[i]);
	if (cache_get(caller, files_name, &roots_stamp, &files)) {
		stamp_files(&stamp, buf_span(&files));
		if (cache_get(caller, identity_name, &stamp, out))
			return;
	}
	buf_free(&files);
	buf_free(&stamp);
	if (!ask_identity(plan, &identity, &files))
		return;
	stamp_files(&stamp, buf_span(&files));
	cache_put(caller, identity_name, &stamp, buf_span(&identity));
	cache_put(caller, files_name, &roots_stamp, buf_span(&files));
	buf_add(out, buf_span(&identity));
}

/* The remote that a branch without an upstream pulls from; NULL if it has one, or there is no remote. */
static const char *remote_for(const struct git_settings *settings, const char *branch)
{
	const char *remote = NULL;
	for (size_t i = 0; i < settings->count; i++) {
		const struct git_setting *const setting = &settings->items[i];
		if (git_setting_is(setting, "branch", "merge") && strcmp(setting->subsection, branch) == 0)
			return NULL;
		if (git_setting_is(setting, "remote", "url") && (!remote || strcmp(setting->subsection, "origin") == 0))
			remote = setting->subsection;
	}
	return remote && !strchr(remote, '\n') ? remote : NULL;
}

/*
 * Lets `git pull` on the current branch take its namesake. With the short name, git sees no remote-tracking
 * branch, so it never calls the upstream of unpushed work "gone", which clean-up scripts would act on.
 */
static bool add_current_branch(struct plan *plan)
{
	struct draft *const draft = plan->draft;
	AUTO_ARENA struct arena scratch = { 0 };
	if (!draft->repo.gitdir || draft->branches.count == BRANCHES_MAX)
		return false;
	const char *const branch = repo_read_line(plan, &scratch, path_join(&scratch, draft->repo.gitdir, "HEAD"),
						  SPAN("ref: refs/heads/"));
	if (!branch || strlen(branch) > NAME_MAX || strchr(branch, '\n') || strings_have(&draft->branches, branch))
		return false;
	const char *const remote = remote_for(&draft->repo.settings, branch);
	if (!remote)
		return false;
	strings_add(draft->arena, &draft->branches, arena_copy(draft->arena, span_of(branch)));
	plan_git_config(plan, arena_printf(&scratch, "branch.%s.remote", branch), remote);
	plan_git_config(plan, arena_printf(&scratch, "branch.%s.merge", branch), branch);
	return true;
}

/* Moves the settings that were added since the last call to the end of the file. */
static struct span write_settings(struct draft *draft)
{
	AUTO_BUF struct buf text = { 0 };
	buf_add(&text, draft->git_settings_text);
	for (size_t i = 0; i < draft->git_settings.count; i++)
		buf_add(&text, span_of(draft->git_settings.items[i]));
	draft->git_settings = (struct strings){ 0 };
	draft->git_settings_text = span_of(arena_copy(draft->arena, buf_span(&text)));
	return draft->git_settings_text;
}

void git_setup_follow(struct plan *plan, int run_folder)
{
	const bool hooked = git_lfs_follow(plan, run_folder);
	struct error err;
	if (!add_current_branch(plan) && !hooked)
		return;
	const struct span text = write_settings(plan->draft);
	/* A full /tmp leaves no room here. A branch can wait for the next rewrite, but a push needs its hook. */
	if (!file_replace(run_folder, path_leaf(SETTINGS_FILE), text, 0644, FILE_CACHED, &err) && hooked)
		router_fail(&plan->draft->router, &err);
}

static void add_ignore_pattern(struct buf *out, const char *name)
{
	for (; *name; name++) {
		if (strchr("*?[\\ ", *name))
			buf_add_char(out, '\\');
		buf_add_char(out, (char)(*name == '\n' ? '?' : *name));
	}
	buf_add_char(out, '\n');
}

/* Else `git add -A` would commit a mask or fail on a hidden file, and `git stash -u` fail to remove a covered one. */
static void ignore_covered(struct plan *plan)
{
	const char *const top = plan->draft->repo.gitdir ? plan->draft->repo.top : plan->work;
	AUTO_BUF struct buf patterns = { 0 };
	for (size_t i = 0; i < plan->mounts.count; i++) {
		const struct mount *const mount = &plan->mounts.items[i];
		if (workfiles_is_covered(mount) && path_within(mount->path, top) && !strstr(mount->path, "/.git/"))
			add_ignore_pattern(&patterns, mount->path + strlen(top));
	}
	if (patterns.len == 0)
		return;
	plan_git_config(plan, "core.excludesFile", IGNORE_FILE);
	rules_append(plan, (struct mount){ .kind = MOUNT_TEXT,
					   .path = IGNORE_FILE,
					   .text = span_of(arena_copy(plan->draft->arena, buf_span(&patterns))),
					   .origin = settings_origin });
}

void git_setup_add(struct plan *plan)
{
	struct draft *const draft = plan->draft;
	AUTO_BUF struct buf text = { 0 };
	git_setup_format(&text, "include.path", SPAN("/etc/gitconfig"));
	/* .git/config is read-only, so a new branch must get by without an upstream recorded there. */
	git_setup_format(&text, "push.default", SPAN("current"));
	git_setup_format(&text, "branch.autoSetupMerge", SPAN("false"));
	/* gc fails on other worktrees' read-only entries unless it leaves them to the host. */
	git_setup_format(&text, "gc.reflogExpire", SPAN("never"));
	git_setup_format(&text, "gc.reflogExpireUnreachable", SPAN("never"));
	git_setup_format(&text, "gc.worktreePruneExpire", SPAN("never"));
	/* In the background, it would be killed when the run ends, and leave its locks behind. */
	git_setup_format(&text, "gc.autoDetach", SPAN("false"));
	add_identity(plan, &text);
	ignore_covered(plan);
	add_current_branch(plan);
	draft->git_settings_text = buf_span(&text);
	rules_append(plan, (struct mount){ .kind = MOUNT_TEXT,
					   .path = SETTINGS_FILE,
					   .text = write_settings(draft),
					   .origin = settings_origin });
	plan_set(plan, "GIT_CONFIG_SYSTEM", SETTINGS_FILE);
}
