#include "env/ambit.h"
#include "env/detect.h"
#include "env/set.h"

#include <stdlib.h>

struct slot {
	struct span name;
	struct span inherited; /* `ptr` is NULL if the source has none */
	struct span value;     /* what the rule would pass */
	enum ambit_rule rule;
	bool declared;      /* named in `secrets` */
	const char *secret; /* why it is withheld as one */
};

struct filter {
	struct set names;
	struct slot *slots; /* first one for each of `names`, in its order; then the entries that cannot pass */
	size_t count;
	size_t room;
	size_t strays;
	struct needles withheld;
};

struct result {
	struct ambit_result public;
	char *values;
	size_t values_size;
};

static size_t length_of(const char *const *list)
{
	size_t count = 0;
	while (list && list[count])
		count++;
	return count;
}

/* Without a "=", `value.ptr` is NULL. */
static struct slot split(const char *entry)
{
	const char *const equals = strchr(entry, '=');
	if (!equals)
		return (struct slot){ .name = span_of(entry) };
	return (struct slot){ .name = span_make(entry, (size_t)(equals - entry)), .value = span_of(equals + 1) };
}

/* Whether it can be printed: "TOKEN==" has the token for its name. No token starts like "WORD_". */
static bool is_safe_name(struct span name)
{
	size_t capitals = 0;
	while (name.ptr[capitals] >= 'A' && name.ptr[capitals] <= 'Z')
		capitals++;
	return name.len > 0 && ((capitals > 0 && name.ptr[capitals] == '_') || !detect_value(name, NULL));
}

/* An entry of an environment. If it has no name that is safe to report, all of it counts as a value. */
static struct slot split_entry(const char *entry)
{
	struct slot slot = split(entry);
	if (!slot.value.ptr || !is_safe_name(slot.name))
		slot = (struct slot){ .name = SPAN(""), .value = span_of(entry), .rule = AMBIT_MALFORMED };
	slot.inherited = slot.value;
	return slot;
}

static struct slot *find(const struct filter *filter, struct span name)
{
	const size_t number = set_find(&filter->names, name);
	return number ? &filter->slots[number - 1] : NULL;
}

/* False if the name has a slot already. There is always room. */
static bool add(struct filter *filter, struct slot slot)
{
	if (set_add(&filter->names, slot.name) <= filter->count)
		return false;
	filter->slots[filter->count++] = slot;
	return true;
}

static void inherit(struct filter *filter, const char *const *source)
{
	for (; source && *source; source++) {
		struct slot slot = split_entry(*source);
		if (slot.rule != AMBIT_MALFORMED && add(filter, slot))
			continue;
		/* As with getenv, the first of a name counts. */
		slot.rule = slot.rule == AMBIT_MALFORMED ? AMBIT_MALFORMED : AMBIT_REPEATED;
		filter->slots[filter->room - ++filter->strays] = slot;
	}
}

static void apply_reviewed(struct filter *filter, bool sandboxed)
{
	static const struct {
		struct span name;
		bool outside;
	} reviewed[] = {
#define ALWAYS(name) { SPAN_INIT(name), false },
#define OUTSIDE(name) { SPAN_INIT(name), true },
#include "data/env/reviewed.def"
	};
	for (size_t i = 0; i < sizeof(reviewed) / sizeof(reviewed[0]); i++) {
		struct slot *const slot = sandboxed && reviewed[i].outside ? NULL : find(filter, reviewed[i].name);
		if (slot)
			slot->rule = AMBIT_LISTED;
	}
}

static bool apply(struct filter *filter, const char *const *list, enum ambit_rule rule)
{
	for (; list && *list; list++) {
		struct slot given = split(*list);
		if (!is_safe_name(given.name) || (rule == AMBIT_TRUSTED && !given.value.ptr))
			return false;
		struct slot *const slot = find(filter, given.name);
		given.rule = rule;
		if (!slot && given.value.ptr) {
			add(filter, given);
		} else if (slot && (given.value.ptr || slot->inherited.ptr)) {
			slot->value = given.value.ptr ? given.value : slot->inherited;
			slot->rule = rule;
		}
	}
	return true;
}

static const char *secret_by_name(const struct slot *slot, struct span value)
{
	if ((!slot->declared && !detect_name(slot->name)) || detect_harmless(span_trim(value)))
		return NULL;
	return slot->declared ? "a declared secret" : "a secret, by its name";
}

