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
#include <seccomp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* libseccomp cannot say "allow, except when": so there are two filters, and what passes the first meets the second. */
struct filters {
	scmp_filter_ctx refusals;
	scmp_filter_ctx grants;
};

static scmp_filter_ctx filter_new(uint32_t architecture, uint32_t otherwise)
{
	scmp_filter_ctx filter = seccomp_init(otherwise);
	if (!filter || seccomp_arch_remove(filter, SCMP_ARCH_NATIVE) < 0 ||
	    seccomp_arch_add(filter, architecture) < 0 ||
	    seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) < 0 ||
	    seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, otherwise == SCMP_ACT_ALLOW ? 1 : 2) < 0)
		errx(EXIT_FAILURE, "cannot start a filter");
	return filter;
}

static void add_call(scmp_filter_ctx filter, uint32_t action, char *call)
{
	const char *const name = strsep(&call, ":");
	const int number = seccomp_syscall_resolve_name(name);
	struct scmp_arg_cmp test = { .op = SCMP_CMP_MASKED_EQ, .datum_a = UINT32_MAX };
	if (number == __NR_SCMP_ERROR && action == SCMP_ACT_ALLOW) {
		warnx("this libseccomp does not know %s, so it stays refused", name);
		return;
	}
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

static void read_rules(const struct filters *filters, const char *folder, const char *name) // NOLINT(misc-no-recursion)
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
				add_call(filters->grants, SCMP_ACT_ALLOW, word);
			else if (strcmp(verb, "refuse") == 0)
				add_call(filters->refusals, SCMP_ACT_ERRNO(EPERM), word);
			else
				errx(EXIT_FAILURE, "%s: unknown verb %s", name, verb);
		}
	}
	fclose(file);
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
		printf("\t\t{ %u, %u, %u, %uU },\n", code[i].code, code[i].jt, code[i].jf, code[i].k);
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
		const struct filters filters = { filter_new(architecture, SCMP_ACT_ALLOW),
						 filter_new(architecture, SCMP_ACT_ERRNO(ENOSYS)) };
		const char *const name = basename(argv[i]);
		read_rules(&filters, dirname(argv[i]), name);
		printf("\t{ \"%.*s\", (const struct sock_filter[]){\n", (int)strcspn(name, "."), name);
		const size_t count = print_program(filters.refusals, true);
		printf("\t}, %zu },\n", count + print_program(filters.grants, false));
	}
	puts("\t{ 0 },\n};");
	return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
