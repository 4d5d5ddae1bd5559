#include "sandbox/diagnose.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/utsname.h>

static bool setting_is(const char *path, const char *value)
{
	AUTO_BUF struct buf text = { 0 };
	struct error ignored;
	return file_read(AT_FDCWD, path, 64, &text, &ignored) && span_is(span_trim(buf_span(&text)), value);
}

static const char *find_cause(int code)
{
	struct utsname system;
	const bool forbidden = code == EPERM || code == EACCES;
	if (uname(&system) == 0 && strverscmp(system.release, "5.15") < 0)
		return "this kernel is too old: use Linux 5.15 or later";
	if (code == ENOSPC && setting_is("/proc/sys/user/max_user_namespaces", "0"))
		return "user namespaces are turned off: run `sudo sysctl user.max_user_namespaces=15000`";
	if (forbidden && setting_is("/proc/sys/kernel/unprivileged_userns_clone", "0"))
		return "user namespaces are for root alone: run `sudo sysctl kernel.unprivileged_userns_clone=1`";
	if (forbidden && setting_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1"))
		return "AppArmor restricts user namespaces, as on Ubuntu 24.04: install ambit's package (`make deb`), "
		       "whose "
		       "profile allows them, or run `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`";
	if ((forbidden || code == ENOSYS) && prctl(PR_GET_SECCOMP) == SECCOMP_MODE_FILTER)
		return "a container or another sandbox forbids it: give Docker --security-opt seccomp=unconfined "
		       "--security-opt apparmor=unconfined --security-opt systempaths=unconfined; inside ambit, use "
		       "--profile nested";
	return NULL;
}

bool diagnose(struct error *err)
{
	const char *const cause = find_cause(err->code);
	return cause && error_hint(err, "%s", cause);
}
