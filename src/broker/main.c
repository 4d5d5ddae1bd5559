/* ambit-broker. See broker/protocol.h. */
#include "base/confine.h"
#include "base/file.h"
#include "broker/broker.h"
#include "broker/protocol.h"
#include "broker/roots.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
	HEAP_SLACK = 1024 * 1024,
};

static bool make_trust(const char *path, const char *const *sources, struct error *err)
{
	AUTO_FD int folder = -1;
	AUTO_BUF struct buf certificate = { 0 };
	return dir_open_private(path, &folder, err) && authority_create(folder, &certificate, err) &&
	       roots_write(folder, buf_span(&certificate), sources, err);
}

/* The secrets wait in the channel, unread, until the process is confined. */
static bool serve(const char *folder, struct error *err)
{
	static struct broker broker;
	/* A read's buffer comes and goes with each request, and must not cost a system call. */
	mallopt(M_MMAP_THRESHOLD, HEAP_SLACK);
	mallopt(M_TRIM_THRESHOLD, HEAP_SLACK);
	signal(SIGPIPE, SIG_IGN);
	if (fcntl(BROKER_CHANNEL, F_SETFL, 0) < 0)
		return fail_errno(err, NULL, "the credential broker has no channel");
	const bool served = broker_open(&broker, folder, BROKER_CHANNEL, err) && confine_system_calls("broker", err) &&
			    broker_serve(&broker, err);
	broker_close(&broker);
	return served;
}

int main(int argc, char **argv)
{
	struct error err;
	if (prctl(PR_SET_DUMPABLE, 0) < 0)
		return EXIT_AMBIT;
	OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_LOAD_SSL_STRINGS, NULL);
	if (argc >= 4 && strcmp(argv[1], "trust") == 0) {
		if (make_trust(argv[2], (const char *const *)argv + 3, &err))
			return 0;
		fputs(err.message, stdout);
		return EXIT_AMBIT;
	}
	/* Exit handlers would only free memory, or try to open files. */
	if (argc == 3 && strcmp(argv[1], "serve") == 0)
		_exit(serve(argv[2], &err) ? 0 : error_report(&err));
	say("ambit-broker is a helper that `ambit run` starts by itself");
	return EXIT_AMBIT;
}
