/* Landlock alone, with no namespace in front of it. */
#include "base/spawn.h"
#include "sandbox/landlock.h"

#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#undef fail
#include <cmocka.h>

enum {
	CAN_SIGNAL = 1,
	CAN_READ_GRANTED = 2,
	CAN_READ_OTHER = 4,
	BROKEN = 8,
};

static int try_things(void *enforce)
{
	struct landlock landlock = { .ruleset = -1 };
	struct error err;
	if (enforce && (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || !landlock_begin(&landlock, &err) ||
			!landlock_grant(&landlock, open("/usr", O_PATH | O_CLOEXEC), GRANT_READ) ||
			!landlock_enforce(&landlock, &err)))
		return BROKEN;
	return (kill(getppid(), 0) == 0 ? CAN_SIGNAL : 0) |
	       (open("/usr/bin/env", O_RDONLY | O_CLOEXEC) >= 0 ? CAN_READ_GRANTED : 0) |
	       (open("/etc/passwd", O_RDONLY | O_CLOEXEC) >= 0 ? CAN_READ_OTHER : 0);
}

static void only_what_was_granted_is_in_reach(void **state)
{
	const int abi = landlock_abi();
	assert_int_equal(spawn_wait(spawn_process(0, try_things, NULL)),
			 CAN_SIGNAL | CAN_READ_GRANTED | CAN_READ_OTHER);
	assert_int_equal(spawn_wait(spawn_process(0, try_things, state)),
			 CAN_READ_GRANTED | (abi < LANDLOCK_ABI_SIGNALS ? CAN_SIGNAL : 0) |
				 (abi < LANDLOCK_ABI_FILES ? CAN_READ_OTHER : 0));
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(only_what_was_granted_is_in_reach) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
