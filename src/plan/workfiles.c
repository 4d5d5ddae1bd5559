/* Covers the files in the work folder that the host may run, and those that hold a secret. */
#include "base/cache.h"
#include "base/file.h"
#include "base/spawn.h"
#include "plan/draft.h"
#include "plan/gitindex.h"
#include "plan/mask.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	SHA1_SIZE = 20,
};

static const struct origin runnable_origin = { "the host may run it", 0 };
static const struct origin secret_origin = { "it holds a secret", 0 };
static const struct origin submodule_origin = { "a submodule's settings", 0 };

struct candidate {
	const char *name; /* as it was found */
	struct route route;
	struct mount mask; /* if `secret` */
	bool secret;
	const struct git_entry *entry;
	const struct git_entry *name_entry;
};

struct survey {
	struct plan *plan;
	LIST(struct candidate) candidates;
	struct table wanted; /* names in the index, each with its entry */
	const char *last;
};

/* The cover for a file, if it needs one. */
static bool make_mask(struct plan *plan, const char *path, mask_function *mask, struct mount *cover)
{
	AUTO_BUF struct buf text = { 0 };
	AUTO_BUF struct buf masked = { 0 };
	struct stat status;
	*cover = (struct mount){
		.kind = MOUNT_TEXT, .path = path, .optional = true, .origin = secret_origin, .mask = mask
	};
	if (router_read(&plan->draft->router, path, MASKED_FILE_MAX, &text)) {
		if (!mask(buf_span(&text), &masked))
			return false;
		cover->text = span_make(arena_copy(plan->draft->arena, buf_span(&masked)), masked.len);
		buf_free(&masked);
		if (mask == mask_submodule_config && !mask_git_config(buf_span(&text), &masked))
			cover->origin = submodule_origin;
		return true;
	}
	if (route_absent(errno) || (lstat(path, &status) == 0 && (S_ISDIR(status.st_mode) || S_ISCHR(status.st_mode))))
		return false;
	/* It cannot be checked: too large, a pipe that a password manager feeds, or made unreadable on purpose. */
	cover->kind = MOUNT_HIDE;
	cover->origin.source = "it cannot be checked for secrets";
	return true;
}

void workfiles_mask(struct plan *plan, const char *path, mask_function *mask)
{
	struct mount cover;
	if (make_mask(plan, path, mask, &cover))
		rule_cover(plan, RANK_MASK, cover);
}

/* What git's index holds for `path`, once it has been read. */
static const struct git_entry *ask_tracked(struct survey *survey, const char *path)
{
	struct draft *const draft = survey->plan->draft;
	const char *const top = draft->repo.top;
	if (!draft->repo.gitdir || !path_within(path, top) || !path[strlen(top)])
		return arena_alloc(draft->arena, sizeof(struct git_entry));
	const char *const name = path + strlen(top) + 1;
	struct git_entry *tracked = table_get(&survey->wanted, span_of(name));
	if (tracked)
		return tracked;
	tracked = arena_alloc(draft->arena, sizeof(*tracked));
	if (path_within(name, ".git"))
		return tracked;
	table_put(draft->arena, &survey->wanted, span_of(name), tracked);
	survey->last = !survey->last || strcmp(name, survey->last) > 0 ? name : survey->last;
	return tracked;
}

static size_t id_size(const struct plan *plan)
{
	const char *const format = git_settings_get(&plan->draft->repo.settings, "extensions", "objectformat");
	return span_is(span_of(format), "sha256") ? GIT_ID_SIZE_MAX : SHA1_SIZE;
}

