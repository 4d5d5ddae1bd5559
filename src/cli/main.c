#include "cli/commands.h"
#include "cli/options.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static const struct {
	const char *name;
	int (*run)(struct caller *caller, const char *const *args);
} commands[] = {
	{ "run", command_run },         { "env", command_env },       { "proxy", command_proxy },
	{ "explain", command_explain }, { "why", command_why },       { "check", command_check },
	{ "log", command_log },         { "allow", command_allow },   { "secret", command_secret },
	{ "home", command_home },       { "doctor", command_doctor },
};

static int dispatch(struct caller *caller, const char *const *args)
{
	const struct span name = span_of(args[0]);
	for (size_t i = 0; i < COUNT(commands); i++)
		if (span_is(name, commands[i].name))
			return commands[i].run(caller, args + 1);
	if (span_is(name, "--version")) {
		puts("ambit " AMBIT_VERSION);
		return 0;
	}
	if (span_is(name, "--help") || span_is(name, "-h") || span_is(name, "help")) {
		help_print(args[1]);
		return 0;
	}
	if (args[0])
		say("there is no command \"%s\"; see `ambit --help`, or start a program with `ambit run -- %s`",
		    args[0], args[0]);
	else
		say("name a command, as in `ambit run -- make`; see `ambit --help`");
	return EXIT_AMBIT;
}

/* A closed stream is filled, or ambit's next file would be written to in its place. A command still finds it closed. */
static bool fill_closed_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && (errno != EBADF || open("/dev/null", O_RDONLY | O_CLOEXEC) != fd))
			return false;
	return true;
}

int main(int argc, char **argv, char **envp)
{
	static struct arena arena; /* never freed: that would touch every page once more */
	struct caller caller;
	/* With SIGCHLD ignored, as a caller may leave it, no child could be waited for. */
	if (!fill_closed_streams() || signal(SIGCHLD, SIG_DFL) == SIG_ERR) {
		say("cannot start: %s", strerror(errno));
		return EXIT_AMBIT;
	}
	caller_init(&caller, &arena, (const char *const *)envp);
	const int status = dispatch(&caller, (const char *const *)argv + (argc > 0));
	if (fflush(stdout) == 0 && !ferror(stdout))
		return status;
	say("cannot write to standard output");
	return EXIT_AMBIT;
}
