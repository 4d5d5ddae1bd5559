#include "sandbox/contents.h"

#include "base/file.h"
#include "sandbox/protocol.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define MALFORMED "the sandbox's plan is malformed"

/* If init has failed already, its own message tells why. */
static bool has_gone(const struct error *err)
{
	return err->code == EPIPE || err->code == ECONNRESET;
}

bool spec_send(int channel, const struct sandbox_spec *spec, struct error *err)
{
	AUTO_BUF struct buf message = { 0 };
	const uint64_t numbers[] = { spec->uid, spec->gid, spec->profile, spec->timeout_s, spec->ipv6 };
	wire_begin(&message, LAUNCHER_SPEC);
	for (size_t i = 0; i < COUNT(numbers); i++)
		wire_put_number(&message, numbers[i]);
	wire_put(&message, span_make(spec->ports, spec->port_count * sizeof(*spec->ports)));
	return wire_send(channel, &message, NULL, 0) ||
	       fail_errno(err, NULL, "cannot reach the sandbox's first process") || has_gone(err);
}

bool spec_receive(int channel, struct arena *arena, struct sandbox_spec *spec, struct error *err)
{
	AUTO_WIRE struct wire message = { 0 };
	if (!protocol_receive(channel, &message, err))
		return false;
	spec->uid = (uid_t)wire_get_number(&message, UINT32_MAX);
	spec->gid = (gid_t)wire_get_number(&message, UINT32_MAX);
	spec->profile = (enum profile)wire_get_number(&message, PROFILE_NESTED);
	spec->timeout_s = (uint32_t)wire_get_number(&message, UINT32_MAX);
	spec->ipv6 = wire_get_number(&message, 1);
	const struct span ports = wire_get(&message);
	spec->ports = (const void *)arena_copy(arena, ports);
	spec->port_count = ports.len / sizeof(*spec->ports);
	return (message.type == LAUNCHER_SPEC && wire_done(&message)) || fail(err, NULL, MALFORMED);
}

static void put_list(struct buf *fields, const char *const *list)
{
	size_t count = 0;
	while (list && list[count])
		count++;
	wire_put_number(fields, count);
	for (size_t i = 0; i < count; i++)
		wire_put(fields, span_of(list[i]));
}

static const char *const *get_list(struct wire *fields, struct arena *arena)
{
	const size_t count = wire_get_number(fields, fields->rest.len);
	const char **const list = (const char **)arena_alloc(arena, (count + 1) * sizeof(*list));
	for (size_t i = 0; i < count; i++)
		list[i] = wire_get_text(fields);
	return list;
}

/* The fields go in a file, since they may be larger than a message. */
bool contents_send(int channel, const struct sandbox_contents *contents, struct error *err)
{
	AUTO_BUF struct buf fields = { 0 };
	wire_begin(&fields, LAUNCHER_CONTENTS);
	wire_put(&fields, contents->card);
	wire_put_number(&fields, contents->mount_count);
	for (size_t i = 0; i < contents->mount_count; i++) {
		const struct mount *const mount = &contents->mounts[i];
		wire_put_number(&fields, mount->kind);
		wire_put_number(&fields, mount->optional);
		wire_put(&fields, span_of(mount->path));
		wire_put(&fields, span_of(mount->source));
		wire_put(&fields, mount->text);
	}
	wire_put(&fields, span_of(contents->cwd));
	put_list(&fields, contents->argv);
	put_list(&fields, contents->envp);
	AUTO_FD int file = memfd_create("contents", MFD_CLOEXEC);
	if (file < 0 || !fd_write(file, buf_span(&fields)))
		return fail_errno(err, NULL, "cannot write down the sandbox's plan");
	return protocol_pass(channel, LAUNCHER_CONTENTS, &file, 1, err) || has_gone(err);
}

bool contents_receive(int channel, struct arena *arena, struct sandbox_contents *contents, struct error *err)
{
	AUTO_FD int file = -1;
	struct stat status;
	if (!protocol_take(channel, LAUNCHER_CONTENTS, (int *const[]){ &file }, 1, err))
		return false;
	char *const bytes = fstat(file, &status) == 0 ? arena_alloc(arena, (size_t)status.st_size) : NULL;
	if (!bytes || pread(file, bytes, (size_t)status.st_size, 0) != status.st_size)
		return fail_errno(err, NULL, "cannot read the sandbox's plan");
	struct wire fields = { 0 };
	wire_open(&fields, span_make(bytes, (size_t)status.st_size));
	contents->card = wire_get(&fields);
	contents->mount_count = wire_get_number(&fields, fields.rest.len);
	struct mount *const mounts = arena_alloc(arena, contents->mount_count * sizeof(*mounts));
	for (size_t i = 0; i < contents->mount_count; i++) {
		mounts[i].kind = (enum mount_kind)wire_get_number(&fields, MOUNT_LINK);
		mounts[i].optional = wire_get_number(&fields, 1);
		mounts[i].path = wire_get_text(&fields);
		mounts[i].source = wire_get_text(&fields);
		mounts[i].text = wire_get(&fields);
	}
	contents->mounts = mounts;
	contents->cwd = wire_get_text(&fields);
	contents->argv = get_list(&fields, arena);
	contents->envp = get_list(&fields, arena);
	return wire_done(&fields) || fail(err, NULL, MALFORMED);
}
