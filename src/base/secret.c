#include "base/secret.h"

#include "base/mem.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

struct secret {
	char *bytes;
	size_t len;
};

bool secret_new(struct span value, struct secret **out, struct error *err)
{
	if (value.len > SECRET_MAX)
		return fail(err, "check that the right value was given", "a secret may have at most %d bytes",
			    SECRET_MAX);
	return secret_new_unlimited(value, out, err);
}

bool secret_new_unlimited(struct span value, struct secret **out, struct error *err)
{
	const size_t size = value.len + 1;
	char *const bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (bytes == MAP_FAILED)
		return fail_errno(err, NULL, "cannot make room for a secret");
	/* The system call itself, since sanitizers turn mlock() into nothing. */
	if (madvise(bytes, size, MADV_DONTDUMP) < 0 || madvise(bytes, size, MADV_WIPEONFORK) < 0 ||
	    syscall(SYS_mlock, bytes, size) < 0) {
		error_set(err, errno, "raise the limit on locked memory (ulimit -l)", "cannot lock a secret in memory");
		munmap(bytes, size);
		return false;
	}
	*out = mem_alloc(sizeof(**out));
	**out = (struct secret){ value.len > 0 ? memcpy(bytes, value.ptr, value.len) : bytes, value.len };
	return true;
}

struct span secret_expose(const struct secret *secret)
{
	return span_make(secret->bytes, secret->len);
}

void secret_free(struct secret *secret)
{
	if (!secret)
		return;
	explicit_bzero(secret->bytes, secret->len);
	munmap(secret->bytes, secret->len + 1);
	free(secret);
}

void secret_cleanup(struct secret **secret)
{
	secret_free(*secret);
}
