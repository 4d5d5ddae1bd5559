/* Makes each named system call in a harmless way, and prints "NAME ok" or "NAME ERRNO". */
#include <errno.h>
#include <linux/keyctl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static long call_32_bit(void)
{
#ifdef __x86_64__
	long result = 20; /* getpid */
	__asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
	return result;
#else
	return -1;
#endif
}

static long try_call(const char *name)
{
	static char zeros[256];
	if (strcmp(name, "keyctl") == 0)
		return syscall(SYS_keyctl, KEYCTL_GET_KEYRING_ID, KEY_SPEC_THREAD_KEYRING, 1);
	if (strcmp(name, "bpf") == 0)
		return syscall(SYS_bpf, -1, zeros, sizeof(zeros));
	if (strcmp(name, "io_uring") == 0)
		return syscall(SYS_io_uring_setup, 1, zeros);
	if (strcmp(name, "vsock") == 0)
		return socket(AF_VSOCK, -1, 0); /* the kernel rejects the type, so no socket is ever made */
	if (strcmp(name, "inet") == 0)
		return socket(AF_INET, SOCK_STREAM, 0);
	if (strcmp(name, "tiocsti") == 0)
		return ioctl(-1, TIOCSTI, zeros);
	if (strcmp(name, "ptrace") == 0)
		return ptrace(PTRACE_PEEKDATA, 0, 0, 0);
	if (strcmp(name, "userns") == 0)
		return unshare(CLONE_NEWUSER);
	if (strcmp(name, "32-bit") == 0)
		return call_32_bit();
	errno = EDOM;
	return -1;
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		printf("%s %s\n", argv[i], try_call(argv[i]) < 0 ? strerrorname_np(errno) : "ok");
	return 0;
}
