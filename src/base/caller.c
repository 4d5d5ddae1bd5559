#include "base/caller.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#define WRITABLE_FOLDER "writable"

const char *variables_get(const char *const *envp, const char *name)
{
	const size_t len = strlen(name);
	for (; *envp; envp++)
		if (strncmp(*envp, name, len) == 0 && (*envp)[len] == '=')
			return *envp + len + 1;
	return NULL;
}

const char *caller_get(const struct caller *caller, const char *name)
{
	const char *const value = variables_get(caller->envp, name);
	return value && value[0] ? value : NULL;
}

static const char *absolute_variable(const struct caller *caller, const char *name)
{
	struct span path = span_of(caller_get(caller, name));
	while (path.len > 1 && span_ends(path, SPAN("/")))
		path.len--;
	return span_starts(path, SPAN("/")) ? arena_copy(caller->arena, path) : NULL;
}

const char *caller_folder(const struct caller *caller, const char *variable, const char *fallback)
{
	const char *const path = absolute_variable(caller, variable);
	return path ? path : arena_printf(caller->arena, "%s/%s", caller->home, fallback);
}

void caller_init(struct caller *caller, struct arena *arena, const char *const *envp)
{
	*caller = (struct caller){ .arena = arena, .envp = envp };
	caller->home = absolute_variable(caller, "HOME");
	if (!caller->home) {
		const struct passwd *const user = getpwuid(getuid());
		caller->home =
			user && user->pw_dir[0] == '/' ? arena_copy(arena, span_of(user->pw_dir)) : "/nonexistent";
	}
	caller->config = arena_printf(arena, "%s/ambit", caller_folder(caller, "XDG_CONFIG_HOME", ".config"));
	caller->state = arena_printf(arena, "%s/ambit", caller_folder(caller, "XDG_STATE_HOME", ".local/state"));
}

bool caller_open_state(const struct caller *caller, const char *name, int *out, struct error *err)
{
	return dir_open_private(arena_printf(caller->arena, "%s/%s", caller->state, name), out, err) ||
	       error_hint(err, "set XDG_STATE_HOME to a folder that you can write");
}

bool caller_helper(const struct caller *caller, const char *name, const char **path, struct error *err)
{
	const char *const self = path_resolve(caller->arena, "/proc/self/exe");
	if (!self)
		return fail_errno(err, "mount /proc", "cannot tell where ambit is installed");
	const char *const prefix = path_parent(caller->arena, path_parent(caller->arena, self));
	*path = arena_printf(caller->arena, "%s/libexec/ambit/%s", prefix, name);
	return access(*path, X_OK) == 0 || fail_errno(err, "install ambit again", "cannot use %s", *path);
}

/* A record is a link, named by the hash of the path that it points to. */
static const char *record_of(const struct caller *caller, const char *path)
{
	return arena_printf(caller->arena, "%s/" WRITABLE_FOLDER "/%016" PRIx64, caller->state,
			    span_hash(span_of(path)));
}

/* False sets errno. */
static bool is_recorded(const struct caller *caller, const char *path)
{
	struct stat status;
	return lstat(record_of(caller, path), &status) == 0;
}

bool caller_record_writable(const struct caller *caller, struct error *err)
{
	for (size_t i = 0; i < caller->writable.count; i++) {
		const char *const path = caller->writable.items[i];
		AUTO_FD int folder = -1;
		if (is_recorded(caller, path))
			continue;
		if (!caller_open_state(caller, WRITABLE_FOLDER, &folder, err))
			return false;
		if (symlinkat(path, folder, path_leaf(record_of(caller, path))) < 0 && errno != EEXIST)
			return fail_errno(err, NULL, "cannot write in %s", caller->state);
	}
	return true;
}

bool caller_trusts(const struct caller *caller, const char *path)
{
	const char *const state = path_resolve(caller->arena, caller->state);
	if (!state && !errno_is_absence(errno))
		return false;
	const char *walked = "/";
	struct span rest = span_of(path);
	for (uint32_t links = 0; rest.len > 0;) {
		const struct span part = span_cut(&rest, '/');
		char target[PATH_MAX];
		if (part.len == 0 || span_is(part, "."))
			continue;
		const char *const next = span_is(part, "..") ? path_parent(caller->arena, walked)
							     : arena_printf(caller->arena, "%s/%.*s",
									    walked[1] ? walked : "", SPAN_ARG(part));
		if (strings_have(&caller->writable, next) || is_recorded(caller, next) || !errno_is_absence(errno) ||
		    (state && strcmp(next, state) == 0))
			return false;
		const ssize_t len = readlink(next, target, sizeof(target));
		if (len < 0 && errno != EINVAL && !errno_is_absence(errno))
			return false;
		if (len <= 0) {
			walked = next;
			continue;
		}
		if (++links > 40)
			return false;
		walked = target[0] == '/' ? "/" : walked;
		rest = span_of(arena_printf(caller->arena, "%.*s/%.*s", (int)len, target, SPAN_ARG(rest)));
	}
	return path[0] == '/';
}

static struct span search_path(const struct caller *caller)
{
	const char *const path = caller_get(caller, "PATH");
	return span_of(path ? path : DEFAULT_PATH);
}

const char *caller_program(const struct caller *caller, const char *name)
{
	for (struct span rest = search_path(caller); rest.len > 0;) {
		const struct span folder = span_cut(&rest, ':');
		const char *const path = arena_printf(caller->arena, "%.*s/%s", SPAN_ARG(folder), name);
		struct stat status;
		if (span_starts(folder, SPAN("/")) && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
		    access(path, X_OK) == 0 && caller_trusts(caller, path))
			return path;
	}
	return NULL;
}

const char *const *caller_host_environment(const struct caller *caller)
{
	AUTO_BUF struct buf trusted = { 0 };
	struct strings variables = { 0 };
	for (struct span rest = search_path(caller); rest.len > 0;) {
		const char *const folder = arena_copy(caller->arena, span_cut(&rest, ':'));
		if (caller_trusts(caller, folder))
			buf_printf(&trusted, "%s%s", trusted.len > 0 ? ":" : "", folder);
	}
	strings_add(caller->arena, &variables,
		    arena_printf(caller->arena, "PATH=%s", trusted.len > 0 ? buf_text(&trusted) : "/nonexistent"));
	for (const char *const *entry = caller->envp; *entry; entry++)
		if (!span_starts(span_of(*entry), SPAN("PATH=")))
			strings_add(caller->arena, &variables, *entry);
	return variables.items;
}
