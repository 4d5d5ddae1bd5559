#include "audit/runs.h"

#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

int runs_open(const struct caller *caller)
{
	return open(arena_printf(caller->arena, "%s/" RUNS_FOLDER, caller->state), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

const char *runs_stem(struct arena *arena, const char *id, const char *work)
{
	return arena_printf(arena, "%s.%016" PRIx64, id, span_hash(span_of(work)));
}

static int newest_first(const void *a, const void *b)
{
	return strcmp(*(const char *const *)b, *(const char *const *)a);
}

struct strings runs_list(struct arena *arena, int folder, const char *suffix, const char *id, const char *work)
{
	struct strings names = { 0 };
	struct dirent **entries = NULL;
	const struct span ending =
		span_of(work && !id ? arena_printf(arena, "%s%s", runs_stem(arena, "", work), suffix) : suffix);
	const int count = scandirat(folder, ".", &entries, NULL, NULL);
	for (int i = 0; i < count; i++) {
		const struct span name = span_of(entries[i]->d_name);
		if (span_ends(name, ending) && (!id || span_is(span_head(name, RUN_ID_LEN), id)))
			strings_add(arena, &names, arena_copy(arena, name));
		free(entries[i]);
	}
	free(entries);
	if (names.count > 0)
		qsort(names.items, names.count, sizeof(*names.items), newest_first);
	return names;
}

const char *runs_short_path(struct arena *arena, int folder, const char *name)
{
	return arena_printf(arena, "/proc/self/fd/%d/%s", folder, name);
}

bool runs_is_live(int log)
{
	return flock(log, LOCK_EX | LOCK_NB) < 0 || flock(log, LOCK_UN) < 0;
}

void runs_prune(int folder)
{
	AUTO_ARENA struct arena scratch = { 0 };
	const struct strings logs = runs_list(&scratch, folder, RUNS_LOG, NULL, NULL);
	for (size_t i = RUNS_KEPT; i < logs.count; i++) {
		const char *const name = logs.items[i];
		AUTO_FD int log = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
		if (log >= 0 && runs_is_live(log))
			continue;
		const int stem_len = (int)(strlen(name) - strlen(RUNS_LOG));
		unlinkat(folder, arena_printf(&scratch, "%.*s" RUNS_CONTROL, stem_len, name), 0);
		unlinkat(folder, name, 0);
	}
}
