#include "policy/role.h"

#include "base/data.h"
#include "base/file.h"
#include "policy/front.h"
#include "policy/merge.h"
#include "policy/words.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

static const char *const endings[] = { ".md", ".yaml", ".yml" };

struct role {
	const char *source; /* for messages */
	const char *path;   /* resolved; NULL unless it is a file */
	bool built_in;
	struct span text;
	struct fragment fragment;
};

static bool is_path(const char *role)
{
	for (size_t i = 0; i < COUNT(endings); i++)
		if (span_ends(span_of(role), span_of(endings[i])))
			return true;
	return strchr(role, '/') != NULL;
}

static bool read_role(struct policy *policy, const char *path, struct role *role, struct error *err)
{
	AUTO_BUF struct buf text = { 0 };
	role->source = path;
	role->path = path_resolve(policy->arena, path);
	if (!role->path)
		return fail_errno(err, "check the path", "cannot open the role %s", path);
	if (!file_read_nolinks(AT_FDCWD, role->path, ROLE_SIZE_MAX, &text, err))
		return false;
	role->text = span_make(arena_copy(policy->arena, buf_span(&text)), text.len);
	return true;
}

/* Sets *path if `folder` has the role. A role that extends its own name means the next one of that name. */
static bool search_folder(struct arena *arena, const char *folder, const char *name, const struct role *child,
			  const char **path, struct error *err)
{
	for (size_t i = 0; folder && !*path && i < COUNT(endings); i++) {
		const char *const candidate = arena_printf(arena, "%s/roles/%s%s", folder, name, endings[i]);
		struct stat status;
		if (lstat(candidate, &status) < 0) {
			if (errno == ENOENT || errno == ENOTDIR)
				continue;
			return fail_errno(err, "check its permissions", "cannot look for %s", candidate);
		}
		const char *const resolved = child && child->path ? path_resolve(arena, candidate) : NULL;
		*path = resolved && strcmp(resolved, child->path) == 0 ? NULL : candidate;
	}
	return true;
}

static bool find_named(struct policy *policy, const struct role_search *search, const char *name,
		       const struct role *child, struct role *role, struct error *err)
{
	struct arena *const arena = policy->arena;
	const char *path = NULL;
	struct stat status;
	/* A mistyped manifest must not turn its role into a built-in one of the same name. */
	if (search->manifest && stat(search->manifest, &status) < 0)
		return fail_errno(err, "check --manifest or CB_MANIFEST", "cannot open the manifest %s",
				  search->manifest);
	if (!search_folder(arena, search->manifest, name, child, &path, err) ||
	    !search_folder(arena, search->config, name, child, &path, err))
		return false;
	if (path)
		return read_role(policy, path, role, err);
	role->text = data_get(arena_printf(arena, "roles/%s.yaml", name));
	role->source = arena_printf(arena, "role %s", name);
	role->built_in = true;
	if (role->text.ptr)
		return true;
	error_set(err, 0, NULL, "there is no role %s", word_quote(arena, span_of(name)));
	return error_hint(err, "use reviewer, triager, executor or a path, or create %s/roles/%s.md",
			  search->manifest ? search->manifest
			  : search->config ? search->config
					   : "MANIFEST",
			  "NAME");
}

/* `child` is the role that extends this one, or NULL. */
static bool find_role(struct policy *policy, const struct role_search *search, const char *name,
		      const struct role *child, struct role *role, struct error *err)
{
	if (!is_path(name))
		return find_named(policy, search, name, child, role, err);
	if (child && child->path && name[0] != '/')
		name = arena_printf(policy->arena, "%s/%s", path_parent(policy->arena, child->path), name);
	return read_role(policy, name, role, err);
}

void role_note_path(struct policy *policy, const char *resolved, const char *named)
{
	strings_add(policy->arena, &policy->role_paths, resolved);
	if (strcmp(resolved, named) != 0)
		strings_add(policy->arena, &policy->role_paths, named);
}

static bool parse_role(struct policy *policy, struct role *role, struct error *err)
{
	AUTO_BUF struct buf yaml = { 0 };
	struct node root;
	role->fragment.origin = (struct origin){ role->source, role->built_in ? 0 : 1 };
	if (role->path)
		role_note_path(policy, role->path, role->source);
	return front_extract(role->source, role->text, &yaml, err) &&
	       document_parse(policy->arena, role->source, buf_span(&yaml), &root, err) &&
	       fragment_index(policy->arena, &role->fragment, &root, err);
}

/* Finds chain[count], which the last of the others extends. */
static bool find_parent(struct policy *policy, const struct role_search *search, struct role *chain, size_t count,
			struct error *err)
{
	const struct role *const child = &chain[count - 1];
	const struct span name = span_trim(child->fragment.values[KEY_EXTENDS]->text);
	if (name.len == 0)
		return fail(err, "give one name or path", "extends names no single role");
	if (count == ROLE_DEPTH_MAX)
		return fail(err, "shorten it", "the chain of extends is over the limit of %d roles", ROLE_DEPTH_MAX);
	if (!find_role(policy, search, arena_copy(policy->arena, name), child, &chain[count], err))
		return false;
	for (size_t i = 0; i < count && chain[count].path; i++)
		if (chain[i].path && strcmp(chain[i].path, chain[count].path) == 0)
			return fail(err, "remove one `extends`", "%s extends itself", chain[i].source);
	return true;
}

static bool load_chain(struct policy *policy, const struct role_search *search, struct role first, struct error *err)
{
	struct role chain[ROLE_DEPTH_MAX] = { first };
	size_t count = 1;
	for (;; count++) {
		struct role *const role = &chain[count - 1];
		if (!parse_role(policy, role, err))
			return false;
		const struct node *const extends = role->fragment.values[KEY_EXTENDS];
		if (!extends)
			break;
		if (!find_parent(policy, search, chain, count, err))
			return error_context(err, "%s:%u", role->source, extends->line);
	}
	while (count > 0)
		if (!fragment_merge(policy, &chain[--count].fragment, err))
			return false;
	return true;
}

bool role_load(struct policy *policy, const struct role_search *search, const char *role, struct error *err)
{
	struct role first = { 0 };
	policy->role = role;
	return find_role(policy, search, role, NULL, &first, err) && load_chain(policy, search, first, err);
}

bool role_load_text(struct policy *policy, const struct role_search *search, const char *source, struct span text,
		    struct error *err)
{
	return load_chain(policy, search, (struct role){ .source = source, .text = text }, err);
}
