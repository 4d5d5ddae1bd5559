/*
 * Recursive descent, in two passes. The first checks the grammar and notes where fragments and mutations are. The
 * second walks each mutation again, now able to follow a fragment that is defined after it.
 */
#include "broker/github_graphql.h"

#include "broker/github_lexer.h"

struct cursor {
	struct token token;
	struct span rest;
};

struct parser {
	const struct policy *policy;
	json_t *variables;
	struct targets *targets;
	struct github_decision *decision;
	struct arena *arena;
	struct cursor at;
	size_t depth;
	size_t steps;
	size_t ids;             /* node IDs met, repeats included */
	struct table fragments; /* name to the cursor at its selections */
	struct table defaults;  /* this operation's variable names to the cursors at their defaults */
	LIST(struct cursor) mutations;
};

/* How a value is read. */
struct role {
	bool constant;         /* no variable may stand here */
	bool input;            /* of a mutation, so its keys count */
	enum github_word word; /* what the nearest key makes of it */
};

static bool malformed(struct parser *parser)
{
	const struct span near = span_make(parser->at.token.text.ptr, parser->at.token.text.len + parser->at.rest.len);
	/* Only the kind of place is named: the document may hold anything, and this goes to the log. */
	return github_refuse(parser->decision, "check its syntax, and pass text in variables",
			     "the GraphQL document is malformed or ambiguous %zu bytes before its end", near.len);
}

/* Counts one step of work. Every loop and every recursion comes through here. */
static bool step(struct parser *parser)
{
	if (parser->depth > GRAPHQL_DEPTH_MAX)
		return github_refuse(parser->decision, "split it up", "the GraphQL request nests more than %d deep",
				     GRAPHQL_DEPTH_MAX);
	return ++parser->steps <= GRAPHQL_STEPS_MAX ||
	       github_refuse(parser->decision, "split it up", "the GraphQL request expands to over %d tokens",
			     GRAPHQL_STEPS_MAX);
}

static void advance(struct parser *parser)
{
	const size_t before = parser->at.rest.len;
	parser->at.token = graphql_next(&parser->at.rest);
	/* A long string or comment in a fragment costs its length at each use. */
	parser->steps += (before - parser->at.rest.len) / 16;
}

/* A string's text has its quotes, so it is never mistaken for a word or a mark. */
static bool is(const struct parser *parser, const char *text)
{
	return span_is(parser->at.token.text, text);
}

static bool accept_token(struct parser *parser, const char *text)
{
	if (!is(parser, text))
		return false;
	advance(parser);
	return true;
}

static bool expect(struct parser *parser, const char *text)
{
	return accept_token(parser, text) || malformed(parser);
}

static bool read_name(struct parser *parser, struct span *name)
{
	if (parser->at.token.kind != TOKEN_NAME)
		return malformed(parser);
	*name = parser->at.token.text;
	advance(parser);
	return step(parser);
}

static struct role role_of_key(struct role outer, struct span key)
{
	if (outer.input && outer.word != GITHUB_WORD_REFUSED_INPUT)
		outer.word = github_word(key);
	return outer;
}

/* A value that is neither null, a list nor an object. `text` is empty unless it is a string. */
static bool note_scalar(struct parser *parser, struct role role, struct span text)
{
	if (role.word == GITHUB_WORD_REFUSED_INPUT)
		return github_refuse(parser->decision, "name issues by ID, and assign agents outside the sandbox",
				     "the mutation has an input that no credential tier allows");
	if (role.word != GITHUB_WORD_IN_REPOSITORY && role.word != GITHUB_WORD_IN_PROJECT)
		return true;
	parser->ids++;
	return github_writes_anywhere(parser->policy) ||
	       targets_add(parser->targets, role.word == GITHUB_WORD_IN_PROJECT ? NODE_IN_PROJECT : NODE_IN_REPOSITORY,
			   text, parser->decision);
}

// NOLINTBEGIN(misc-no-recursion): step() bounds the depth

