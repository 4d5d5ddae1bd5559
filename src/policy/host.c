/* Host names and the sets of rules over them. */
#include "base/data.h"
#include "policy/address.h"
#include "policy/document.h"
#include "policy/words.h"

#include <stdio.h>

enum {
	NAME_MAX_LEN = 253,
	LABEL_MAX_LEN = 63,
	ANY_PORT = 0, /* in the index: the latest rule for a name, from which same_name leads to the others */
};

bool port_parse(struct span text, uint16_t *port)
{
	uint64_t number = 0;
	if (!span_to_number(text, UINT16_MAX, &number) || number == 0)
		return false;
	*port = (uint16_t)number;
	return true;
}

static bool is_dns_name(struct span name)
{
	struct span label = SPAN("");
	if (span_ends(name, SPAN(".")))
		return false;
	while (name.len > 0) {
		label = span_cut(&name, '.');
		if (!word_made_of(label, "-_") || label.len > LABEL_MAX_LEN)
			return false;
	}
	/* Resolvers read 127.1, 2130706433 and 0x7f000001 as addresses. */
	return label.len > 0 && strspn(label.ptr, "0123456789") < label.len && !span_starts(label, SPAN("0x"));
}

bool host_normalize(struct span text, char name[HOST_NAME_SIZE])
{
	struct sockaddr_storage address;
	if (span_ends(text, SPAN(".")))
		text.len--;
	if (text.len > NAME_MAX_LEN || !word_made_of(text, "-_.:"))
		return false;
	for (size_t i = 0; i < text.len; i++)
		name[i] = char_lower(text.ptr[i]);
	name[text.len] = '\0';
	if (!address_parse(name, &address))
		return is_dns_name(span_make(name, text.len));
	address_format((const struct sockaddr *)&address, name);
	return true;
}

bool host_port_parse(struct span text, char name[HOST_NAME_SIZE], uint16_t *port)
{
	struct span rest = text;
	const bool bracketed = span_eat(&rest, SPAN("["));
	const struct span host = span_cut(&rest, bracketed ? ']' : ':');
	if (!host_normalize(host, name))
		return false;
	if (!bracketed)
		return host.len == text.len || port_parse(rest, port);
	return host.len + 1 < text.len && memchr(host.ptr, ':', host.len) &&
	       (rest.len == 0 || (span_eat(&rest, SPAN(":")) && port_parse(rest, port)));
}

static const char *format_host(const char *prefix, const char *name, uint16_t port, char text[HOST_TEXT_SIZE])
{
	const bool six = strchr(name, ':') != NULL;
	const int len = snprintf(text, HOST_TEXT_SIZE, "%s%.255s%s", six ? "[" : prefix, name, six ? "]" : "");
	if (port != HTTPS_PORT || (!prefix[0] && strcmp(name, "localhost") == 0))
		snprintf(text + len, HOST_TEXT_SIZE - (size_t)len, ":%u", port);
	return text;
}

const char *host_port_format(const char *name, uint16_t port, char text[HOST_TEXT_SIZE])
{
	return format_host("", name, port, text);
}

const char *host_rule_format(const struct host_rule *rule, char text[HOST_TEXT_SIZE])
{
	const char *const prefix = rule->kind == HOST_SUFFIX ? "*." : rule->kind == HOST_ANY ? "*" : "";
	return format_host(prefix, rule->name, rule->port, text);
}

const char *host_rule_sample(const struct host_rule *rule, char text[HOST_TEXT_SIZE])
{
	return rule->kind == HOST_SUFFIX || rule->kind == HOST_ANY ? format_host("*.", rule->name, HTTPS_PORT, text)
								   : rule->name;
}

enum host_kind host_kind_of(const char *name)
{
	struct sockaddr_storage address;
	if (strcmp(name, "localhost") == 0 || strcmp(name, "127.0.0.1") == 0 || strcmp(name, "::1") == 0)
		return HOST_LOOPBACK;
	return address_parse(name, &address) ? HOST_ADDRESS : HOST_EXACT;
}

