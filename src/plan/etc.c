/*
 * Even without capabilities, root can read what root owns, so what in /etc is not world-readable is hidden.
 * A mode can change at any time and is always looked at. Only the names are cached, by the stamp of their folders.
 */
#include "base/cache.h"
#include "base/file.h"
#include "plan/draft.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#define CACHE_NAME "etc-names"

struct census {
	struct plan *plan;
	int etc;
	struct strings private;
	struct buf stamp; /* of the folders so far */
	bool recent;      /* one has changed so lately that a further change might not alter its stamp */
};

/* Returns whether `name` is a folder that anyone may list. */
static bool inspect(struct census *census, const char *name)
{
	struct draft *const draft = census->plan->draft;
	struct stat status;
	if (!router_check(&draft->router, fstatat(census->etc, name, &status, AT_SYMLINK_NOFOLLOW) == 0, "/etc"))
		return false;
	const mode_t needed = S_ISDIR(status.st_mode) ? S_IROTH | S_IXOTH : S_IROTH;
	const bool public = (status.st_mode & needed) == needed;
	if (!public)
		strings_add(draft->arena, &census->private, path_join(draft->arena, "/etc", name));
	if (!S_ISDIR(status.st_mode))
		return false;
	const int64_t facts[] = { (int64_t)status.st_dev, (int64_t)status.st_ino, status.st_ctime,
				  status.st_ctim.tv_nsec };
	buf_add(&census->stamp, span_make(facts, sizeof(facts)));
	census->recent |= status.st_ctime >= time(NULL) - 1;
	return public;
}

/* Appends each name below /etc that is not a link's, with a NUL after it. */
static void count_afresh(struct census *census, struct buf *names)
{
	struct router *const router = &census->plan->draft->router;
	AUTO_ARENA struct arena scratch = { 0 };
	struct strings queue = { 0 };
	strings_add(&scratch, &queue, ".");
	for (size_t i = 0; i < queue.count; i++) {
		const char *const name = queue.items[i];
		struct children children = { 0 };
		buf_add(names, span_make(name, strlen(name) + 1));
		if (!inspect(census, name))
			continue;
		AUTO_FD int folder = file_open_nolinks(census->etc, name, O_RDONLY | O_DIRECTORY);
		if (!router_check(router, folder >= 0 && folder_read(&scratch, folder, &children), "/etc")) {
			strings_add(router->caller->arena, &census->private,
				    path_join(router->caller->arena, "/etc", name));
			census->recent = true;
		}
		for (size_t j = 0; j < children.count; j++)
			if (children.items[j].type != DT_LNK)
				strings_add(&scratch, &queue,
					    i > 0 ? arena_printf(&scratch, "%s/%s", name, children.items[j].name)
						  : children.items[j].name);
	}
}

/* The cached answer is the hash of the stamp, then the names. */
static bool count_cached(struct census *census)
{
	AUTO_BUF struct buf answer = { 0 };
	uint64_t hash = 0;
	if (!cache_get(census->plan->caller, CACHE_NAME, &(struct buf){ 0 }, &answer) || answer.len < sizeof(hash))
		return false;
	for (size_t at = sizeof(hash); at < answer.len; at += strlen(answer.ptr + at) + 1)
		inspect(census, answer.ptr + at);
	hash = span_hash(buf_span(&census->stamp));
	return memcmp(&hash, answer.ptr, sizeof(hash)) == 0;
}

static void count_and_cache(struct census *census)
{
	AUTO_BUF struct buf answer = { 0 };
	uint64_t hash = 0;
	census->private = (struct strings){ 0 };
	buf_free(&census->stamp);
	buf_add(&answer, span_make(&hash, sizeof(hash)));
	count_afresh(census, &answer);
	hash = span_hash(buf_span(&census->stamp));
	memcpy(answer.ptr, &hash, sizeof(hash));
	if (!census->recent && !census->plan->draft->router.failed)
		cache_put(census->plan->caller, CACHE_NAME, &(struct buf){ 0 }, buf_span(&answer));
}

void etc_hide_private(struct plan *plan)
{
	AUTO_FD int etc = open("/etc", O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct census census = { .plan = plan, .etc = etc };
	if (router_check(&plan->draft->router, etc >= 0, "/etc") && !count_cached(&census))
		count_and_cache(&census);
	buf_free(&census.stamp);
	for (size_t i = 0; i < census.private.count; i++)
		rule_cover(plan, RANK_GUARD,
			   (struct mount){ .kind = MOUNT_HIDE,
					   .path = census.private.items[i],
					   .optional = true,
					   .origin = { "not world-readable", 0 } });
}
