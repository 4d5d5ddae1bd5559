/* Finds the files that the host may run by itself. It lists only the folders that a pattern names. */
#include "base/data.h"
#include "base/file.h"
#include "plan/draft.h"

#include <dirent.h>
#include <errno.h>

enum {
	FOUND_MAX = 1000,
};

static const struct children *children_of(struct scan *scan, const char *folder)
{
	struct arena *const arena = scan->router->caller->arena;
	struct children *children = table_get(&scan->folders, span_of(folder));
	if (children)
		return children;
	children = arena_alloc(arena, sizeof(*children));
	table_put(arena, &scan->folders, span_of(folder), children);
	*children = router_list(scan->router, route_find(scan->router, "/", folder).path);
	return children;
}

static void add_found(struct scan *scan, const char *path, struct strings *found)
{
	struct error err;
	if (found->count < FOUND_MAX) {
		strings_add(scan->router->caller->arena, found, path);
		return;
	}
	error_set(&err, 0, "remove some", "%s is one of over %d files to guard", path, FOUND_MAX);
	router_fail(scan->router, &err);
}

// NOLINTNEXTLINE(misc-no-recursion): one level for each part of the pattern
void scan_pattern(struct scan *scan, const char *folder, struct span pattern, struct strings *found)
{
	const struct span part = span_cut(&pattern, '/');
	struct span start = span_head(part, 0);
	while (start.len < part.len && part.ptr[start.len] != '*')
		start.len++;
	const struct span end = span_skip(part, start.len + 1);
	const struct children *const children = children_of(scan, folder);
	for (size_t i = 0; i < children->count; i++) {
		const struct child *const child = &children->items[i];
		if (start.len > 0 && child->name[0] != start.ptr[0])
			continue;
		struct span name = span_of(child->name);
		if (!span_eat(&name, start) || !(start.len == part.len ? name.len == 0 : span_ends(name, end)))
			continue;
		const char *const path = path_join(scan->router->caller->arena, folder, child->name);
		if (pattern.len == 0 && child->type != DT_DIR)
			add_found(scan, path, found);
		else if (pattern.len > 0 && (child->type == DT_DIR || child->type == DT_LNK))
			scan_pattern(scan, path, pattern, found);
	}
}

struct strings scan_runnable(struct scan *scan, const struct plan *plan)
{
	const struct draft *const draft = plan->draft;
	struct strings found = { 0 };
	struct span rest = repo_is_writable(plan, plan->work) ? data_get("files/runnable.txt") : SPAN("");
	for (struct span line; data_next_line(&rest, &line);)
		scan_pattern(scan, plan->work, line, &found);
	for (size_t i = 0; i < draft->runnable.count; i++) {
		const struct runnable *const runnable = &draft->runnable.items[i];
		const struct route route = route_find(scan->router, "/", runnable->path);
		if (route.links.count == 0 && !repo_is_writable(plan, route.path))
			continue;
		if (runnable->pattern)
			scan_pattern(scan, runnable->path, span_of(runnable->pattern), &found);
		else if (route.error != ENOENT || route.links.count > 0)
			add_found(scan, runnable->path, &found);
	}
	return found;
}