static struct span index_key(enum host_kind kind, const char *name, uint16_t port, char key[HOST_TEXT_SIZE])
{
	const size_t len = kind == HOST_LOOPBACK ? 0 : strnlen(name, HOST_NAME_SIZE);
	key[0] = (char)kind;
	memcpy(key + 1, &port, sizeof(port));
	memcpy(key + 1 + sizeof(port), name, len);
	return span_make(key, 1 + sizeof(port) + len);
}

static struct host_rule *look_up(const struct host_rules *rules, enum host_kind kind, const char *name, uint16_t port)
{
	char key[HOST_TEXT_SIZE];
	return table_get(&rules->index, index_key(kind, name, port, key));
}

/* The most specific rule that covers `name`. With ANY_PORT, rules for a port that `unless` covers are passed over. */
static const struct host_rule *search(const struct host_rules *rules, const char *name, uint16_t port,
				      const struct host_rules *unless)
{
	enum host_kind kind = host_kind_of(name);
	for (const char *suffix = name;;) {
		for (const struct host_rule *rule = look_up(rules, kind, suffix, port); rule; rule = rule->same_name)
			if (!unless || !search(unless, name, rule->port, NULL))
				return rule;
		if (kind == HOST_ANY)
			return NULL;
		const char *const dot = kind == HOST_EXACT || kind == HOST_SUFFIX ? strchr(suffix, '.') : NULL;
		kind = dot ? HOST_SUFFIX : HOST_ANY;
		suffix = dot ? dot + 1 : "";
	}
}

const struct host_rule *host_rules_find(const struct host_rules *rules, const char *name, uint16_t port)
{
	return port == ANY_PORT ? NULL : search(rules, name, port, NULL);
}

const struct host_rule *policy_find_port(const struct policy *policy, const char *name)
{
	return search(&policy->allow, name, ANY_PORT, &policy->deny);
}

static void index_rule(struct arena *arena, struct host_rules *rules, struct host_rule *rule, uint16_t port)
{
	char key[HOST_TEXT_SIZE];
	const struct span made = index_key(rule->kind, rule->name, port, key);
	table_put(arena, &rules->index, span_make(arena_copy(arena, made), made.len), rule);
}

static bool parse_rule(struct span entry, char name[HOST_NAME_SIZE], struct host_rule *rule)
{
	name[0] = '\0';
	rule->kind = HOST_ANY;
	if (span_is(entry, "*"))
		return true;
	if (span_eat(&entry, SPAN("*:")))
		return port_parse(entry, &rule->port);
	const bool suffix = span_eat(&entry, SPAN("*."));
	if (!host_port_parse(entry, name, &rule->port) && !host_normalize(entry, name))
		return false;
	rule->kind = suffix ? HOST_SUFFIX : host_kind_of(name);
	return !suffix || host_kind_of(name) == HOST_EXACT;
}

static const char *rule_hint(struct span entry)
{
	if (memmem(entry.ptr, entry.len, "://", 3))
		return "write the host alone, with no scheme or path";
	if (memchr(entry.ptr, ' ', entry.len))
		return "put commas between hosts";
	for (size_t i = 0; i < entry.len; i++)
		if ((uint8_t)entry.ptr[i] > 0x7f)
			return "use ASCII alone, and the xn-- form of an international name";
	return "write HOST[:PORT], *.suffix, *, [IPv6]:PORT or @bundle";
}

