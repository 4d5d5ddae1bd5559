/*
 * Starts four kinds of child, each with only the variables that it needs.
 *
 *     cc launcher.c $(pkg-config --cflags --libs ambit) -o launcher
 *     ./launcher python python3 tool.py
 */
#define _POSIX_C_SOURCE 200809L

#include <ambit.h>
#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

static const struct {
	const char *name;
	const char *pass[2];
} kinds[] = {
	{ "helper", { NULL } },              /* bundled with the program: the reviewed list is enough */
	{ "python", { "PYTHONUTF8=1" } },    /* sets a value */
	{ "server", { "HOST=127.0.0.1" } },  /* a dev server, kept off the network whatever the caller's HOST is */
	{ "device", { "DEVICE_SIMULATE" } }, /* passes one flag on, if the caller has it */
};

static int launch(const struct ambit_request *request, char **command)
{
	struct ambit_result *result = NULL;
	const enum ambit_status built = ambit_build(request, &result);
	if (!result) {
		fputs("cannot build an environment\n", stderr);
		return 125;
	}
	for (size_t i = 0; i < result->finding_count; i++)
		fprintf(stderr, "withheld %s: %s\n", result->findings[i]->name, result->findings[i]->reason);

	pid_t pid = 0;
	const int code = built == AMBIT_OK ? posix_spawnp(&pid, command[0], NULL, NULL, command, result->envp) : EPERM;
	ambit_free(result);
	if (code != 0) {
		fprintf(stderr, "cannot start %s: %s\n", command[0], strerror(code));
		return 125;
	}
	int status = 0;
	return waitpid(pid, &status, 0) == pid && WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

int main(int argc, char **argv, char **envp)
{
	for (size_t i = 0; argc > 2 && i < sizeof(kinds) / sizeof(kinds[0]); i++) {
		const struct ambit_request request = { .source = (const char *const *)envp, .pass = kinds[i].pass };
		if (strcmp(argv[1], kinds[i].name) == 0)
			return launch(&request, argv + 2);
	}
	fputs("usage: launcher helper|python|server|device COMMAND...\n", stderr);
	return 2;
}
