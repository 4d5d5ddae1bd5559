/* Finds the work folder's repository, and believes a `.git` pointer only where it cannot be a forgery. */
#include "base/file.h"
#include "plan/draft.h"
#include "plan/mask.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

bool repo_read_config(struct plan *plan, const char *path, struct git_settings *out)
{
	AUTO_BUF struct buf text = { 0 };
	const char *const real = route_find(&plan->draft->router, "/", path).path;
	if (!router_read(&plan->draft->router, real, MASKED_FILE_MAX, &text))
		return false;
	*out = git_config_parse(plan->draft->arena, buf_span(&text));
	return true;
}

const char *repo_read_line(struct plan *plan, struct arena *arena, const char *path, struct span prefix)
{
	AUTO_BUF struct buf text = { 0 };
	struct span line = router_read(&plan->draft->router, path, PATH_MAX, &text) ? buf_span(&text) : SPAN("");
	return span_eat(&line, prefix) && line.len > 0 ? arena_copy(arena, span_trim(line)) : NULL;
}

static bool leads_to(struct plan *plan, const char *base, const char *path, const char *goal)
{
	return path && strcmp(route_find(&plan->draft->router, base, path).path, goal) == 0;
}

static bool has(struct plan *plan, const char *folder, const char *name)
{
	return route_find(&plan->draft->router, folder, name).error == 0;
}

/*
 * Whether the git directory names this work tree in return, as a linked worktree's and a submodule's do.
 * Sets repo->common from the layout: the file `commondir` could name any folder.
 */
static bool points_back(struct plan *plan, struct repo *repo)
{
	struct arena *const arena = plan->draft->arena;
	const char *const entries = path_parent(arena, repo->gitdir);
	struct git_settings settings = { 0 };
	repo->common = repo->gitdir;
	if (strcmp(path_leaf(entries), "worktrees") == 0 && has(plan, entries, "../objects") &&
	    leads_to(plan, repo->gitdir,
		     repo_read_line(plan, arena, path_join(arena, repo->gitdir, "gitdir"), SPAN("")),
		     path_join(arena, repo->top, ".git"))) {
		repo->common = path_parent(arena, entries);
		return true;
	}
	return repo_read_config(plan, path_join(arena, repo->gitdir, "config"), &settings) &&
	       leads_to(plan, repo->gitdir, git_settings_get(&settings, "core", "worktree"), repo->top);
}

bool repo_is_writable(const struct plan *plan, const char *path)
{
	for (size_t i = 0; i < plan->caller->writable.count; i++)
		if (path_within(path, plan->caller->writable.items[i]))
			return true;
	return false;
}

bool repo_is_worktree_elsewhere(struct plan *plan, struct router *afresh, const char *entry)
{
	struct arena *const arena = afresh->caller->arena;
	const char *const named = repo_read_line(plan, arena, path_join(arena, entry, "gitdir"), SPAN(""));
	const char *const pointer = route_find(afresh, entry, named ? named : ".").path;
	if (strcmp(path_leaf(pointer), ".git") != 0 || repo_is_writable(plan, pointer))
		return false;
	const char *const back = repo_read_line(plan, arena, pointer, SPAN("gitdir:"));
	return back && strcmp(route_find(afresh, path_parent(arena, pointer), back).path, entry) == 0;
}

static struct mark mark_of(struct arena *arena, const struct repo *repo)
{
	return (struct mark){ MARK_GITDIR,
			      arena_printf(arena, "%zu %s%s", strlen(repo->top), repo->top, repo->common) };
}

static struct repo search(struct plan *plan, const char *start);

/* Earlier sandboxes that could write both ends could have forged both pointers, and so something else must vouch. */
// NOLINTNEXTLINE(misc-no-recursion): each step goes up a folder
static bool is_vouched_for(struct plan *plan, const struct repo *repo)
{
	struct arena *const arena = plan->draft->arena;
	struct caller earlier = *plan->caller;
	earlier.writable = (struct strings){ 0 };
	if (mark_exists(&plan->draft->router, mark_of(arena, repo)))
		return true;
	if (caller_trusts(&earlier, path_join(arena, repo->top, ".git")) || caller_trusts(&earlier, repo->gitdir)) {
		*LIST_PUSH(arena, &plan->draft->marks) = mark_of(arena, repo);
		return true;
	}
	const struct repo outer = search(plan, path_parent(arena, repo->top));
	return outer.gitdir && path_within(repo->common, outer.common);
}