static bool add_rule(struct policy *policy, struct host_rules *rules, struct span entry, struct host_rule rule,
		     struct error *err)
{
	char name[HOST_NAME_SIZE];
	if (!parse_rule(entry, name, &rule))
		return fail(err, rule_hint(entry), "%s is not a host", word_quote(policy->arena, entry));
	rule.port_implied = rule.port == 0;
	rule.port = rule.port_implied ? HTTPS_PORT : rule.port;
	struct host_rule *const known = look_up(rules, rule.kind, name, rule.port);
	if (known) {
		known->port_implied = known->port_implied && rule.port_implied;
		return true;
	}
	if (rules->count >= POLICY_LIST_MAX)
		return fail(err, "use *.suffix rules", "the list is over the limit of %d hosts", POLICY_LIST_MAX);
	rule.name = rule.kind == HOST_LOOPBACK ? "localhost" : arena_copy(policy->arena, span_of(name));
	rule.same_name = look_up(rules, rule.kind, name, ANY_PORT);
	/* When the list grows its old items stay in the arena, so the index may go on pointing at them. */
	struct host_rule *const added = LIST_PUSH(policy->arena, rules);
	*added = rule;
	index_rule(policy->arena, rules, added, rule.port);
	index_rule(policy->arena, rules, added, ANY_PORT);
	return true;
}

static struct bundle *find_bundle(const struct host_rules *rules, const char *bundle)
{
	for (size_t i = 0; i < rules->bundles.count; i++)
		if (strcmp(rules->bundles.items[i].name, bundle) == 0)
			return &rules->bundles.items[i];
	return NULL;
}

static bool add_to_bundle(struct policy *policy, struct host_rules *rules, const char *bundle, struct span host,
			  struct error *err)
{
	struct bundle *const named = find_bundle(rules, bundle);
	if (!named)
		return true;
	named->filled = true;
	return add_rule(policy, rules, host, (struct host_rule){ .origin = named->origin, .bundle = named->name }, err);
}

static bool merge_bundle(struct policy *policy, struct host_rules *rules, struct bundle bundle, struct span content,
			 struct error *err)
{
	struct node root;
	if (find_bundle(rules, bundle.name))
		return true;
	*LIST_PUSH(policy->arena, &rules->bundles) = bundle;
	if (!document_parse(policy->arena, bundle.name, content, &root, err))
		return false;
	const struct node *const hosts = node_get(&root, "allow");
	for (size_t i = 0; hosts && i < hosts->count; i++)
		if (!add_to_bundle(policy, rules, bundle.name, hosts->items[i].text, err))
			return false;
	return true;
}

bool host_rules_add(struct policy *policy, struct host_rules *rules, struct span entry, struct origin origin,
		    struct error *err)
{
	struct span wanted = entry;
	const char *known = "the bundles are";
	if (!span_eat(&wanted, SPAN("@")))
		return add_rule(policy, rules, entry, (struct host_rule){ .origin = origin }, err);
	for (const struct data_file *file = data_files; file->name; file++) {
		struct span rest = span_of(file->name);
		if (!span_eat(&rest, SPAN("bundles/")))
			continue;
		const struct span name = span_cut(&rest, '.');
		if (span_equal_fold(name, wanted))
			return merge_bundle(policy, rules,
					    (struct bundle){ arena_copy(policy->arena, name), origin, false },
					    file->content, err);
		known = arena_printf(policy->arena, "%s @%.*s", known, SPAN_ARG(name));
	}
	return fail(err, known, "%s is not a bundle", word_quote(policy->arena, entry));
}

bool policy_allow(struct policy *policy, const char *entry, struct origin origin, struct error *err)
{
	return host_rules_add(policy, &policy->allow, span_trim(span_of(entry)), origin, err);
}

bool policy_names_bundle(const struct policy *policy, const char *bundle)
{
	return find_bundle(&policy->allow, bundle) || find_bundle(&policy->deny, bundle);
}

bool policy_fill_bundle(struct policy *policy, const char *bundle, const char *host, struct error *err)
{
	return add_to_bundle(policy, &policy->allow, bundle, span_of(host), err) &&
	       add_to_bundle(policy, &policy->deny, bundle, span_of(host), err);
}
