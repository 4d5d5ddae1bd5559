/* The work folder, the home and the role's own paths, and the order in which a plan is put together. */
#include "base/file.h"
#include "plan/draft.h"
#include "plan/home.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

enum {
	NESTED_ROOT_ID = 1000,
};

/* Finds a path as a role writes it. */
static struct route find_written(struct plan *plan, const char *text)
{
	struct draft *const draft = plan->draft;
	if (text[0] == '~' && (text[1] == '/' || text[1] == '\0'))
		text = arena_printf(draft->arena, "%s%s", plan->caller->home, text + 1);
	return route_find(&draft->router, plan->work, text);
}

/* The sandbox has its own of these, and makes files in them. */
static bool is_built_inside(const char *path)
{
	return strcmp(path, "/") == 0 || strcmp(path, "/run") == 0;
}

static const char *planted_link(struct plan *plan, const struct route *route)
{
	/* Even where the command cannot write it, the work folder's content is not the user's word. */
	for (size_t i = 0; i < route->links.count; i++)
		if (path_within(route->links.items[i].path, plan->work))
			return route->links.items[i].path;
	return route_planted(&plan->draft->router, route);
}

static bool check_grant(struct plan *plan, const struct route *route, bool whole, struct error *err)
{
	const char *const path = route->path;
	const char *const planted = planted_link(plan, route);
	const char *const forbidden = rule_forbids(plan, path);
	errno = route->error;
	if (planted)
		return fail(err, "if that is the place you mean, name it by its own path",
			    "%s is a link that a sandbox can have planted; it leads to %s", planted, path);
	if (forbidden)
		return fail(err, "name another path; to use a secret inside, see --secret",
			    "%s holds ambit's state or the user's keys, and is never shown", forbidden);
	if (route->error)
		return fail_errno(err, "create it first, or correct the path", "cannot use %s", path);
	if (path_within(path, "/proc") || strcmp(path, "/dev") == 0 || path_within(path, PLAN_RUN_FOLDER) ||
	    (whole && is_built_inside(path)))
		return fail(err, "name a folder of your project", "the sandbox cannot be given %s", path);
	if (whole && path_within(plan->draft->home, path))
		return fail(err, "name a folder of your project, or go into one", "%s %s your home folder", path,
			    strcmp(path, plan->draft->home) == 0 ? "is" : "holds");
	return true;
}

static void forbid(struct plan *plan, const char *folder, const char *name)
{
	struct draft *const draft = plan->draft;
	if (!folder || folder[0] != '/')
		return;
	const struct route route = route_find(&draft->router, folder, name);
	strings_add(draft->arena, &draft->forbidden, route.path);
	rule_cover_route(plan, RANK_FIXED, MOUNT_HIDE, &route, (struct origin){ "ambit's state and the keychain", 0 });
}

/* An address is "unix:path=/a%20b,guid=...", or several such with ";" between. */
static void forbid_bus(struct plan *plan, const char *address)
{
	for (const char *at = address; at && (at = strstr(at, "path="));) {
		AUTO_BUF struct buf path = { 0 };
		at += strlen("path=");
		buf_add_percent_decoded(&path, span_make(at, strcspn(at, ",;")));
		forbid(plan, buf_text(&path), ".");
	}
}

static void forbid_stores(struct plan *plan)
{
	const struct caller *const caller = plan->caller;
	const char *const data = caller_folder(caller, "XDG_DATA_HOME", ".local/share");
	/* The user's systemd would start any program outside on request, one that reads the keychain too. */
	static const char *const services[] = { "bus", "keyring", "systemd" };
	forbid(plan, caller->state, ".");
	forbid(plan, caller->home, ".local/state/ambit");
	forbid(plan, caller_get(caller, "CREDENTIALS_DIRECTORY"), ".");
	forbid(plan, caller_get(caller, "GNOME_KEYRING_CONTROL"), ".");
	forbid(plan, data, "keyrings");
	forbid(plan, data, "kwalletd");
	forbid_bus(plan, caller_get(caller, "DBUS_SESSION_BUS_ADDRESS"));
	const char *const runtime = arena_printf(caller->arena, "/run/user/%u", getuid());
	for (size_t i = 0; i < COUNT(services); i++) {
		forbid(plan, caller_get(caller, "XDG_RUNTIME_DIR"), services[i]);
		forbid(plan, runtime, services[i]);
	}
}