// NOLINTNEXTLINE(misc-no-recursion): see is_vouched_for
static struct repo follow_pointer(struct plan *plan, const char *top)
{
	struct draft *const draft = plan->draft;
	const char *const pointer = path_join(draft->arena, top, ".git");
	const char *const target = repo_read_line(plan, draft->arena, pointer, SPAN("gitdir:"));
	const struct route route = route_find(&draft->router, top, target ? target : pointer);
	struct repo repo = { .top = top, .gitdir = route.path };
	if (!has(plan, route.path, "HEAD"))
		return (struct repo){ .top = top };
	const bool mutual = points_back(plan, &repo);
	if (path_within(repo.common, plan->work) || repo_is_writable(plan, repo.common) ||
	    (mutual && !path_within(draft->home, repo.common) && !rule_forbids(plan, repo.common) &&
	     !route_planted(&draft->router, &route) && is_vouched_for(plan, &repo))) {
		rule_offer_links(plan, &route, (struct origin){ "the repository", 0 });
		return repo;
	}
	return (struct repo){ .top = top, .common = repo.common };
}

// NOLINTNEXTLINE(misc-no-recursion): see is_vouched_for
static struct repo search(struct plan *plan, const char *start)
{
	struct arena *const arena = plan->draft->arena;
	for (const char *top = start; !path_within(plan->draft->home, top); top = path_parent(arena, top)) {
		const char *const gitdir = path_join(arena, top, ".git");
		struct stat status;
		if (!router_check(&plan->draft->router, lstat(gitdir, &status) == 0, gitdir))
			continue;
		/* Anyone can make a .git in /tmp. */
		if (top != plan->work && status.st_uid != geteuid())
			break;
		if (!S_ISDIR(status.st_mode))
			return follow_pointer(plan, top);
		if (top == plan->work || has(plan, gitdir, "HEAD"))
			return (struct repo){ .top = top, .gitdir = gitdir, .common = gitdir };
	}
	return (struct repo){ 0 };
}

/* Remotes are where pushes may go by default, so one that a sandbox may have written does not count. */
static bool is_users_remote(struct plan *plan, const char *name)
{
	struct draft *const draft = plan->draft;
	const struct mark mark = { MARK_REMOTE, arena_printf(draft->arena, "%s %s", name, draft->repo.common) };
	if (mark_exists(&plan->draft->router, mark))
		return true;
	if (!mark_is_fresh(&plan->draft->router, path_join(draft->arena, draft->repo.common, "config")))
		return false;
	*LIST_PUSH(draft->arena, &draft->marks) = mark;
	return true;
}

static void note_remotes(struct plan *plan)
{
	const struct git_settings *const settings = &plan->draft->repo.settings;
	for (size_t i = 0; i < settings->count; i++) {
		const struct git_setting *const setting = &settings->items[i];
		const bool is_url =
			git_setting_is(setting, "remote", "url") || git_setting_is(setting, "remote", "pushurl");
		const char *const name = is_url ? git_url_github(plan->draft->arena, setting->value) : NULL;
		if (name && !strings_have(&plan->github_repos, name) && is_users_remote(plan, name))
			strings_add(plan->draft->arena, &plan->github_repos, name);
	}
}

void repo_find(struct plan *plan, bool writable)
{
	struct draft *const draft = plan->draft;
	struct repo *const repo = &draft->repo;
	*repo = search(plan, plan->work);
	if (repo->common && !repo->gitdir) {
		AUTO_BUF struct buf fix = { 0 };
		buf_add(&fix, SPAN("if it is, add --write "));
		buf_add_shell(&fix, span_of(repo->common));
		*LIST_PUSH(draft->arena, &plan->findings) = (struct audit_event){
			.kind = AUDIT_FILE,
			.subject = path_join(draft->arena, repo->top, ".git"),
			.reason = "points to a folder that is not known to be this work tree's git directory",
			.fix = arena_copy(draft->arena, buf_span(&fix)),
		};
	}
	if (!repo->gitdir)
		return;
	if (writable && !repo_is_writable(plan, repo->common))
		strings_add(draft->arena, &plan->caller->writable, repo->common);
	if (repo_read_config(plan, path_join(draft->arena, repo->common, "config"), &repo->settings))
		note_remotes(plan);
}