static bool walk_json(struct parser *parser, struct role role, json_t *value)
{
	bool good = step(parser);
	if (!good || !value || json_is_null(value))
		return good;
	if (!json_is_array(value) && !json_is_object(value))
		return note_scalar(parser, role,
				   span_of(json_is_string(value) && json_string_length(value) <= NODE_ID_MAX
						   ? json_string_value(value)
						   : NULL));
	parser->depth++;
	for (size_t i = 0; good && i < json_array_size(value); i++)
		good = walk_json(parser, role, json_array_get(value, i));
	for (void *item = json_object_iter(value); good && item; item = json_object_iter_next(value, item)) {
		const struct span key = span_of(json_object_iter_key(item));
		parser->steps += key.len / 16;
		good = walk_json(parser, role_of_key(role, key), json_object_iter_value(item));
	}
	parser->depth--;
	return good;
}

static bool read_value(struct parser *parser, struct role role);

/* Servers differ on when a default gives way to a supplied null, so both the value and the default count. */
static bool read_variable(struct parser *parser, struct role role)
{
	struct span name = { 0 };
	if (!read_name(parser, &name))
		return false;
	if (!role.input)
		return true;
	if (!walk_json(parser, role, json_object_get(parser->variables, arena_copy(parser->arena, name))))
		return false;
	const struct cursor *const fallback = table_get(&parser->defaults, name);
	if (!fallback || fallback->token.kind == TOKEN_END)
		return true;
	const struct cursor resume = parser->at;
	parser->at = *fallback;
	role.constant = true;
	const bool good = read_value(parser, role);
	parser->at = resume;
	return good;
}

/* Arguments, or the fields of an input object. */
static bool read_pairs(struct parser *parser, struct role role, const char *end)
{
	while (!accept_token(parser, end)) {
		struct span key = { 0 };
		if (!read_name(parser, &key) || !expect(parser, ":") || !read_value(parser, role_of_key(role, key)))
			return false;
	}
	return true;
}

static bool read_value(struct parser *parser, struct role role)
{
	const struct token token = parser->at.token;
	parser->depth++;
	bool good = step(parser);
	if (!role.constant && accept_token(parser, "$")) {
		good = good && read_variable(parser, role);
	} else if (accept_token(parser, "{")) {
		good = good && read_pairs(parser, role, "}");
	} else if (accept_token(parser, "[")) {
		while (good && !accept_token(parser, "]"))
			good = read_value(parser, role);
	} else if (token.kind == TOKEN_STRING) {
		advance(parser);
		good = good && note_scalar(parser, role, span_make(token.text.ptr + 1, token.text.len - 2));
	} else if (token.kind == TOKEN_NAME || token.kind == TOKEN_NUMBER) {
		advance(parser);
		good = good && (span_is(token.text, "null") || note_scalar(parser, role, SPAN("")));
	} else {
		good = malformed(parser);
	}
	parser->depth--;
	return good;
}

static bool read_arguments(struct parser *parser, bool input)
{
	return !accept_token(parser, "(") || read_pairs(parser, (struct role){ .input = input }, ")");
}

/* Read and ignored: a field that @skip might leave out is judged all the same. */
static bool read_directives(struct parser *parser)
{
	struct span name = { 0 };
	while (accept_token(parser, "@"))
		if (!read_name(parser, &name) || !read_arguments(parser, false))
			return false;
	return true;
}

static bool read_selections(struct parser *parser, bool mutating);

static bool read_field(struct parser *parser, bool mutating)
{
	struct span name = { 0 };
	if (!read_name(parser, &name) || (accept_token(parser, ":") && !read_name(parser, &name)))
		return false;
	if (github_word(name) == GITHUB_WORD_WITHHELD)
		return github_refuse(parser->decision, "leave that field out", "the field %.*s returns a credential",
				     SPAN_ARG(name));
	mutating = mutating && !span_is(name, "__typename");
	const size_t ids = parser->ids;
	if ((mutating && !github_may_mutate(parser->policy, name, parser->decision)) ||
	    !read_arguments(parser, mutating))
		return false;
	if (mutating && parser->ids == ids && !github_writes_anywhere(parser->policy))
		return github_refuse(parser->decision, "give its target's node ID, or allow it with --repo '*'",
				     "the mutation %.*s names no node to hold to the role's repos", SPAN_ARG(name));
	if (mutating)
		github_note(parser->decision, "mutation", name);
	return read_directives(parser) && (!is(parser, "{") || read_selections(parser, false));
}

