/* Collects rules in any order, and settles them into the fewest mounts that give the same result. */
#include "base/file.h"
#include "plan/draft.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static void push(struct plan *plan, enum rank rank, bool cover, struct mount mount)
{
	struct draft *const draft = plan->draft;
	const struct rule rule = { mount, rank, cover, draft->rules.count };
	*LIST_PUSH(draft->arena, &draft->rules) = rule;
}

void rule_add(struct plan *plan, enum rank rank, struct mount mount)
{
	push(plan, rank, false, mount);
}

void rule_cover(struct plan *plan, enum rank rank, struct mount mount)
{
	mount.covered = mount.path;
	if (mount.kind == MOUNT_READ || mount.kind == MOUNT_WRITE)
		mount.source = mount.path;
	mount.pin = mount.kind == MOUNT_WRITE || mount.kind == MOUNT_LINK;
	push(plan, rank, true, mount);
}

static struct mount link_mount(const struct link *link, struct origin origin)
{
	return (struct mount){ .kind = MOUNT_LINK, .path = link->path, .source = link->target, .origin = origin };
}

void rule_pin_links(struct plan *plan, enum rank rank, const struct route *route, struct origin origin)
{
	for (size_t i = 0; i < route->links.count; i++)
		rule_cover(plan, rank, link_mount(&route->links.items[i], origin));
}

void rule_cover_route(struct plan *plan, enum rank rank, enum mount_kind kind, const struct route *route,
		      struct origin origin)
{
	rule_pin_links(plan, rank, route, origin);
	if (route->error == ENOTDIR || route->error == ELOOP)
		return;
	rule_cover(
		plan, rank,
		(struct mount){
			.kind = kind, .path = route->path, .optional = route_absent(route->error), .origin = origin });
}

void rule_offer_links(struct plan *plan, const struct route *route, struct origin origin)
{
	for (size_t i = 0; i < route->links.count; i++)
		rule_add(plan, RANK_OFFER, link_mount(&route->links.items[i], origin));
}

const char *rule_forbids(const struct plan *plan, const char *path)
{
	const struct strings *const forbidden = &plan->draft->forbidden;
	for (size_t i = 0; i < forbidden->count; i++)
		if (path_within(path, forbidden->items[i]))
			return forbidden->items[i];
	return NULL;
}

void plan_add(struct plan *plan, struct mount mount)
{
	rule_add(plan, RANK_BASE, mount);
}

void plan_show(struct plan *plan, const char *path, struct origin origin)
{
	struct draft *const draft = plan->draft;
	const struct route route = route_find(&draft->router, plan->work, path);
	if (route.error || path_within(draft->home, route.path) || rule_forbids(plan, route.path) ||
	    route_planted(&draft->router, &route))
		return;
	rule_offer_links(plan, &route, origin);
	rule_add(plan, RANK_OFFER,
		 (struct mount){ .kind = MOUNT_READ,
				 .path = route.path,
				 .source = route.path,
				 .optional = true,
				 .origin = origin });
}

void plan_protect(struct plan *plan, const char *path, struct origin origin)
{
	const char *const base = path[0] == '/' ? "/" : path_resolve(plan->draft->arena, ".");
	const struct route route = route_find(&plan->draft->router, base ? base : plan->work, path);
	/* Such as --audit /dev/stderr, which leads to no file that a rule shows. */
	if (!path_within(route.path, "/proc"))
		rule_cover_route(plan, RANK_FIXED, MOUNT_READ, &route, origin);
}

void plan_set(struct plan *plan, const char *name, const char *value)
{
	struct arena *const arena = plan->draft->arena;
	const char *const entry = arena_printf(arena, "%s=%s", name, value);
	for (size_t i = 0; i < plan->variables.count; i++) {
		if (strncmp(plan->variables.items[i], entry, strlen(name) + 1) == 0) {
			plan->variables.items[i] = entry;
			return;
		}
	}
	strings_add(arena, &plan->variables, entry);
}

static bool shows_host(const struct mount *mount)
{
	return mount && (mount->kind == MOUNT_READ || mount->kind == MOUNT_WRITE);
}

/* The host's path for `path`, which lies within a mount that shows the host. */
static const char *host_path(struct arena *arena, const struct mount *mount, const char *path)
{
	if (mount->source == mount->path)
		return path;
	return arena_printf(arena, "%s%s", mount->source, path + strlen(mount->path));
}

