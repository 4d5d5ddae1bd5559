#include "base/file.h"
#include "sandbox/contents.h"
#include "sandbox/protocol.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A plan that is taken can be sent on unchanged. */
static void try_as_plan(int launcher, int init, struct span input)
{
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_FD int file = memfd_create("input", MFD_CLOEXEC);
	struct sandbox_contents first;
	struct sandbox_contents second;
	struct error err;
	if (!fd_write(file, input) || !protocol_pass(launcher, LAUNCHER_CONTENTS, &file, 1, &err))
		abort();
	if (!contents_receive(init, &arena, &first, &err))
		return;
	if (!contents_send(launcher, &first, &err) || !contents_receive(init, &arena, &second, &err) ||
	    first.mount_count != second.mount_count || !span_equal(first.card, second.card))
		abort();
	for (size_t i = 0; i < first.mount_count; i++)
		if (first.mounts[i].kind != second.mounts[i].kind ||
		    strcmp(first.mounts[i].path, second.mounts[i].path) != 0)
			abort();
}

/* So can a spec. */
static void try_as_spec(int launcher, int init, struct span input)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct sandbox_spec first;
	struct sandbox_spec second;
	struct error err;
	if (send(launcher, input.ptr, input.len, MSG_DONTWAIT) < 0 || !spec_receive(init, &arena, &first, &err))
		return;
	if (!spec_send(launcher, &first, &err) || !spec_receive(init, &arena, &second, &err) ||
	    first.uid != second.uid || first.profile != second.profile || first.port_count != second.port_count ||
	    memcmp(first.ports, second.ports, first.port_count * sizeof(*first.ports)) != 0)
		abort();
}

/* A failure of init's is never taken for anything else. */
static void try_as_message(int launcher, int init, struct span input)
{
	AUTO_WIRE struct wire message = { 0 };
	struct error err;
	if (send(init, input.ptr, input.len, MSG_DONTWAIT) >= 0 && protocol_receive(launcher, &message, &err) &&
	    (message.broken || message.type == INIT_FAILED))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FD int launcher = -1;
	AUTO_FD int init = -1;
	struct error err;
	if (!protocol_open(&launcher, &init, &err))
		abort();
	try_as_plan(launcher, init, span_make(data, size));
	try_as_spec(launcher, init, span_make(data, size));
	try_as_message(launcher, init, span_make(data, size));
	return 0;
}