/*
 * Programs take a proxy with no scheme, and with any text in its password. Only the name tells that from a value such
 * as "sr:sr@latin". Some proxies take a key as the user, with an empty password.
 */
static bool find_proxy_login(struct span name, struct span value, struct detection *out)
{
	const struct span ending = SPAN("_proxy");
	if (name.len < ending.len || !span_equal_fold(span_skip(name, name.len - ending.len), ending))
		return false;
	while (value.len > 0 && value.ptr[value.len - 1] != '@')
		value.len--;
	struct span user = span_cut(&value, ':');
	if (span_eat(&value, SPAN("//")))
		user = span_cut(&value, ':');
	*out = (struct detection){ value.len > 1 ? span_head(value, value.len - 1) : user, "a password in a URL",
				   NULL };
	return value.len > 0 && out->found.len > 0;
}

/* Judges the value that the source has, and notes each secret in it. False if memory ran out. */
static bool learn(struct filter *filter, struct slot *slot)
{
	struct detection detection;
	if (!slot->inherited.ptr || (slot->rule == AMBIT_REVEALED && slot->value.ptr == slot->inherited.ptr))
		return true;
	if (find_proxy_login(slot->name, slot->inherited, &detection)) {
		slot->secret = detection.what;
		if (!needles_add(&filter->withheld, detection.found))
			return false;
	}
	for (struct span rest = slot->inherited; detect_value(rest, &detection);) {
		slot->secret = slot->secret ? slot->secret : detection.what;
		if (!needles_add(&filter->withheld, detection.found))
			return false;
		rest = span_skip(rest, (size_t)(detection.found.ptr - rest.ptr) + detection.found.len);
	}
	if (slot->secret)
		return true;
	slot->secret = secret_by_name(slot, slot->inherited);
	return !slot->secret || needles_add(&filter->withheld, span_trim(slot->inherited));
}

static bool learn_all(struct filter *filter, const struct ambit_request *request)
{
	for (const char *const *name = request->secrets; name && *name; name++) {
		struct slot *const slot = find(filter, span_of(*name));
		if (slot)
			slot->declared = true;
	}
	for (const char *const *value = request->values; value && *value; value++)
		if (**value && !needles_add(&filter->withheld, span_of(*value)))
			return false;
	for (size_t i = 0; i < filter->count; i++)
		if (!learn(filter, &filter->slots[i]))
			return false;
	return true;
}

/* What kind of secret the slot's value is, or NULL. */
static const char *judge(const struct filter *filter, const struct slot *slot)
{
	struct detection detection;
	if (detect_value(slot->value, &detection) || find_proxy_login(slot->name, slot->value, &detection))
		return detection.what;
	const char *const named = secret_by_name(slot, slot->value);
	return named || !needles_found(&filter->withheld, slot->value) ? named : "a copy of a withheld secret";
}

static enum ambit_status prepare(struct filter *filter, const struct ambit_request *request)
{
	filter->room = 1 + length_of(request->source) + length_of(request->trusted) + length_of(request->pass) +
		       length_of(request->reveal);
	filter->slots = calloc(filter->room, sizeof(*filter->slots));
	if (!filter->slots || !set_reserve(&filter->names, filter->room))
		return AMBIT_NO_MEMORY;
	inherit(filter, request->source);
	apply_reviewed(filter, request->sandboxed);
	if (!apply(filter, request->trusted, AMBIT_TRUSTED) || !apply(filter, request->pass, AMBIT_ASKED) ||
	    !apply(filter, request->reveal, AMBIT_REVEALED))
		return AMBIT_INVALID;
	memmove(filter->slots + filter->count, filter->slots + filter->room - filter->strays,
		filter->strays * sizeof(*filter->slots));
	filter->count += filter->strays;
	return learn_all(filter, request) ? AMBIT_OK : AMBIT_NO_MEMORY;
}

static void release(struct filter *filter)
{
	set_free(&filter->names);
	set_free(&filter->withheld.set);
	free(filter->slots);
}

static bool passes(const struct slot *slot)
{
	return slot->rule >= AMBIT_LISTED && !slot->secret;
}

static char *put(char *end, struct span text, char after)
{
	if (text.ptr)
		memcpy(end, text.ptr, text.len);
	end[text.len] = after;
	return end + text.len + 1;
}

