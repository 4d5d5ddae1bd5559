#include "base/confine.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

bool confine_system_calls(const char *name, struct error *err)
{
	const struct confine_filter *filter = confine_filters;
	while (filter->name && strcmp(filter->name, name) != 0)
		filter++;
	const struct sock_fprog program = { filter->length, (struct sock_filter *)filter->code };
	/* Before Linux 5.16 a filter would also turn off store speculation, which slows builds and guards nothing here.
	 */
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program) < 0)
		return fail_errno(err, "use a kernel with CONFIG_SECCOMP_FILTER", "cannot filter system calls");
	return true;
}
