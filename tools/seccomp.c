/*
 * Turns rule files into the BPF programs that src/base/confine.h declares, so that no launch has to build one.
 * Usage: seccomp ARCHITECTURE FILE.rules... > OUTPUT.c
 *
 * Each line of a rule file is one of these; "#" starts a comment.
 *   include FILE               the rules of another file in the same folder
 *   allow CALL...              what no rule allows fails with ENOSYS, as on an older kernel
 *   refuse CALL...             fails with EPERM, whatever is allowed
 * A CALL is a name, or NAME:ARGUMENT=VALUE, or NAME:ARGUMENT&MASK=VALUE. The mask defaults to the low 32 bits, which
 * are all that the kernel reads of an int. A call through any other ABI than the native one kills the process.
 */
#include <err.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	CALLS_MAX = 1024,
};

/*
 * A program has three stages. libseccomp makes the first, which checks the ABI and holds the refusals, and the last,
 * which holds the grants that test an argument. Between them, the plain grants are searched as ranges of numbers:
 * with a test for each call, the kernel takes four times as long to load the program.
 */
struct filters {
	uint32_t architecture;
	scmp_filter_ctx refusals;
	bool granted[CALLS_MAX];
	scmp_filter_ctx grants;
};

static scmp_filter_ctx filter_new(uint32_t architecture, uint32_t otherwise)
{
	scmp_filter_ctx filter = seccomp_init(otherwise);
	if (!filter || seccomp_arch_remove(filter, SCMP_ARCH_NATIVE) < 0 ||
	    seccomp_arch_add(filter, architecture) < 0 ||
	    seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) < 0)
		errx(EXIT_FAILURE, "cannot start a filter");
	return filter;
}

static void add_call(struct filters *filters, uint32_t action, char *call)
{
	const char *const name = strsep(&call, ":");
	const int number = seccomp_syscall_resolve_name(name);
	struct scmp_arg_cmp test = { .op = SCMP_CMP_MASKED_EQ, .datum_a = UINT32_MAX };
	if (number == __NR_SCMP_ERROR && action == SCMP_ACT_ALLOW) {
		warnx("this libseccomp does not know %s, so it stays refused", name);
		return;
	}
	if (!call && action == SCMP_ACT_ALLOW) {
		/* Negative if this architecture has no such call. */
		const int own = seccomp_syscall_resolve_name_arch(filters->architecture, name);
		if (own >= 0 && own < CALLS_MAX - 1)
			filters->granted[own] = true;
		return;
	}
	scmp_filter_ctx filter = action == SCMP_ACT_ALLOW ? filters->grants : filters->refusals;
	if (call) {
		test.arg = (uint32_t)strtoul(call, &call, 10);
		if (*call == '&')
			test.datum_a = strtoull(call + 1, &call, 0);
		if (*call != '=')
			errx(EXIT_FAILURE, "%s: a test needs \"=\"", name);
		test.datum_b = strtoull(call + 1, &call, 0);
	}
	if ((call && *call) || seccomp_rule_add_array(filter, action, number, call ? 1 : 0, &test) < 0)
		errx(EXIT_FAILURE, "%s: cannot add the rule", name);
}

static void read_rules(struct filters *filters, const char *folder, const char *name) // NOLINT(misc-no-recursion)
{
	char line[PATH_MAX];
	snprintf(line, sizeof(line), "%s/%s", folder, name);
	FILE *const file = fopen(line, "r");
	if (!file)
		err(EXIT_FAILURE, "%s", line);
	while (fgets(line, sizeof(line), file)) {
		char *rest = NULL;
		line[strcspn(line, "#")] = '\0';
		const char *const verb = strtok_r(line, " \t\n", &rest);
		for (char *word = NULL; verb && (word = strtok_r(NULL, " \t\n", &rest));) {
			if (strcmp(verb, "include") == 0)
				read_rules(filters, folder, word);
			else if (strcmp(verb, "allow") == 0)
				add_call(filters, SCMP_ACT_ALLOW, word);
			else if (strcmp(verb, "refuse") == 0)
				add_call(filters, SCMP_ACT_ERRNO(EPERM), word);
			else
				errx(EXIT_FAILURE, "%s: unknown verb %s", name, verb);
		}
	}
	fclose(file);
}