static bool shows_at(struct arena *arena, const struct mount *mount, const char *path, const char *source)
{
	return shows_host(mount) && strcmp(host_path(arena, mount, path), source) == 0;
}

/* Where a host folder is shown under another name too, its covers apply there as well. */
static void cover_aliases(struct plan *plan)
{
	struct draft *const draft = plan->draft;
	const size_t count = draft->rules.count;
	for (size_t i = 0; i < count; i++) {
		const struct rule alias = draft->rules.items[i];
		if (!shows_host(&alias.mount) || strcmp(alias.mount.source, alias.mount.path) == 0)
			continue;
		for (size_t j = 0; j < count; j++) {
			struct rule rule = draft->rules.items[j];
			if (!rule.cover || !path_within(rule.mount.path, alias.mount.source))
				continue;
			rule.mount.path = arena_printf(draft->arena, "%s%s", alias.mount.path,
						       rule.mount.path + strlen(alias.mount.source));
			push(plan, rule.rank, true, rule.mount);
		}
	}
}

/* By path, which puts parents first; then by rank. */
static int compare_rules(const void *left, const void *right)
{
	const struct rule *const a = left;
	const struct rule *const b = right;
	const int by_path = strcmp(a->mount.path, b->mount.path);
	if (by_path != 0)
		return by_path;
	if (a->rank != b->rank)
		return a->rank < b->rank ? -1 : 1;
	return a->order < b->order ? -1 : 1;
}

/* The nearest settled mount at or above `path`. */
static const struct mount *mount_above(const struct draft *draft, struct span path)
{
	while (path.len > 0) {
		const struct mount *const mount = table_get(&draft->decided, path);
		if (mount)
			return mount;
		const char *const slash = memrchr(path.ptr, '/', path.len);
		path.len = slash ? (size_t)(slash - path.ptr) : 0;
	}
	return NULL;
}

/* What ambit shows unasked, such as a toolchain, gives way to the role's `hide`. */
static bool is_unwanted(const struct draft *draft, const struct mount *offer)
{
	for (size_t i = 0; i < draft->unwanted.count && offer->kind != MOUNT_LINK; i++)
		if (path_within(offer->path, draft->unwanted.items[i]))
			return true;
	return false;
}

/* Whether a rule changes anything, given what decides its path so far. */
static bool applies(const struct draft *draft, const struct rule *rule, const struct mount *under)
{
	const struct mount *const mount = &rule->mount;
	if (rule->rank == RANK_OFFER && is_unwanted(draft, mount))
		return false;
	if (rule->rank == RANK_OFFER)
		return !under || ((under->kind == MOUNT_SCRATCH || under->kind == MOUNT_HOME) &&
				  strcmp(under->path, mount->path) != 0);
	if (!rule->cover)
		return true;
	if (mount->kind == MOUNT_HIDE && under && under->kind == MOUNT_TEXT)
		return true;
	/* A folder that is a mount of its own needs no pin. */
	if (mount->pin && under && strcmp(under->path, mount->path) == 0)
		return false;
	return shows_at(draft->arena, under, mount->path, mount->covered) &&
	       (under->kind == MOUNT_WRITE || mount->kind == MOUNT_HIDE || mount->kind == MOUNT_TEXT);
}

void rules_append(struct plan *plan, struct mount mount)
{
	struct draft *const draft = plan->draft;
	struct mount *const kept = arena_alloc(draft->arena, sizeof(*kept));
	*kept = mount;
	*LIST_PUSH(draft->arena, &plan->mounts) = mount;
	table_put(draft->arena, &draft->decided, span_of(mount.path), kept);
}

/* Renaming a folder between a writable mount and `path` would move the mount at `path` out of the way. */
static void pin_folders(struct plan *plan, const struct mount *above, const char *path)
{
	struct draft *const draft = plan->draft;
	for (const char *slash = path + strlen(above->path); (slash = strchr(slash + 1, '/'));) {
		const char *const folder = arena_copy(draft->arena, span_make(path, (size_t)(slash - path)));
		const char *const source = host_path(draft->arena, above, folder);
		rules_append(plan, (struct mount){ .kind = MOUNT_WRITE,
						   .path = folder,
						   .source = source,
						   .covered = source,
						   .pin = true,
						   .optional = route_find(&draft->router, "/", source).error == ENOENT,
						   .origin = above->origin });
	}
}

