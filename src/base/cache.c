#include "base/cache.h"

#include "base/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

enum {
	ANSWER_MAX = 1024 * 1024,
};

void cache_stamp_file(struct buf *stamp, const char *path)
{
	struct stat status;
	buf_add(stamp, span_make(path, strlen(path) + 1));
	if (stat(path, &status) < 0)
		return;
	const int64_t facts[] = { (int64_t)status.st_dev, (int64_t)status.st_ino, status.st_size, status.st_ctim.tv_sec,
				  status.st_ctim.tv_nsec };
	buf_add(stamp, span_make(facts, sizeof(facts)));
}

/* The first line: the format's version and the stamp's hash. */
static struct span header_of(const struct caller *caller, const struct buf *stamp)
{
	return span_of(arena_printf(caller->arena, "1 %016" PRIx64 "\n", span_hash(buf_span(stamp))));
}

bool cache_get(const struct caller *caller, const char *name, const struct buf *stamp, struct buf *answer)
{
	AUTO_BUF struct buf kept = { 0 };
	struct error ignored;
	if (!file_read(AT_FDCWD, arena_printf(caller->arena, "%s/cache/%s", caller->state, name), ANSWER_MAX, &kept,
		       &ignored))
		return false;
	struct span rest = buf_span(&kept);
	/* The closing NUL shows that a crash has not cut the file short. */
	if (!span_eat(&rest, header_of(caller, stamp)) || !span_ends(rest, SPAN("\0")))
		return false;
	buf_add(answer, span_head(rest, rest.len - 1));
	return true;
}

void cache_put(const struct caller *caller, const char *name, const struct buf *stamp, struct span answer)
{
	AUTO_BUF struct buf kept = { 0 };
	AUTO_FD int folder = -1;
	struct error ignored;
	buf_add(&kept, header_of(caller, stamp));
	buf_add(&kept, answer);
	buf_add_char(&kept, '\0');
	if (!caller_open_state(caller, "cache", &folder, &ignored) ||
	    !file_replace(folder, name, buf_span(&kept), 0600, FILE_CACHED, &ignored))
		return;
}