static bool read_spread(struct parser *parser, bool mutating)
{
	struct span name = { 0 };
	if (accept_token(parser, "on"))
		return read_name(parser, &name) && read_directives(parser) && read_selections(parser, mutating);
	if (parser->at.token.kind != TOKEN_NAME)
		return read_directives(parser) && read_selections(parser, mutating);
	if (!read_name(parser, &name) || !read_directives(parser))
		return false;
	if (!mutating)
		return true;
	const struct cursor *const fragment = table_get(&parser->fragments, name);
	if (!fragment)
		return malformed(parser);
	const struct cursor resume = parser->at;
	parser->at = *fragment;
	const bool good = read_selections(parser, true);
	parser->at = resume;
	return good;
}

/* `mutating`: these are a mutation's top-level fields. */
static bool read_selections(struct parser *parser, bool mutating)
{
	parser->depth++;
	bool good = step(parser) && expect(parser, "{");
	while (good && !accept_token(parser, "}"))
		good = accept_token(parser, "...") ? read_spread(parser, mutating) : read_field(parser, mutating);
	parser->depth--;
	return good;
}

// NOLINTEND(misc-no-recursion)

/* Notes a place under a name. A second of the same name is refused: servers differ on which one wins. */
static bool define(struct parser *parser, struct table *table, struct span name, struct cursor at)
{
	if (table_get(table, name))
		return malformed(parser);
	table_put(parser->arena, table, name, memcpy(arena_alloc(parser->arena, sizeof(at)), &at, sizeof(at)));
	parser->steps += GRAPHQL_DEFINITION_STEPS;
	return true;
}

static bool read_variable_definition(struct parser *parser)
{
	struct span name = { 0 };
	struct span type = { 0 };
	if (!expect(parser, "$") || !read_name(parser, &name) || !expect(parser, ":"))
		return false;
	while (accept_token(parser, "["))
		continue;
	if (!read_name(parser, &type))
		return false;
	while (accept_token(parser, "]") || accept_token(parser, "!"))
		continue;
	const bool has_default = accept_token(parser, "=");
	return define(parser, &parser->defaults, name,
		      has_default ? parser->at : (struct cursor){ .token.kind = TOKEN_END }) &&
	       (!has_default || read_value(parser, (struct role){ .constant = true })) && read_directives(parser);
}

/* What follows "query" or "mutation". */
static bool read_operation(struct parser *parser, bool mutating)
{
	parser->defaults = (struct table){ 0 };
	if (parser->at.token.kind == TOKEN_NAME)
		advance(parser);
	if (accept_token(parser, "("))
		while (!accept_token(parser, ")"))
			if (!read_variable_definition(parser))
				return false;
	return read_directives(parser) && read_selections(parser, mutating);
}

static bool read_definition(struct parser *parser)
{
	struct span name = { 0 };
	struct span type = { 0 };
	parser->steps += GRAPHQL_DEFINITION_STEPS;
	if (accept_token(parser, "fragment"))
		return read_name(parser, &name) && expect(parser, "on") && read_name(parser, &type) &&
		       read_directives(parser) && define(parser, &parser->fragments, name, parser->at) &&
		       read_selections(parser, false);
	if (accept_token(parser, "mutation"))
		*LIST_PUSH(parser->arena, &parser->mutations) = parser->at;
	else if (!is(parser, "{") && !expect(parser, "query"))
		return false;
	return read_operation(parser, false);
}

bool graphql_check(const struct policy *policy, struct span document, json_t *variables, struct targets *targets,
		   struct github_decision *decision)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct parser parser = { .policy = policy,
				 .variables = variables,
				 .targets = targets,
				 .decision = decision,
				 .arena = &arena,
				 .at.rest = document };
	advance(&parser);
	while (parser.at.token.kind != TOKEN_END)
		if (!read_definition(&parser))
			return false;
	for (size_t i = 0; i < parser.mutations.count; i++) {
		parser.at = parser.mutations.items[i];
		if (!read_operation(&parser, true))
			return false;
	}
	return true;
}