/* The current folder as the shell reached it, so that a planted link on that way is seen. */
static const char *current_folder(struct plan *plan)
{
	char path[PATH_MAX];
	const char *const logical = caller_get(plan->caller, "PWD");
	if (!getcwd(path, sizeof(path)))
		return NULL;
	if (logical && logical[0] == '/' && strcmp(route_find(&plan->draft->router, "/", logical).path, path) == 0)
		return logical;
	return arena_copy(plan->draft->arena, span_of(path));
}

static bool find_work(struct plan *plan, const char *work, struct error *err)
{
	struct draft *const draft = plan->draft;
	const char *const current = current_folder(plan);
	if (!current && (!work || work[0] != '/'))
		return fail_errno(err, "go into a folder that exists", "cannot tell the current folder");
	const struct route route = route_find(&draft->router, current, work ? work : ".");
	const struct route here = route_find(&draft->router, "/", current ? current : "/");
	plan->work = route.path;
	plan->cwd = path_within(here.path, plan->work) ? here.path : plan->work;
	if (!check_grant(plan, &route, true, err))
		return error_context(err, "work folder");
	if (work && access(path_join(draft->arena, plan->work, "."), X_OK) < 0)
		return fail_errno(err, "name a folder with --work", "cannot enter the work folder %s", plan->work);
	rule_offer_links(plan, &route, (struct origin){ "the work folder", 0 });
	return true;
}

static const char *cbnet_folder(const struct plan *plan, const struct policy *policy)
{
	return policy->fs_cbnet == ACCESS_HIDDEN ? NULL : caller_get(plan->caller, "CB_HOME");
}

static void note_writable(struct plan *plan, const struct policy *policy)
{
	struct caller *const caller = plan->caller;
	if (policy->fs_work == ACCESS_WRITE)
		strings_add(caller->arena, &caller->writable, plan->work);
	if (policy->fs_cbnet == ACCESS_WRITE && cbnet_folder(plan, policy))
		strings_add(caller->arena, &caller->writable, find_written(plan, cbnet_folder(plan, policy)).path);
	for (size_t i = 0; i < policy->write.count; i++)
		strings_add(caller->arena, &caller->writable, find_written(plan, policy->write.items[i].text).path);
}

static bool add_home(struct plan *plan, const struct policy *policy, struct error *err)
{
	struct draft *const draft = plan->draft;
	const struct route route = route_find(&draft->router, "/", plan->caller->home);
	struct mount mount = { .kind = MOUNT_SCRATCH, .path = route.path, .origin = { "the private home", 0 } };
	if (is_built_inside(route.path))
		return fail(err, "set HOME to a folder of your own", "the home folder is %s", route.path);
	if (!policy->home || strcmp(policy->home, "temp") != 0) {
		if (policy->home && !home_check_name(policy->home, err))
			return false;
		draft->home_name = policy->home ? policy->home : home_default_name(draft->arena, policy, plan->work);
		mount.kind = MOUNT_HOME;
		mount.source = home_files(draft->arena, route_find(&draft->router, "/", plan->caller->state).path,
					  draft->home_name);
	}
	rule_offer_links(plan, &route, mount.origin);
	rule_add(plan, RANK_BASE, mount);
	plan_set(plan, "HOME", plan->caller->home);
	return true;
}

bool plan_begin(struct plan *plan, struct caller *caller, const struct policy *policy, const char *work,
		struct error *err)
{
	struct draft *const draft = arena_alloc(caller->arena, sizeof(*draft));
	*plan = (struct plan){ .caller = caller, .draft = draft, .uid = geteuid(), .gid = getegid() };
	draft->arena = caller->arena;
	draft->policy = policy;
	draft->router.caller = caller;
	draft->home = route_find(&draft->router, "/", caller->home).path;
	forbid_stores(plan);
	if (!find_work(plan, work, err))
		return false;
	note_writable(plan, policy);
	repo_find(plan, policy->fs_work == ACCESS_WRITE);
	return router_is_sound(&plan->draft->router, err);
}

/* Shows what is in "/" or "/run", since the folder itself must stay the sandbox's own. */
static void show_children(struct plan *plan, const char *folder, struct origin origin)
{
	const struct children children = router_list(&plan->draft->router, folder);
	struct error ignored;
	for (size_t i = 0; i < children.count; i++) {
		const char *const path = path_join(plan->draft->arena, folder, children.items[i].name);
		const struct route route = route_find(&plan->draft->router, "/", path);
		if (route.links.count > 0)
			rule_offer_links(plan, &route, origin);
		else if (!is_built_inside(path) && check_grant(plan, &route, false, &ignored))
			rule_add(plan, RANK_OFFER,
				 (struct mount){ .kind = MOUNT_READ,
						 .path = path,
						 .source = path,
						 .optional = true,
						 .origin = origin });
	}
}

