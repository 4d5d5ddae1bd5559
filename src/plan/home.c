#include "plan/home.h"

#include "base/file.h"
#include "plan/route.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define HOMES "homes"
#define ABOUT "about"
#define FILES "files"
#define VERSION_LINE "ambit-home 1\n"

enum {
	NAME_LENGTH_MAX = 64,
	WORD_LENGTH_MAX = 24,
	ABOUT_MAX = 64 * 1024,
};

static bool fits_name(char c)
{
	return char_is_alnum(c) || c == '-' || c == '_' || c == '.';
}

bool home_check_name(const char *name, struct error *err)
{
	size_t len = 0;
	while (fits_name(name[len]))
		len++;
	return (!name[len] && len <= NAME_LENGTH_MAX && char_is_alnum(name[0])) ||
	       fail(err, "use up to 64 letters, digits, dots, dashes and underscores, starting with a letter or digit",
		    "\"%s\" cannot be the name of a home", name);
}

static const char *word_of(struct arena *arena, const char *path)
{
	char *const word = arena_copy(arena, span_head(span_of(path_leaf(path)), WORD_LENGTH_MAX));
	for (char *c = word; *c; c++)
		if (!char_is_alnum(*c) && (c == word || !fits_name(*c)))
			*c = '_';
	return word;
}

const char *home_default_name(struct arena *arena, const struct policy *policy, const char *work)
{
	/* However a role's file is named on the command line, it is the same role. */
	const char *role = policy->role ? policy->role : "default";
	for (size_t i = 0; i < policy->role_paths.count; i++) {
		struct span leaf = span_of(path_leaf(policy->role_paths.items[i]));
		struct span named = span_of(path_leaf(role));
		if (span_equal(span_cut(&leaf, '.'), span_cut(&named, '.'))) {
			role = policy->role_paths.items[i];
			break;
		}
	}
	const uint64_t hash = span_hash(span_of(arena_printf(arena, "%zu %s%s", strlen(role), role, work)));
	return arena_printf(arena, "%s@%s-%016" PRIx64, word_of(arena, role), word_of(arena, work), hash);
}

const char *home_files(struct arena *arena, const char *state, const char *name)
{
	return arena_printf(arena, "%s/" HOMES "/%s/" FILES, state, name);
}

static bool write_about(int folder, const struct home *home, struct error *err)
{
	AUTO_BUF struct buf about = { 0 };
	buf_add(&about, SPAN(VERSION_LINE "role "));
	buf_add_printable(&about, span_of(home->role ? home->role : "-"));
	buf_add(&about, SPAN("\nwork "));
	buf_add_printable(&about, span_of(home->work));
	buf_add_char(&about, '\n');
	return file_replace(folder, ABOUT, buf_span(&about), 0600, FILE_CACHED, err);
}

/* Makes the record if it is missing, or if a crash has left it empty. */
static bool check_about(int folder, const struct home *home, struct error *err)
{
	AUTO_BUF struct buf about = { 0 };
	if (!file_read(folder, ABOUT, ABOUT_MAX, &about, err) && err->code != ENOENT)
		return false;
	if (about.len == 0)
		return write_about(folder, home, err);
	return span_starts(buf_span(&about), SPAN(VERSION_LINE)) ||
	       fail(err, "use a newer ambit, or remove it with `ambit home rm`", "its format is unknown");
}

static bool open_files(int folder, int *files, struct error *err)
{
	struct stat status;
	const bool exists = fstatat(folder, FILES, &status, AT_SYMLINK_NOFOLLOW) == 0;
	/* A command can take the permissions from its own home, though it cannot replace the folder. */
	if (exists ? (status.st_mode & S_IRWXU) == S_IRWXU || fchmodat(folder, FILES, S_IRWXU, 0) == 0
		   : mkdirat(folder, FILES, S_IRWXU) == 0 || errno == EEXIST)
		*files = file_open_nolinks(folder, FILES, O_RDONLY | O_DIRECTORY);
	return *files >= 0 || fail_errno(err, NULL, "cannot open its files");
}

bool home_open(const struct caller *caller, const struct home *home, int *lock, int *files, struct error *err)
{
	struct stat status = { 0 };
	/* A removal that held the lock leaves us a deleted folder, so start again. */
	for (int tries = 0; tries < 3 && status.st_nlink == 0; tries++) {
		fd_close(lock);
		if (!caller_open_state(caller, arena_printf(caller->arena, HOMES "/%s", home->name), lock, err))
			return false;
		if (flock(*lock, LOCK_SH) < 0 || fstat(*lock, &status) < 0)
			return fail_errno(err, NULL, "cannot lock the home %s", home->name);
	}
	if (!check_about(*lock, home, err) || !open_files(*lock, files, err))
		return error_context(err, "the home %s", home->name);
	/* The time of last use is only ever shown, so a failure to set it does not matter. */
	futimens(*lock, NULL);
	return true;
}