static struct ambit_variable describe(const struct slot *slot, const char *name)
{
	static const char *const reasons[] = {
		[AMBIT_UNLISTED] = "not on the reviewed list",
		[AMBIT_MALFORMED] = "not of the form NAME=VALUE",
		[AMBIT_REPEATED] = "repeats an earlier name",
		[AMBIT_LISTED] = "on the reviewed list",
		[AMBIT_TRUSTED] = "set by the launcher",
		[AMBIT_ASKED] = "asked for",
		[AMBIT_REVEALED] = "revealed",
	};
	return (struct ambit_variable){ name, slot->secret ? slot->secret : reasons[slot->rule], slot->rule,
					passes(slot), slot->secret != NULL };
}

/* One allocation holds the result, its three arrays, the names and the values. */
static enum ambit_status report(const struct slot *slots, size_t count, bool building, struct ambit_result **out)
{
	size_t names_size = 0;
	size_t values_size = 0;
	bool refused = false;
	for (const struct slot *slot = slots; slot < slots + count; slot++) {
		names_size += slot->name.len + 1;
		values_size += building && passes(slot) ? slot->name.len + slot->value.len + 2 : 0;
		refused = refused || (slot->secret && slot->rule == AMBIT_ASKED);
	}
	struct result *const result = malloc(sizeof(*result) + count * sizeof(struct ambit_variable) +
					     (2 * count + 1) * sizeof(void *) + names_size + values_size);
	if (!result)
		return AMBIT_NO_MEMORY;
	struct ambit_variable *const variables = (struct ambit_variable *)(result + 1);
	const struct ambit_variable **const findings = (const struct ambit_variable **)(variables + count);
	char **envp = (char **)(findings + count);
	char *names = (char *)(envp + count + 1);
	char *values = names + names_size;
	*result = (struct result){ { NULL, variables, count, findings, 0 }, values, values_size };
	for (size_t i = 0; i < count; i++) {
		variables[i] = describe(&slots[i], names);
		names = put(names, slots[i].name, '\0');
		if (variables[i].secret)
			findings[result->public.finding_count++] = &variables[i];
		if (variables[i].passed && building) {
			*envp++ = values;
			values = put(put(values, slots[i].name, '='), slots[i].value, '\0');
		}
	}
	*envp = NULL;
	result->public.envp = building && !refused ? (char **)(findings + count) : NULL;
	*out = &result->public;
	return refused ? AMBIT_SECRET : AMBIT_OK;
}

enum ambit_status ambit_build(const struct ambit_request *request, struct ambit_result **result)
{
	struct filter filter = { 0 };
	enum ambit_status status = prepare(&filter, request);
	*result = NULL;
	if (status == AMBIT_OK) {
		for (struct slot *slot = filter.slots; slot < filter.slots + filter.count; slot++)
			if (slot->rule >= AMBIT_LISTED)
				slot->secret = slot->rule == AMBIT_LISTED || slot->rule == AMBIT_ASKED
						       ? judge(&filter, slot)
						       : NULL;
		status = report(filter.slots, filter.count, true, result);
	}
	release(&filter);
	return status;
}

static struct slot check_entry(const struct filter *filter, const char *entry)
{
	struct slot slot = split_entry(entry);
	const struct slot *const known = find(filter, slot.name);
	if (known && (known->rule == AMBIT_TRUSTED || known->rule == AMBIT_REVEALED) &&
	    span_equal(known->value, slot.value)) {
		slot.rule = known->rule;
		return slot;
	}
	slot.rule = AMBIT_ASKED;
	slot.declared = known && known->declared;
	slot.secret = judge(filter, &slot);
	return slot;
}

enum ambit_status ambit_check(const struct ambit_request *request, const char *const *envp,
			      struct ambit_result **result)
{
	struct filter filter = { 0 };
	const size_t count = length_of(envp);
	struct slot *const checked = calloc(count + 1, sizeof(*checked));
	enum ambit_status status = checked ? prepare(&filter, request) : AMBIT_NO_MEMORY;
	*result = NULL;
	if (status == AMBIT_OK) {
		for (size_t i = 0; i < count; i++)
			checked[i] = check_entry(&filter, envp[i]);
		status = report(checked, count, false, result);
	}
	free(checked);
	release(&filter);
	return status;
}

void ambit_free(struct ambit_result *result)
{
	/* Called through a volatile pointer, memset cannot be optimised away. */
	static void *(*const volatile wipe)(void *, int, size_t) = memset;
	struct result *const whole = (struct result *)result;
	if (whole)
		wipe(whole->values, 0, whole->values_size);
	free(whole);
}
