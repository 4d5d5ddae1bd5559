#include "cli/broker_trust.h"

#include "base/cache.h"
#include "base/file.h"
#include "base/spawn.h"
#include "broker/protocol.h"
#include "cli/broker_link.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define INSIDE PLAN_RUN_FOLDER "/ca"

enum {
	FORMAT = 1,
	RENEW_S = 90 * 24 * 3600, /* far less than a CA's life, so that none expires under a long run */
	KEEP_S = 24 * 3600,
	MAKE_TIMEOUT_MS = 60 * 1000,
};

static const char *const system_bundles[] = {
	"/etc/ssl/certs/ca-certificates.crt",
	"/etc/pki/tls/certs/ca-bundle.crt",
	"/etc/ssl/ca-bundle.pem",
	"/etc/ssl/cert.pem",
	NULL,
};
static const char *const java_stores[] = { "/etc/ssl/certs/java/cacerts", "/var/lib/ca-certificates/java-cacerts",
					   "/etc/pki/java/cacerts", NULL };
static const char *const file_variables[] = { "SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE" };
/* Those that replace a client's roots, then those that add to them. */
static const char *const bundle_variables[] = { "SSL_CERT_FILE",  "CURL_CA_BUNDLE",    "REQUESTS_CA_BUNDLE", "PIP_CERT",
						"GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE" };
static const char *const added_variables[] = { "NODE_EXTRA_CA_CERTS", "DENO_CERT" };

/* Like the lock on it, this is the process's own. */
static const char *chosen_folder;

const char *broker_trust_folder(void)
{
	return chosen_folder;
}

/* Resolves the first of `paths` that exists; *found is NULL if none does. */
static bool find_first(struct arena *arena, const char *const *paths, const char **found, struct error *err)
{
	for (*found = NULL; *paths && !*found; paths++) {
		*found = path_resolve(arena, *paths);
		if (!*found && !errno_is_absence(errno))
			return fail_errno(err, NULL, "cannot resolve %s", *paths);
	}
	return true;
}

static void add_matches(struct arena *arena, const char *pattern, struct strings *paths)
{
	glob_t found = { 0 };
	if (glob(pattern, 0, NULL, &found) == 0)
		for (size_t i = 0; i < found.gl_pathc; i++)
			strings_add(arena, paths, arena_copy(arena, span_of(found.gl_pathv[i])));
	globfree(&found);
}

/* The files that `ambit-broker trust` takes. */
static struct strings find_sources(const struct caller *caller, const char *system)
{
	struct arena *const arena = caller->arena;
	struct strings sources = { 0 };
	struct span folders = span_of(caller_get(caller, "SSL_CERT_DIR"));
	/* As in OpenSSL, it takes both variables to drop the system's roots. */
	const bool replaced = folders.len > 0 && caller_get(caller, "SSL_CERT_FILE");
	strings_add(arena, &sources, system && !replaced ? system : "");
	strings_add(arena, &sources, span_of(caller_get(caller, "NODE_EXTRA_CA_CERTS")).ptr);
	for (size_t i = 0; i < COUNT(file_variables); i++) {
		const char *const path = caller_get(caller, file_variables[i]);
		if (path && !strings_have(&sources, path))
			strings_add(arena, &sources, path);
	}
	while (folders.len > 0) {
		const struct span folder = span_cut(&folders, ':');
		if (system && span_is(folder, "/etc/ssl/certs"))
			sources.items[0] = system;
		else if (folder.len > 0)
			add_matches(arena, arena_printf(arena, "%.*s/*", SPAN_ARG(folder)), &sources);
	}
	/* A root that a sandbox planted would let it pose as any upstream. */
	for (size_t i = 1; i < sources.count; i++) {
		const char *const path = sources.items[i];
		if (!path[0] || caller_trusts(caller, path))
			continue;
		say("ignoring the certificates in %s; name them by an absolute path that no sandbox can write", path);
		sources.items[i] = "";
	}
	return sources;
}

static void remove_folder(struct arena *arena, const char *folder)
{
	struct strings paths = { 0 };
	add_matches(arena, arena_printf(arena, "%s/" TRUST_PUBLIC "/*", folder), &paths);
	add_matches(arena, arena_printf(arena, "%s/*", folder), &paths);
	strings_add(arena, &paths, folder);
	for (size_t i = 0; i < paths.count; i++)
		(void)remove(paths.items[i]);
}

/* Every run holds a shared lock on a public file of its folder. */
static int lock_folder(struct arena *arena, const char *folder, int how)
{
	int fd = open(arena_printf(arena, "%s/" TRUST_PUBLIC "/" TRUST_ADDED, folder), O_RDONLY | O_CLOEXEC);
	if (fd >= 0 && flock(fd, how) < 0)
		fd_close(&fd);
	return fd;
}

static void remove_unused(struct arena *arena, const char *parent)
{
	struct strings folders = { 0 };
	add_matches(arena, arena_printf(arena, "%s/*", parent), &folders);
	for (size_t i = 0; i < folders.count; i++) {
		AUTO_FD int lock = lock_folder(arena, folders.items[i], LOCK_EX | LOCK_NB);
		struct stat status;
		if (lock >= 0 && fstat(lock, &status) == 0 && status.st_mtime + KEEP_S < time(NULL))
			remove_folder(arena, folders.items[i]);
	}
}

