/* Prints, line by line, the microseconds of an ambit_build of its environment, a posix_spawn and an ambit_check. */
#include "env/ambit.h"

#include <err.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>

enum {
	ROUNDS = 200,
};

static double now_us(void)
{
	struct timespec now = { 0 };
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

int main(int argc, char **argv, char **envp)
{
	const struct ambit_request request = { .source = (const char *const *)envp };
	for (int round = 0; round < ROUNDS; round++) {
		struct ambit_result *result = NULL;
		pid_t child = 0;
		const double start = now_us();
		if (ambit_build(&request, &result) != AMBIT_OK)
			errx(EXIT_FAILURE, "cannot build the environment");
		const double built = now_us();
		if (posix_spawn(&child, "/bin/true", NULL, NULL, argv + argc - 1, result->envp) != 0 ||
		    waitpid(child, NULL, 0) < 0)
			errx(EXIT_FAILURE, "cannot run /bin/true");
		const double spawned = now_us();
		ambit_free(result);
		const double freed = now_us();
		if (ambit_check(&request, request.source, &result) == AMBIT_NO_MEMORY)
			errx(EXIT_FAILURE, "cannot check the environment");
		ambit_free(result);
		printf("%f %f %f\n", built - start + freed - spawned, spawned - built, now_us() - freed);
	}
	return EXIT_SUCCESS;
}