static void print_instruction(struct sock_filter instruction)
{
	printf("\t\t{ %u, %u, %u, %uU },\n", instruction.code, instruction.jt, instruction.jf, instruction.k);
}

/*
 * A binary search among edges[low] to edges[high - 1]. A number past an odd count of edges is granted. The
 * instruction that allows lies `to_end` past this one; the next stage begins right after it.
 */
static void print_search(const uint32_t *edges, size_t low, size_t high, size_t to_end) // NOLINT(misc-no-recursion)
{
	if (low == high)
		return;
	const size_t middle = (low + high) / 2;
	const size_t below = low < middle ? 0 : to_end - middle % 2;
	const size_t above = middle + 1 < high ? middle - low : to_end - (middle + 1) % 2;
	print_instruction(
		(struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, edges[middle], (uint8_t)above, (uint8_t)below));
	print_search(edges, low, middle, to_end - 1);
	print_search(edges, middle + 1, high, to_end - 1 - (middle - low));
}

/* Returns the number of instructions. */
static size_t print_ranges(const bool *granted)
{
	uint32_t edges[CALLS_MAX];
	size_t count = 0;
	for (uint32_t number = 0; number < CALLS_MAX; number++)
		if (granted[number] != (count % 2 == 1))
			edges[count++] = number;
	if (count == 0 || count > UINT8_MAX)
		errx(EXIT_FAILURE, "a filter needs from 1 to 127 ranges of calls");
	print_instruction((struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)));
	print_search(edges, 0, count, count);
	print_instruction((struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SCMP_ACT_ALLOW));
	return count + 2;
}

/* Returns the number of instructions. With `chained`, allowing becomes a jump to whatever is printed next. */
static size_t print_program(scmp_filter_ctx filter, bool chained)
{
	struct sock_filter code[BPF_MAXINSNS];
	FILE *const file = tmpfile();
	if (!file || seccomp_export_bpf(filter, fileno(file)) < 0 || fseek(file, 0, SEEK_SET) < 0)
		errx(EXIT_FAILURE, "cannot export a filter");
	const size_t count = fread(code, sizeof(code[0]), BPF_MAXINSNS, file);
	for (size_t i = 0; i < count; i++) {
		if (chained && code[i].code == (BPF_RET | BPF_K) && code[i].k == SCMP_ACT_ALLOW)
			code[i] = (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, (uint32_t)(count - i - 1));
		print_instruction(code[i]);
	}
	fclose(file);
	seccomp_release(filter);
	return count;
}

int main(int argc, char **argv)
{
	const uint32_t architecture = argc > 1 ? seccomp_arch_resolve_name(argv[1]) : 0;
	if (architecture == 0)
		errx(EXIT_FAILURE, "name an architecture that libseccomp knows");
	puts("#include \"base/confine.h\"\n\nconst struct confine_filter confine_filters[] = {");
	for (int i = 2; i < argc; i++) {
		struct filters filters = { .architecture = architecture,
					   .refusals = filter_new(architecture, SCMP_ACT_ALLOW),
					   .grants = filter_new(architecture, SCMP_ACT_ERRNO(ENOSYS)) };
		const char *const name = basename(argv[i]);
		read_rules(&filters, dirname(argv[i]), name);
		printf("\t{ \"%.*s\", (const struct sock_filter[]){\n", (int)strcspn(name, "."), name);
		size_t count = print_program(filters.refusals, true);
		count += print_ranges(filters.granted);
		printf("\t}, %zu },\n", count + print_program(filters.grants, false));
	}
	puts("\t{ 0 },\n};");
	return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
