/* Prints the JSON Schema of a role, from the key table. It runs on the machine that builds. */
#include <stdio.h>
#include <string.h>

#define TEXT "{\"type\": \"string\"}"
#define LIST_OF(item) "\"anyOf\": [" item ", {\"type\": \"array\", \"items\": " item "}]"
#define GRANT                                                                                                          \
	"{\"type\": [\"string\", \"object\"], \"required\": [\"name\"], \"additionalProperties\": false, "             \
	"\"properties\": {\"name\": " TEXT ", \"host\": " TEXT ", \"path\": " TEXT ", \"header\": " TEXT               \
	", \"methods\": {" LIST_OF(TEXT) "}}}"

static const struct key {
	const char *name;
	const char *form;
	const char *value;
	const char *help;
} keys[] = {
#define KEY(id, name, flag, form, value, setter, help) { name, #form, value, help },
#include "policy/keys.def"
};

static const char *shape_of(const struct key *key)
{
	if (strcmp(key->name, "secrets") == 0)
		return LIST_OF(GRANT);
	if (strcmp(key->name, "env") == 0)
		return LIST_OF("{\"type\": [\"string\", \"object\"]}");
	if (strcmp(key->form, "FORM_SWITCH") == 0)
		return "\"type\": \"boolean\"";
	if (strcmp(key->form, "FORM_TEXT") == 0)
		return "\"type\": [\"string\", \"integer\"]";
	return LIST_OF("{\"type\": [\"string\", \"integer\"]}");
}

static void print_choices(const char *words)
{
	printf("\"enum\": [\"");
	for (; *words; words++)
		if (*words == '|')
			printf("\", \"");
		else
			putchar(*words);
	printf("\"]");
}

int main(void)
{
	printf("{\n  \"$schema\": \"http://json-schema.org/draft-07/schema#\",\n  \"title\": \"ambit role\",\n"
	       "  \"type\": \"object\",\n  \"properties\": {");
	for (const struct key *key = keys; key < keys + sizeof(keys) / sizeof(keys[0]); key++) {
		printf("%s\n    \"%s\": {\"description\": \"%s\", ", key == keys ? "" : ",", key->name, key->help);
		if (strcmp(key->form, "FORM_CHOICE") == 0)
			print_choices(key->value);
		else
			printf("%s", shape_of(key));
		putchar('}');
	}
	printf("\n  }\n}\n");
	return fflush(stdout) != 0;
}