static bool fill_folder(const struct caller *caller, const char *folder, const struct strings *sources,
			struct error *err)
{
	struct strings argv = { 0 };
	const char *helper = NULL;
	if (!caller_helper(caller, "ambit-broker", &helper, err))
		return false;
	strings_add(caller->arena, &argv, helper);
	strings_add(caller->arena, &argv, "trust");
	strings_add(caller->arena, &argv, folder);
	for (size_t i = 0; i < sources->count; i++)
		strings_add(caller->arena, &argv, sources->items[i]);
	const struct spawn spawn = { argv.items, (const char *const[]){ NULL }, { -1, -1, -1, -1 }, true };
	struct spawn_output output = { .timeout_ms = MAKE_TIMEOUT_MS, .limit = sizeof(err->message) };
	const bool made = spawn_capture(&spawn, &output, err) &&
			  (output.status == 0 || fail(err, NULL, "cannot make the sandbox's CA (status %d): %s",
						      output.status, buf_text(&output.text)));
	buf_free(&output.text);
	return made;
}

/* A folder appears whole and never changes. Launches that race take turns here, and only the first makes it. */
static bool make_folder(const struct caller *caller, const char *folder, const struct strings *sources,
			struct error *err)
{
	AUTO_FD int lock = -1;
	if (!caller_open_state(caller, "trust", &lock, err))
		return false;
	if (flock(lock, LOCK_EX) < 0)
		return fail_errno(err, NULL, "cannot lock %s", folder);
	if (access(arena_printf(caller->arena, "%s/" TRUST_PUBLIC "/" TRUST_ADDED, folder), F_OK) == 0)
		return true;
	const char *const parent = path_parent(caller->arena, folder);
	const char *const draft = arena_printf(caller->arena, "%s/draft", parent);
	remove_folder(caller->arena, draft);
	remove_folder(caller->arena, folder);
	remove_unused(caller->arena, parent);
	return fill_folder(caller, draft, sources, err) &&
	       (rename(draft, folder) == 0 || fail_errno(err, NULL, "cannot create %s", folder));
}

static bool choose_folder(const struct caller *caller, const struct strings *sources, struct error *err)
{
	AUTO_BUF struct buf stamp = { 0 };
	buf_printf(&stamp, "%lld", (long long)(time(NULL) / RENEW_S));
	for (size_t i = 0; i < sources->count; i++)
		cache_stamp_file(&stamp, sources->items[i]);
	const char *const folder = arena_printf(caller->arena, "%s/trust/%d-%016" PRIx64, caller->state, FORMAT,
						span_hash(buf_span(&stamp)));
	/* The lock is never let go. */
	int lock = lock_folder(caller->arena, folder, LOCK_SH);
	if (lock < 0) {
		if (!make_folder(caller, folder, sources, err))
			return false;
		lock = lock_folder(caller->arena, folder, LOCK_SH);
	}
	chosen_folder = lock >= 0 ? path_resolve(caller->arena, folder) : NULL;
	return chosen_folder || fail_errno(err, NULL, "cannot use %s", folder);
}

/* Shows the public file `name` in place of a trust store of the host's, for programs that heed no variable. */
static void cover(struct plan *plan, const char *path, const char *name)
{
	const char *const source = arena_printf(plan->caller->arena, "%s/" TRUST_PUBLIC "/%s", chosen_folder, name);
	if (path)
		plan_add(plan, (struct mount){ MOUNT_READ, path, source, .optional = true, .origin = { "the CA", 0 } });
}

/* The key store of the caller's JDK, which one from the distribution shares with the system. */
static bool find_own_java_store(const struct caller *caller, const char **store, struct error *err)
{
	struct arena *const arena = caller->arena;
	const char *home = caller_get(caller, "JAVA_HOME");
	const char *const program = home ? NULL : caller_program(caller, "java");
	const char *const resolved = program ? path_resolve(arena, program) : NULL;
	if (resolved)
		home = path_parent(arena, path_parent(arena, resolved));
	if (!home)
		return true;
	const char *const stores[] = { arena_printf(arena, "%s/lib/security/cacerts", home),
				       arena_printf(arena, "%s/jre/lib/security/cacerts", home), NULL };
	if (!find_first(arena, stores, store, err))
		return false;
	/* A link that a sandbox planted must not get some other file covered. */
	if (*store && strcmp(path_leaf(*store), "cacerts") != 0)
		*store = NULL;
	return true;
}

bool broker_link_trust(struct plan *plan, const struct credentials *credentials, struct error *err)
{
	struct arena *const arena = plan->caller->arena;
	const char *system = NULL;
	const char *java = NULL;
	const char *own_java = NULL;
	if (!find_first(arena, system_bundles, &system, err) || !find_first(arena, java_stores, &java, err) ||
	    (credentials->granted.count > 0 && !find_own_java_store(plan->caller, &own_java, err)))
		return false;
	const struct strings sources = find_sources(plan->caller, system);
	if (!choose_folder(plan->caller, &sources, err))
		return false;
	plan_add(plan, (struct mount){ MOUNT_READ, INSIDE, arena_printf(arena, "%s/" TRUST_PUBLIC, chosen_folder),
				       .origin = { "the CA", 0 } });
	for (size_t i = 0; i < COUNT(bundle_variables); i++)
		plan_set(plan, bundle_variables[i], INSIDE "/" TRUST_BUNDLE);
	for (size_t i = 0; i < COUNT(added_variables); i++)
		plan_set(plan, added_variables[i], INSIDE "/" TRUST_ADDED);
	cover(plan, system, TRUST_BUNDLE);
	cover(plan, java, TRUST_JAVA);
	if (!span_equal(span_of(own_java), span_of(java)))
		cover(plan, own_java, TRUST_JAVA);
	return true;
}
