#include "broker/site.h"

#include "broker/protocol.h"

#include <openssl/x509.h>

struct site *sites_find(const struct sites *sites, const char *host, uint16_t port)
{
	for (size_t i = 0; i < sites->all.count; i++)
		if (sites->all.items[i]->port == port && strcmp(sites->all.items[i]->host, host) == 0)
			return sites->all.items[i];
	return NULL;
}

static struct site *find_or_add(struct sites *sites, const char *host, uint16_t port)
{
	struct site *site = sites_find(sites, host, port);
	if (site)
		return site;
	site = arena_alloc(&sites->arena, sizeof(*site));
	char text[HOST_TEXT_SIZE];
	*site = (struct site){ .host = host, .port = port };
	site->authority = arena_copy(&sites->arena, span_of(host_port_format(host, port, text)));
	*LIST_PUSH(&sites->arena, &sites->all) = site; // NOLINT(bugprone-sizeof-expression): a list of pointers
	return site;
}

static bool make_mask(struct site *site)
{
	AUTO_ARENA struct arena scratch = { 0 };
	LIST(struct span) values = { 0 };
	for (size_t i = 0; i < site->credentials.count; i++) {
		struct secret *const *const kept = site->credentials.items[i].values;
		for (size_t age = 0; age < SITE_VALUES_KEPT && kept[age]; age++)
			*LIST_PUSH(&scratch, &values) = secret_expose(kept[age]);
	}
	struct mask *const mask = mask_new(values.items, values.count);
	if (!mask)
		return false;
	mask_free(site->mask);
	site->mask = mask;
	return true;
}

bool site_prepare(struct site *site)
{
	return site->mask || make_mask(site);
}

/* A server strips the space around a header's value, so what it echoes has none. */
static bool set_value(struct site *site, struct site_credential *credential, struct span text, struct error *err)
{
	struct secret **const kept = credential->values;
	struct secret *value = NULL;
	if (kept[0] && span_equal(secret_expose(kept[0]), span_trim(text)))
		return true;
	if (!secret_new(span_trim(text), &value, err))
		return false;
	secret_free(kept[SITE_VALUES_KEPT - 1]);
	for (size_t age = SITE_VALUES_KEPT - 1; age > 0; age--)
		kept[age] = kept[age - 1];
	kept[0] = value;
	credential->generation++;
	return !site->mask || make_mask(site) ||
	       fail(err, "raise the limit on locked memory (ulimit -l)", "cannot lock a secret in memory");
}

static const char *take_text(struct sites *sites, struct wire *message)
{
	return arena_copy(&sites->arena, span_of(wire_get_text(message)));
}

static const char *take_optional(struct sites *sites, struct wire *message)
{
	const char *const text = take_text(sites, message);
	return text[0] ? text : NULL;
}

static bool take_credential(struct sites *sites, struct wire *message, struct error *err)
{
	struct site_credential taken = { .grant.name = take_text(sites, message), .id = ++sites->credential_count };
	taken.grant.host = take_text(sites, message);
	taken.grant.port = (uint16_t)wire_get_number(message, UINT16_MAX);
	taken.grant.path = take_optional(sites, message);
	taken.grant.header = take_optional(sites, message);
	taken.github = wire_get_number(message, 1);
	taken.rotates = wire_get_number(message, 1);
	const struct span value = wire_get(message);
	while (!message->broken && message->rest.len > 0)
		strings_add(&sites->arena, &taken.grant.methods, take_text(sites, message));
	if (message->broken)
		return false;
	struct site *const site = find_or_add(sites, taken.grant.host, taken.grant.port);
	struct site_credential *const credential = LIST_PUSH(&sites->arena, &site->credentials);
	*credential = taken;
	site->github |= taken.github;
	return set_value(site, credential, value, err);
}

static bool take_value(struct sites *sites, struct wire *message, struct error *err)
{
	const char *const name = wire_get_text(message);
	const struct span value = wire_get(message);
	bool good = wire_done(message);
	for (size_t i = 0; i < sites->all.count; i++) {
		struct site *const site = sites->all.items[i];
		for (size_t j = 0; good && j < site->credentials.count; j++) {
			struct site_credential *const credential = &site->credentials.items[j];
			if (credential->rotates && strcmp(credential->grant.name, name) == 0)
				good = set_value(site, credential, value, err);
		}
	}
	return good;
}

bool sites_take(struct sites *sites, struct wire *message, struct error *err)
{
	struct policy *const policy = &sites->policy;
	policy->arena = &sites->arena;
	if (message->type == BROKER_VALUE)
		return take_value(sites, message, err);
	if (message->type == BROKER_CREDENTIAL)
		return take_credential(sites, message, err);
	if (message->type == BROKER_TIER) {
		policy->creds = (enum creds_tier)wire_get_number(message, CREDS_GIT_WRITE);
		policy->merge = wire_get_number(message, 1);
	} else if (message->type == BROKER_REPO || message->type == BROKER_BRANCH) {
		struct entries *const entries = message->type == BROKER_REPO ? &policy->repos : &policy->branches;
		const char *const text = take_text(sites, message);
		LIST_PUSH(&sites->arena, entries)->text = text;
	} else {
		return false;
	}
	return wire_done(message);
}

void sites_free(struct sites *sites)
{
	for (size_t i = 0; i < sites->all.count; i++) {
		struct site *const site = sites->all.items[i];
		for (size_t j = 0; j < site->credentials.count; j++)
			for (size_t age = 0; age < SITE_VALUES_KEPT; age++)
				secret_free(site->credentials.items[j].values[age]);
		mask_free(site->mask);
		X509_free(site->certificate);
	}
	arena_free(&sites->arena);
	*sites = (struct sites){ 0 };
}