static void read_index(const struct survey *survey, const char *path)
{
	struct router *const router = &survey->plan->draft->router;
	AUTO_FD int fd = file_open_nolinks(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	FILE *const index = fd < 0 ? NULL : fdopen(fd, "r");
	if (!router_check(router, index, path))
		return;
	fd_take(&fd);
	git_index_mark(index, id_size(survey->plan), &survey->wanted, survey->last);
	router_check(router, !ferror(index) || errno == EAGAIN, path);
	fclose(index);
}

static void find_tracked(const struct survey *survey, struct scan *scan)
{
	const char *const gitdir = survey->plan->draft->repo.gitdir;
	struct strings indexes = { 0 };
	if (!survey->last)
		return;
	scan_pattern(scan, gitdir, SPAN("index"), &indexes);
	scan_pattern(scan, gitdir, SPAN("sharedindex.*"), &indexes);
	for (size_t i = 0; i < indexes.count; i++)
		read_index(survey, indexes.items[i]);
}

static void add_candidates(struct survey *survey, const struct strings *names, bool secret)
{
	struct draft *const draft = survey->plan->draft;
	for (size_t i = 0; i < names->count; i++) {
		struct candidate candidate = { .name = names->items[i], .secret = secret };
		candidate.route = route_find(&draft->router, "/", candidate.name);
		/* A link may lead anywhere, but a cover counts only where a rule shows the file anyway. */
		if (secret &&
		    (path_within(candidate.route.path, "/proc") || path_within(candidate.route.path, "/dev") ||
		     !make_mask(survey->plan, candidate.route.path, mask_dotenv, &candidate.mask)))
			continue;
		candidate.entry = ask_tracked(survey, candidate.route.path);
		candidate.name_entry =
			ask_tracked(survey, candidate.route.links.count > 0 ? candidate.route.links.items[0].path
									    : candidate.route.path);
		*LIST_PUSH(draft->arena, &survey->candidates) = candidate;
	}
}

/* Appends the id that git gives `content`. git itself computes SHA-256 only within a repository, with its settings. */
static bool add_blob_id(const struct plan *plan, struct span content, struct buf *ids)
{
	const char *const argv[] = { caller_program(plan->caller, id_size(plan) == SHA1_SIZE ? "sha1sum" : "sha256sum"),
				     NULL };
	const char *const header = arena_printf(plan->draft->arena, "blob %zu", content.len);
	AUTO_FD int blob = memfd_create("blob", MFD_CLOEXEC);
	const struct spawn spawn = { argv, caller_host_environment(plan->caller), { blob, -1, -1, -1 }, false };
	struct spawn_output output = { .timeout_ms = GIT_TIMEOUT_MS, .limit = PATH_MAX };
	struct error ignored;
	const bool answered = argv[0] && blob >= 0 && fd_write(blob, span_make(header, strlen(header) + 1)) &&
			      fd_write(blob, content) && lseek(blob, 0, SEEK_SET) == 0 &&
			      spawn_capture(&spawn, &output, &ignored) && output.status == 0;
	buf_add(ids, buf_span(&output.text));
	buf_free(&output.text);
	return answered;
}

/* The ids that `git add` may give a file: as it is, and with the line ends of `core.autocrlf` or `text`. */
static bool find_ids(const struct plan *plan, const char *path, struct buf *ids)
{
	AUTO_BUF struct buf text = { 0 };
	AUTO_BUF struct buf converted = { 0 };
	if (!router_read(&plan->draft->router, path, MASKED_FILE_MAX, &text))
		return false;
	for (size_t i = 0; i < text.len; i++)
		if (text.ptr[i] != '\r' || text.ptr[i + 1] != '\n')
			buf_add_char(&converted, text.ptr[i]);
	return add_blob_id(plan, buf_span(&text), ids) &&
	       (converted.len == text.len || add_blob_id(plan, buf_span(&converted), ids));
}

/*
 * Whether the index holds the file's real content, which no sandbox that saw only a mask can have put there.
 * Only a no is cached: after a yes, the question is not asked again.
 */
static bool is_added_whole(const struct plan *plan, const struct candidate *candidate)
{
	const char *const path = candidate->route.path;
	const char *const name = arena_printf(plan->draft->arena, "git-differs-%016" PRIx64, span_hash(span_of(path)));
	AUTO_BUF struct buf added = { 0 };
	AUTO_BUF struct buf stamp = { 0 };
	AUTO_BUF struct buf ids = { 0 };
	for (size_t i = 0; i < id_size(plan); i++)
		buf_printf(&added, "%02x", candidate->entry->id[i]);
	buf_add(&stamp, buf_span(&added));
	cache_stamp_file(&stamp, path);
	if (candidate->mask.kind != MOUNT_TEXT || cache_get(plan->caller, name, &stamp, &ids) ||
	    !find_ids(plan, path, &ids))
		return false;
	if (strstr(buf_text(&ids), buf_text(&added)))
		return true;
	cache_put(plan->caller, name, &stamp, SPAN(""));
	return false;
}

/* Most projects track one, with made-up values, so its finding goes to the log alone. */
static bool is_template(const char *path)
{
	const char *const name = path_leaf(path);
	return strstr(name, "example") || strstr(name, "sample") || strstr(name, "template") || strstr(name, ".dist");
}

static void cover_secret(struct plan *plan, const struct candidate *candidate)
{
	struct draft *const draft = plan->draft;
	const struct mark mark = { MARK_MASKED, candidate->route.path };
	/* The command can write the index, so `git add .env` in one run must not unmask it in the next. */
	const bool was_masked = mark_exists(&plan->draft->router, mark);
	if (candidate->entry->tracked && (!was_masked || is_added_whole(plan, candidate))) {
		if (was_masked)
			*LIST_PUSH(draft->arena, &draft->spent_marks) = mark;
		if (candidate->mask.kind == MOUNT_TEXT)
			*LIST_PUSH(draft->arena, &plan->findings) = (struct audit_event){
				.kind = AUDIT_FINDING,
				.quiet = is_template(candidate->name),
				.subject = candidate->name,
				.reason = "shown as it is, because git tracks it",
				.fix = "move the secret out with `ambit secret migrate`",
			};
		return;
	}
	if (!was_masked)
		*LIST_PUSH(draft->arena, &draft->marks) = mark;
	/* Were the link gone, the next run would not find the file. */
	rule_pin_links(plan, RANK_GUARD, &candidate->route, secret_origin);
	rule_cover(plan, RANK_MASK, candidate->mask);
}

static void cover_runnable(struct plan *plan, const struct candidate *candidate)
{
	if (!candidate->name_entry->tracked)
		rule_pin_links(plan, RANK_GUARD, &candidate->route, runnable_origin);
	if (!candidate->entry->tracked && !route_absent(candidate->route.error) &&
	    !path_within(plan->work, candidate->route.path))
		rule_cover(plan, RANK_GUARD,
			   (struct mount){ .kind = MOUNT_READ,
					   .path = candidate->route.path,
					   .optional = true,
					   .origin = runnable_origin });
}

void workfiles_add(struct plan *plan)
{
	struct draft *const draft = plan->draft;
	const char *const folders[] = { plan->work,
					draft->repo.gitdir && draft->repo.top != plan->work ? draft->repo.top : NULL };
	struct scan scan = { .router = &draft->router };
	struct survey survey = { .plan = plan };
	struct strings secrets = { 0 };
	draft->runnable_found = scan_runnable(&scan, plan);
	for (size_t i = 0; i < COUNT(folders) && folders[i]; i++) {
		scan_pattern(&scan, folders[i], SPAN(".env*"), &secrets);
		scan_pattern(&scan, folders[i], SPAN(".npmrc"), &secrets);
	}
	add_candidates(&survey, &draft->runnable_found, false);
	add_candidates(&survey, &secrets, true);
	find_tracked(&survey, &scan);
	for (size_t i = 0; i < survey.candidates.count; i++) {
		const struct candidate *const candidate = &survey.candidates.items[i];
		if (candidate->secret)
			cover_secret(plan, candidate);
		else
			cover_runnable(plan, candidate);
	}
}

bool workfiles_is_covered(const struct mount *mount)
{
	return mount->kind == MOUNT_HIDE || mount->kind == MOUNT_TEXT || mount->origin.source == runnable_origin.source;
}

void workfiles_report(struct plan *plan)
{
	for (size_t i = 0; i < plan->mounts.count; i++) {
		const struct mount *const mount = &plan->mounts.items[i];
		if (mount->mask && mount->kind != MOUNT_READ && mount->origin.source != submodule_origin.source)
			*LIST_PUSH(plan->draft->arena, &plan->findings) = (struct audit_event){
				.kind = AUDIT_FINDING,
				.quiet = mount->kind == MOUNT_TEXT,
				.subject = mount->path,
				.reason = mount->kind == MOUNT_TEXT ? "masked inside"
								    : "cannot be ruled out, so it is hidden (over 1 "
								      "MiB, unreadable, or not a regular file)",
				.fix = "--read on it shows it as it is",
			};
	}
}
