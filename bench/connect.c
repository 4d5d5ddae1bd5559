/*
 * Opens connections, CLIENTS at a time, with one HTTP exchange on each, and prints how many it made a second.
 * usage: connect MILLISECONDS CLIENTS HOST PORT [TARGET], where TARGET is asked of HOST with CONNECT first.
 */
#include "base/clock.h"

#include <err.h>
#include <netdb.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	CLIENTS_MAX = 1000,
};

static struct addrinfo *server;
static char tunnel[512];
static uint64_t deadline_ms;
static atomic_ulong made;

/* Sends `request`, and reads a 200 up to the end of its head or to the end of the connection. */
static void exchange(int connection, const char *request, int flags)
{
	char reply[4096] = { 0 };
	if (write(connection, request, strlen(request)) < 0 || recv(connection, reply, sizeof(reply) - 1, flags) < 0)
		err(EXIT_FAILURE, "no reply");
	if (!strstr(reply, " 200 ") || !strstr(reply, "\r\n\r\n"))
		errx(EXIT_FAILURE, "a bad reply: %s", reply);
}

static void *run_client(void *unused)
{
	while (clock_ms() < deadline_ms) {
		const int connection = socket(server->ai_family, SOCK_STREAM, 0);
		if (connection < 0 || connect(connection, server->ai_addr, server->ai_addrlen) < 0)
			err(EXIT_FAILURE, "cannot connect");
		if (tunnel[0])
			exchange(connection, tunnel, 0);
		exchange(connection, "GET /small HTTP/1.0\r\nHost: site.test\r\n\r\n", MSG_WAITALL);
		close(connection);
		made++;
	}
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t clients[CLIENTS_MAX];
	const size_t count = argc < 5 ? 0 : strtoul(argv[2], NULL, 10);
	if (count == 0 || count > CLIENTS_MAX ||
	    getaddrinfo(argv[3], argv[4], &(struct addrinfo){ .ai_family = AF_INET }, &server) != 0)
		errx(EXIT_FAILURE, "usage: connect MILLISECONDS CLIENTS HOST PORT [TARGET]");
	if (argc > 5)
		(void)snprintf(tunnel, sizeof(tunnel), "CONNECT %s HTTP/1.1\r\nHost: %s\r\n\r\n", argv[5], argv[5]);
	const uint64_t start_ms = clock_ms();
	deadline_ms = start_ms + strtoull(argv[1], NULL, 10);
	for (size_t i = 0; i < count; i++)
		if (pthread_create(&clients[i], NULL, run_client, NULL) != 0)
			errx(EXIT_FAILURE, "cannot start a thread");
	for (size_t i = 0; i < count; i++)
		pthread_join(clients[i], NULL);
	printf("%f\n", (double)made * 1000 / (double)(clock_ms() - start_ms));
	return EXIT_SUCCESS;
}
