/* Runs the generated filters in a small interpreter, and holds every call number against the rule files. */
#include "base/confine.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#undef fail
#include <cmocka.h>

#define REFUSED (SECCOMP_RET_ERRNO | EPERM)
#define UNKNOWN (SECCOMP_RET_ERRNO | ENOSYS)

static uint32_t judge(const char *profile, struct seccomp_data call)
{
	const struct confine_filter *filter = confine_filters;
	uint32_t value = 0;
	while (strcmp(filter->name, profile) != 0)
		filter++;
	call.arch = call.arch ? call.arch : seccomp_arch_native();
	for (uint32_t at = 0; at < filter->length; at++) {
		const struct sock_filter step = filter->code[at];
		switch (step.code) {
		case BPF_LD | BPF_W | BPF_ABS:
			memcpy(&value, (const char *)&call + step.k, sizeof(value));
			break;
		case BPF_ALU | BPF_AND | BPF_K:
			value &= step.k;
			break;
		case BPF_JMP | BPF_JA:
			at += step.k;
			break;
		case BPF_JMP | BPF_JEQ | BPF_K:
			at += value == step.k ? step.jt : step.jf;
			break;
		case BPF_JMP | BPF_JGE | BPF_K:
			at += value >= step.k ? step.jt : step.jf;
			break;
		default:
			assert_int_equal(step.code, BPF_RET | BPF_K);
			return step.k;
		}
	}
	fail_msg("%s runs off its end", profile);
	return 0;
}

/* Whether an "allow" line of the file names the call with no test. */
static bool is_listed(const char *file, const char *name)
{
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_BUF struct buf text = { 0 };
	struct error err;
	assert_true(
		file_read(AT_FDCWD, arena_printf(&arena, "%s/data/seccomp/%s", SOURCE_ROOT, file), 65536, &text, &err));
	for (struct span rest = buf_span(&text); rest.len > 0;) {
		struct span line = span_cut(&rest, '\n');
		if (span_eat(&line, SPAN("allow ")))
			while (line.len > 0)
				if (span_is(span_cut(&line, ' '), name))
					return true;
	}
	return false;
}

static void exactly_the_listed_calls_pass(void **state)
{
	(void)state;
	for (int number = 0; number < 1200; number++) {
		AUTO_FREE char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, number);
		const struct seccomp_data call = { .nr = number };
		const bool analyst = name && is_listed("common.part", name);
		const bool executor = analyst || (name && is_listed("debug.part", name));
		const bool nested = executor || (name && is_listed("nested.rules", name));
		assert_int_equal(judge("analyst", call), analyst ? SECCOMP_RET_ALLOW : UNKNOWN);
		assert_int_equal(judge("executor", call), executor ? SECCOMP_RET_ALLOW : UNKNOWN);
		assert_int_equal(judge("nested", call), nested ? SECCOMP_RET_ALLOW : UNKNOWN);
	}
}

static void arguments_are_tested(void **state)
{
	static const struct {
		const char *profile;
		struct seccomp_data call;
		uint32_t want;
	} cases[] = {
		{ "nested", { .nr = SYS_ioctl, .args = { 0, TCGETS } }, SECCOMP_RET_ALLOW },
		{ "nested", { .nr = SYS_ioctl, .args = { 0, TIOCSTI } }, REFUSED },
		{ "nested", { .nr = SYS_ioctl, .args = { 0, TIOCSTI | 1ULL << 32 } }, REFUSED },
		{ "nested", { .nr = SYS_ioctl, .args = { 0, TIOCLINUX } }, REFUSED },
		{ "nested", { .nr = SYS_socket, .args = { AF_INET6 } }, SECCOMP_RET_ALLOW },
		{ "nested", { .nr = SYS_socket, .args = { AF_VSOCK } }, UNKNOWN },
		{ "nested", { .nr = SYS_socket, .args = { AF_VSOCK | 1ULL << 32 } }, UNKNOWN },
		{ "nested", { .nr = SYS_unshare, .args = { CLONE_NEWUSER } }, SECCOMP_RET_ALLOW },
		{ "executor", { .nr = SYS_unshare, .args = { CLONE_NEWUSER | CLONE_NEWNS } }, REFUSED },
		{ "executor", { .nr = SYS_clone, .args = { CLONE_NEWUSER | SIGCHLD } }, REFUSED },
		{ "executor", { .nr = SYS_clone, .args = { SIGCHLD } }, SECCOMP_RET_ALLOW },
		{ "nested", { .nr = SYS_getpid, .arch = AUDIT_ARCH_I386 }, SECCOMP_RET_KILL_PROCESS },
		{ "nested", { .nr = SYS_getpid, .arch = AUDIT_ARCH_ARM }, SECCOMP_RET_KILL_PROCESS },
	};
	(void)state;
	for (size_t i = 0; i < COUNT(cases); i++)
		assert_int_equal(judge(cases[i].profile, cases[i].call), cases[i].want);
	/* x32 shares x86-64's architecture, and marks its calls with a bit. */
	assert_int_not_equal(judge("nested", (struct seccomp_data){ .nr = SYS_getpid | 1 << 30 }), SECCOMP_RET_ALLOW);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(exactly_the_listed_calls_pass),
		cmocka_unit_test(arguments_are_tested),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