static bool add_grants(struct plan *plan, const struct entries *entries, enum mount_kind kind, struct error *err)
{
	for (size_t i = 0; i < entries->count; i++) {
		const struct origin origin = entries->items[i].origin;
		const struct route route = find_written(plan, entries->items[i].text);
		if (!check_grant(plan, &route, kind == MOUNT_WRITE, err))
			return error_context(err, "%s", origin_format(plan->draft->arena, origin));
		rule_offer_links(plan, &route, origin);
		if (!is_built_inside(route.path))
			rule_add(plan, RANK_ROLE,
				 (struct mount){
					 .kind = kind, .path = route.path, .source = route.path, .origin = origin });
		else
			show_children(plan, route.path, origin);
	}
	return true;
}

static bool add_role(struct plan *plan, const struct policy *policy, struct error *err)
{
	/* For one path, the later of these wins. */
	if (!add_grants(plan, &policy->write, MOUNT_WRITE, err) || !add_grants(plan, &policy->read, MOUNT_READ, err))
		return false;
	for (size_t i = 0; i < policy->hide.count; i++) {
		const struct route route = find_written(plan, policy->hide.items[i].text);
		strings_add(plan->draft->arena, &plan->draft->unwanted, route.path);
		rule_cover_route(plan, RANK_ROLE, MOUNT_HIDE, &route, policy->hide.items[i].origin);
	}
	for (size_t i = 0; i < policy->role_paths.count; i++)
		plan_protect(plan, policy->role_paths.items[i], (struct origin){ "the role's own files", 0 });
	plan_protect(plan, plan->caller->config, (struct origin){ "the user's roles", 0 });
	return true;
}

/* Installed in a project, as by `make install PREFIX=.`, ambit must still not be the command's to change. */
static void protect_self(struct plan *plan)
{
	struct arena *const arena = plan->draft->arena;
	const struct origin origin = { "ambit itself", 0 };
	char self[PATH_MAX] = "";
	if (!router_check(&plan->draft->router, readlink("/proc/self/exe", self, sizeof(self) - 1) > 0,
			  "/proc/self/exe") ||
	    !repo_is_writable(plan, self))
		return;
	plan_protect(plan, self, origin);
	plan_protect(plan, path_join(arena, path_parent(arena, path_parent(arena, self)), "libexec/ambit"), origin);
}

static enum mount_kind kind_for(enum access access)
{
	return access == ACCESS_WRITE ? MOUNT_WRITE : MOUNT_READ;
}

static bool add_cbnet(struct plan *plan, const struct policy *policy, struct error *err)
{
	const char *const folder = cbnet_folder(plan, policy);
	if (!folder)
		return true;
	const struct route route = find_written(plan, folder);
	if (!check_grant(plan, &route, true, err))
		return error_context(err, "CB_HOME");
	rule_add(plan, RANK_BASE,
		 (struct mount){ .kind = kind_for(policy->fs_cbnet),
				 .path = "/cbnet",
				 .source = route.path,
				 .origin = { "fs_cbnet", 0 } });
	return true;
}

void plan_choose_user(struct plan *plan, enum profile profile)
{
	if (plan->uid == 0 && profile == PROFILE_NESTED)
		plan->uid = plan->gid = NESTED_ROOT_ID;
}

bool plan_finish(struct plan *plan, const struct policy *policy, const char *command, struct error *err)
{
	system_add(plan);
	if (!add_home(plan, policy, err) || !add_cbnet(plan, policy, err) || !add_role(plan, policy, err))
		return false;
	rule_add(plan, RANK_BASE,
		 (struct mount){ .kind = kind_for(policy->fs_work),
				 .path = plan->work,
				 .source = plan->work,
				 .origin = { "fs_work", 0 } });
	protect_self(plan);
	toolchains_add(plan, command);
	git_guard_add(plan, kind_for(policy->fs_work));
	workfiles_add(plan);
	rules_settle(plan);
	git_setup_add(plan);
	workfiles_report(plan);
	system_set_variables(plan);
	return router_is_sound(&plan->draft->router, err);
}