/* Settles the rules for one path. */
static void settle_path(struct plan *plan, const struct rule *rules, size_t count)
{
	struct arena *const arena = plan->draft->arena;
	const struct mount *const above = mount_above(plan->draft, span_of(rules->mount.path));
	const struct mount *winner = above;
	const struct mount *without_host = above;
	for (size_t i = 0; i < count; i++) {
		if (!applies(plan->draft, &rules[i], winner))
			continue;
		winner = &rules[i].mount;
		if (!rules[i].cover && !shows_host(winner))
			without_host = winner;
	}
	/* To hide what only a rule for this same path would show, that rule is left out. */
	if (winner && winner->kind == MOUNT_HIDE && !shows_host(without_host))
		winner = without_host;
	if (winner == above)
		return;
	struct mount mount = *winner;
	if (shows_host(&mount) && shows_at(arena, above, mount.path, mount.source)) {
		if (mount.kind == above->kind && !mount.pin)
			return;
		if (mount.kind == MOUNT_READ)
			mount.covered = mount.source;
	}
	if (above && above->kind == MOUNT_WRITE)
		pin_folders(plan, above, mount.path);
	rules_append(plan, mount);
}

/* The mount that a pinned folder lies in. */
static const struct mount *holder_of(const struct draft *draft, const struct mount *pin)
{
	while (pin->pin)
		pin = mount_above(draft, span_of(path_parent(draft->arena, pin->path)));
	return pin;
}

/*
 * rename(2) fails across a mount, which would break `git mv` into a pinned folder. But a mount keeps its place from
 * being renamed even when another lies on top. So pins go right after their holder, which is then mounted again.
 */
static bool is_buried(const struct mount *mount)
{
	return mount->pin && mount->kind == MOUNT_WRITE && !strstr(mount->path, "/.git/") &&
	       strcmp(path_leaf(mount->path), ".git") != 0;
}

static void bury_pins(struct plan *plan)
{
	struct draft *const draft = plan->draft;
	const struct mount *const mounts = plan->mounts.items;
	const size_t count = plan->mounts.count;
	plan->mounts.items = NULL;
	plan->mounts.count = 0;
	for (size_t i = 0; i < count; i++) {
		if (!is_buried(&mounts[i]))
			*LIST_PUSH(draft->arena, &plan->mounts) = mounts[i];
		const size_t before = plan->mounts.count;
		for (size_t j = i + 1; j < count && mounts[i].kind == MOUNT_WRITE && !mounts[i].pin; j++)
			if (is_buried(&mounts[j]) && holder_of(draft, &mounts[j])->path == mounts[i].path)
				*LIST_PUSH(draft->arena, &plan->mounts) = mounts[j];
		if (plan->mounts.count > before) {
			*LIST_PUSH(draft->arena, &plan->mounts) = mounts[i];
			plan->mounts.items[plan->mounts.count - 1].pin = true;
		}
	}
}

void rules_settle(struct plan *plan)
{
	cover_aliases(plan);
	struct rule *const rules = plan->draft->rules.items;
	const size_t count = plan->draft->rules.count;
	qsort(rules, count, sizeof(*rules), compare_rules);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && strcmp(rules[first].mount.path, rules[end].mount.path) == 0)
			end++;
		settle_path(plan, rules + first, end - first);
	}
	bury_pins(plan);
}

/* What the link at `path` inside points to, or NULL. */
static const char *link_inside(const void *context, const char *path)
{
	const struct draft *const draft = context;
	const struct mount *const mount = mount_above(draft, span_of(path));
	char target[PATH_MAX];
	if (mount && mount->kind == MOUNT_LINK)
		return mount->source;
	const ssize_t len =
		shows_host(mount) ? readlink(host_path(draft->arena, mount, path), target, sizeof(target)) : 0;
	return len > 0 ? arena_copy(draft->arena, span_make(target, (size_t)len)) : NULL;
}

const struct mount *plan_decide(const struct plan *plan, const char *path)
{
	struct router inside = { .caller = plan->caller, .read_link = link_inside, .context = plan->draft };
	return mount_above(plan->draft, span_of(route_find(&inside, plan->work, path).path));
}
