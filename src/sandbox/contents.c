#include "sandbox/contents.h"

#include "base/file.h"
#include "sandbox/protocol.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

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
	for (const char *const *variable = contents->envp; variable && *variable; variable++)
		wire_put(&fields, span_of(*variable));
	AUTO_FD int file = memfd_create("contents", MFD_CLOEXEC);
	if (file < 0 || !fd_write(file, buf_span(&fields)))
		return fail_errno(err, NULL, "cannot write down the sandbox's plan");
	/* If init has failed already, its own message tells why. */
	return protocol_pass(channel, LAUNCHER_CONTENTS, &file, 1, err) || err->code == EPIPE ||
	       err->code == ECONNRESET;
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
	struct strings variables = { 0 };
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
	while (fields.rest.len > 0 && !fields.broken)
		strings_add(arena, &variables, wire_get_text(&fields));
	strings_add(arena, &variables, NULL);
	contents->mounts = mounts;
	contents->envp = variables.items;
	return wire_done(&fields) || fail(err, NULL, "the sandbox's plan is malformed");
}
