#include "gate/resolve.h"

#include "base/clock.h"
#include "base/file.h"
#include "gate/watch.h"
#include "policy/policy.h"

#include <netdb.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	THREADS_MAX = 64,
	THREAD_STACK = 512 * 1024,
	CACHE_MS = 10 * 1000,
	CACHED_MAX = 256,
};

/* Queued, then running (it has a channel), then cached (it has a time). */
struct lookup {
	struct resolver *resolver;
	LIST_ENTRY(lookup) link;
	LIST_HEAD(, question) questions;
	int channel;
	struct event readable;
	uint64_t expires_ms;
	struct answer answer;
	char name[HOST_NAME_SIZE];
};

/* All that a thread has; it frees it. */
struct job {
	int channel;
	char name[HOST_NAME_SIZE];
};

static const struct addrinfo *next_of(const struct addrinfo *entry, int family)
{
	while (entry && entry->ai_family != family)
		entry = entry->ai_next;
	return entry;
}

/* The families take turns, so that a broken one costs a single attempt (RFC 8305 section 4). */
static void interleave(const struct addrinfo *found, struct answer *answer)
{
	const int families[] = { found->ai_family, found->ai_family == AF_INET ? AF_INET6 : AF_INET };
	const struct addrinfo *next[] = { found, next_of(found, families[1]) };
	for (size_t turn = 0; (next[0] || next[1]) && answer->count < ANSWER_MAX; turn ^= 1) {
		if (!next[turn])
			continue;
		memcpy(&answer->addresses[answer->count], next[turn]->ai_addr, next[turn]->ai_addrlen);
		address_unmap(&answer->addresses[answer->count++]);
		next[turn] = next_of(next[turn]->ai_next, families[turn]);
	}
}

static void *run_job(void *context)
{
	AUTO_FREE struct job *job = context;
	struct addrinfo *found = NULL;
	struct answer answer = { 0 };
	answer.error = getaddrinfo(job->name, NULL, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &found);
	if (answer.error == 0) {
		interleave(found, &answer);
		freeaddrinfo(found);
	}
	send(job->channel, &answer, sizeof(answer), MSG_NOSIGNAL);
	fd_close(&job->channel);
	return NULL;
}

static bool start_thread(const char *name, int *channel)
{
	struct job *const job = mem_alloc(sizeof(*job));
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all;
	job->channel = *channel;
	snprintf(job->name, sizeof(job->name), "%s", name);
	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, THREAD_STACK);
	const bool started = pthread_attr_setsigmask_np(&attributes, &all) == 0 &&
			     pthread_create(&thread, &attributes, run_job, job) == 0;
	pthread_attr_destroy(&attributes);
	if (started)
		*channel = -1;
	else
		free(job);
	return started;
}

static void lookup_stop(struct lookup *lookup)
{
	if (lookup->channel >= 0)
		lookup->resolver->running--;
	watch_stop(&lookup->readable);
	fd_close(&lookup->channel);
}

static void lookup_free(struct lookup *lookup)
{
	lookup_stop(lookup);
	LIST_REMOVE(lookup, link);
	free(lookup);
}

static void on_answer(int fd, short what, void *context);

static void lookup_start(struct lookup *lookup)
{
	int ends[2] = { -1, -1 };
	struct resolver *const resolver = lookup->resolver;
	const bool paired = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0;
	lookup->channel = ends[0];
	resolver->running += paired;
	if (!paired || !watch_fd(&lookup->readable, resolver->base, ends[0], EV_READ, on_answer, lookup) ||
	    !start_thread(lookup->name, &ends[1]))
		watch_time(&lookup->readable, resolver->base, 0, on_answer, lookup);
	fd_close(&ends[1]);
}

static bool is_queued(const struct lookup *lookup)
{
	return !event_initialized(&lookup->readable);
}

/* Drops what nobody needs, and gives a free thread to the lookup that has waited longest. */
static void resolver_tidy(struct resolver *resolver)
{
	const uint64_t now = clock_ms();
	struct lookup *oldest = NULL;
	size_t cached = 0;
	for (struct lookup *lookup = LIST_FIRST(&resolver->lookups), *next; lookup; lookup = next) {
		next = LIST_NEXT(lookup, link);
		if (lookup->expires_ms > 0 && (lookup->expires_ms <= now || ++cached > CACHED_MAX))
			lookup_free(lookup);
		else if (is_queued(lookup))
			oldest = lookup;
	}
	if (oldest && resolver->running < THREADS_MAX)
		lookup_start(oldest);
}

static void on_answer(int fd, short what, void *context)
{
	struct lookup *const lookup = context;
	if (!(what & EV_READ) || recv(fd, &lookup->answer, sizeof(lookup->answer), 0) != sizeof(lookup->answer))
		lookup->answer = (struct answer){ .error = EAI_SYSTEM };
	lookup_stop(lookup);
	lookup->expires_ms = clock_ms() + (lookup->answer.error == 0 ? CACHE_MS : 0);
	for (struct question *question; (question = LIST_FIRST(&lookup->questions));) {
		resolver_cancel(question);
		question->answered(question->context, &lookup->answer);
	}
	resolver_tidy(lookup->resolver);
}

static struct lookup *lookup_find(struct resolver *resolver, const char *name)
{
	struct lookup *lookup = LIST_FIRST(&resolver->lookups);
	while (lookup && strcmp(lookup->name, name) != 0)
		lookup = LIST_NEXT(lookup, link);
	return lookup && (lookup->expires_ms == 0 || lookup->expires_ms > clock_ms()) ? lookup : NULL;
}

void resolver_ask(struct resolver *resolver, const char *name, bool listed, struct question *question)
{
	struct lookup *lookup = lookup_find(resolver, name);
	if (lookup && lookup->expires_ms > 0) {
		question->answered(question->context, &lookup->answer);
		return;
	}
	if (!lookup) {
		lookup = mem_alloc(sizeof(*lookup));
		*lookup = (struct lookup){ .resolver = resolver, .channel = -1 };
		snprintf(lookup->name, sizeof(lookup->name), "%s", name);
		LIST_INSERT_HEAD(&resolver->lookups, lookup, link);
	}
	question->lookup = lookup;
	LIST_INSERT_HEAD(&lookup->questions, question, link);
	if (is_queued(lookup) && (listed || resolver->running < THREADS_MAX))
		lookup_start(lookup);
}

void resolver_cancel(struct question *question)
{
	struct lookup *const lookup = question->lookup;
	if (!lookup)
		return;
	LIST_REMOVE(question, link);
	question->lookup = NULL;
	if (is_queued(lookup) && LIST_EMPTY(&lookup->questions))
		lookup_free(lookup);
}

void resolver_prefer(struct resolver *resolver, const char *name, const union address *address)
{
	struct lookup *const lookup = lookup_find(resolver, name);
	for (size_t i = 1; lookup && i < lookup->answer.count; i++) {
		union address *const addresses = lookup->answer.addresses;
		if (address_equal(&addresses[i], address)) {
			addresses[i] = addresses[0];
			addresses[0] = *address;
		}
	}
}

void resolver_free(struct resolver *resolver)
{
	for (struct lookup *lookup = LIST_FIRST(&resolver->lookups), *next; lookup; lookup = next) {
		next = LIST_NEXT(lookup, link);
		lookup_free(lookup);
	}
}