static struct home describe(struct arena *arena, const char *path)
{
	struct home home = { .name = path_leaf(path), .role = "?", .work = "?" };
	AUTO_FD int folder = file_open_nolinks(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
	AUTO_BUF struct buf about = { 0 };
	struct stat status;
	struct error ignored;
	if (folder < 0 || fstat(folder, &status) < 0)
		return home;
	home.used = status.st_mtime;
	home.busy = flock(folder, LOCK_EX | LOCK_NB) < 0;
	struct span rest = file_read(folder, ABOUT, ABOUT_MAX, &about, &ignored) ? buf_span(&about) : SPAN("");
	if (span_eat(&rest, SPAN(VERSION_LINE "role "))) {
		home.role = arena_copy(arena, span_cut(&rest, '\n'));
		span_cut(&rest, ' ');
		home.work = arena_copy(arena, span_cut(&rest, '\n'));
	}
	return home;
}

static int compare_homes(const void *left, const void *right)
{
	return strcmp(((const struct home *)left)->name, ((const struct home *)right)->name);
}

bool home_list(struct caller *caller, struct homes *out, struct error *err)
{
	struct router router = { .caller = caller };
	const char *const folder = route_find(&router, caller->state, HOMES).path;
	const struct children children = router_list(&router, folder);
	for (size_t i = 0; i < children.count; i++)
		if (children.items[i].type == DT_DIR)
			*LIST_PUSH(caller->arena, out) =
				describe(caller->arena, path_join(caller->arena, folder, children.items[i].name));
	if (out->count > 0)
		qsort(out->items, out->count, sizeof(*out->items), compare_homes);
	return router_is_sound(&router, err);
}

/* Deletes a folder in `home`, after moving its own folders up beside it. So depth costs nothing. */
static bool dissolve(int home, const char *name, uint64_t *serial)
{
	AUTO_ARENA struct arena scratch = { 0 };
	struct children children = { 0 };
	AUTO_FD int folder =
		fchmodat(home, name, S_IRWXU, 0) == 0 ? file_open_nolinks(home, name, O_RDONLY | O_DIRECTORY) : -1;
	if (folder < 0 || !folder_read(&scratch, folder, &children))
		return false;
	for (size_t i = 0; i < children.count; i++) {
		const struct child *const child = &children.items[i];
		if (child->type != DT_DIR ? unlinkat(folder, child->name, 0) < 0
					  : fchmodat(folder, child->name, S_IRWXU, 0) < 0)
			return false;
		/* A removal that was cut short may have left a number taken. */
		while (child->type == DT_DIR &&
		       renameat(folder, child->name, home, arena_printf(&scratch, "%" PRIu64, (*serial)++)) < 0)
			if (errno != ENOTEMPTY && errno != EEXIST)
				return false;
	}
	return unlinkat(home, name, AT_REMOVEDIR) == 0;
}

static bool empty_home(int home)
{
	for (uint64_t serial = 0;;) {
		AUTO_ARENA struct arena scratch = { 0 };
		struct children children = { 0 };
		if (lseek(home, 0, SEEK_SET) < 0 || !folder_read(&scratch, home, &children))
			return false;
		if (children.count == 0)
			return true;
		for (size_t i = 0; i < children.count; i++)
			if (children.items[i].type == DT_DIR ? !dissolve(home, children.items[i].name, &serial)
							     : unlinkat(home, children.items[i].name, 0) < 0)
				return false;
	}
}

bool home_remove(struct caller *caller, const char *name, struct error *err)
{
	struct router router = { .caller = caller };
	const char *const path = path_join(caller->arena, route_find(&router, caller->state, HOMES).path, name);
	const bool plain = name[0] && name[0] != '.' && !strchr(name, '/');
	AUTO_FD int home = plain ? file_open_nolinks(AT_FDCWD, path, O_RDONLY | O_DIRECTORY) : -1;
	if (home < 0)
		return fail(err, "see `ambit home list`", "there is no home \"%s\"", name);
	if (flock(home, LOCK_EX | LOCK_NB) < 0)
		return fail(err, "end the runs that use it first", "the home %s is in use", name);
	return (empty_home(home) && rmdir(path) == 0) || fail_errno(err, NULL, "cannot remove %s", path);
}
