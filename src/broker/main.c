/* ambit-broker. See broker/protocol.h. */
#include "base/file.h"
#include "broker/authority.h"
#include "broker/roots.h"

#include <openssl/ssl.h>
#include <stdio.h>

static bool make_trust(const char *path, const char *const *sources, struct error *err)
{
	AUTO_FD int folder = -1;
	AUTO_BUF struct buf certificate = { 0 };
	return dir_open_private(path, &folder, err) && authority_create(folder, &certificate, err) &&
	       roots_write(folder, buf_span(&certificate), sources, err);
}

int main(int argc, char **argv)
{
	struct error err;
	OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_LOAD_SSL_STRINGS, NULL);
	if (argc >= 4 && strcmp(argv[1], "trust") == 0) {
		if (make_trust(argv[2], (const char *const *)argv + 3, &err))
			return 0;
		fputs(err.message, stdout);
		return EXIT_AMBIT;
	}
	say("ambit-broker is a helper that `ambit run` starts by itself");
	return EXIT_AMBIT;
}
