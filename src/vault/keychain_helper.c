/*
 * ambit-keychain probe|load|save|drop ITEM prompt|"": the only program that loads libsecret.
 * A value comes on stdin and leaves on stdout. The exit status is an enum keychain_status.
 */
#include "base/file.h"
#include "base/secret.h"
#include "vault/keychain.h"

#include <libsecret/secret.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

static const SecretSchema schema = {
	.name = "ambit.Secret",
	.attributes = { { "ambit", SECRET_SCHEMA_ATTRIBUTE_STRING } },
};

struct request {
	SecretService *service;
	GHashTable *attributes;
	const char *item;
	bool may_prompt;
	GError *error;
};

static void end_as_locked(int signal_number)
{
	(void)signal_number;
	_exit(KEYCHAIN_LOCKED);
}

/* Only on a desktop: elsewhere the service would wait for a dialog that nobody sees. */
static bool unlock(const struct request *request, void *object)
{
	GList objects = { .data = object };
	if (!request->may_prompt)
		return false;
	signal(SIGALRM, end_as_locked);
	alarm(KEYCHAIN_PROMPT_S);
	const int unlocked = secret_service_unlock_sync(request->service, &objects, NULL, NULL, NULL);
	alarm(KEYCHAIN_ANSWER_S);
	signal(SIGALRM, SIG_DFL);
	return unlocked > 0;
}

static enum keychain_status open_keyring(struct request *request, SecretCollection **keyring)
{
	*keyring = secret_collection_for_alias_sync(request->service, SECRET_COLLECTION_DEFAULT, SECRET_COLLECTION_NONE,
						    NULL, &request->error);
	if (!*keyring)
		return KEYCHAIN_NO_KEYRING;
	return !secret_collection_get_locked(*keyring) || unlock(request, *keyring) ? KEYCHAIN_OK : KEYCHAIN_LOCKED;
}

static enum keychain_status open_item(struct request *request, SecretItem **item)
{
	GList *const found = secret_service_search_sync(request->service, &schema, request->attributes,
							SECRET_SEARCH_NONE, NULL, &request->error);
	if (!found)
		return KEYCHAIN_NO_ITEM;
	*item = g_object_ref(found->data);
	g_list_free_full(found, g_object_unref);
	return !secret_item_get_locked(*item) || unlock(request, *item) ? KEYCHAIN_OK : KEYCHAIN_LOCKED;
}

static enum keychain_status probe(struct request *request)
{
	g_autoptr(SecretCollection) keyring = NULL;
	request->may_prompt = false;
	return open_keyring(request, &keyring);
}

static enum keychain_status save(struct request *request)
{
	g_autoptr(SecretCollection) keyring = NULL;
	AUTO_BUF struct buf input = { 0 };
	const enum keychain_status status = open_keyring(request, &keyring);
	if (status != KEYCHAIN_OK)
		return status;
	if (!fd_read(STDIN_FILENO, SECRET_MAX, &input))
		return KEYCHAIN_FAILED;
	g_autofree char *label = g_strconcat("ambit: ", request->item, NULL);
	g_autoptr(SecretValue) value = secret_value_new(buf_text(&input), (gssize)input.len, "text/plain");
	g_autoptr(SecretItem) item = secret_item_create_sync(keyring, &schema, request->attributes, label, value,
							     SECRET_ITEM_CREATE_NONE, NULL, &request->error);
	return item ? KEYCHAIN_OK : KEYCHAIN_FAILED;
}

static enum keychain_status load(struct request *request)
{
	g_autoptr(SecretItem) item = NULL;
	const enum keychain_status status = open_item(request, &item);
	if (status != KEYCHAIN_OK)
		return status;
	if (!secret_item_load_secret_sync(item, NULL, &request->error))
		return KEYCHAIN_FAILED;
	g_autoptr(SecretValue) value = secret_item_get_secret(item);
	gsize len = 0;
	const char *const bytes = secret_value_get(value, &len);
	return fd_write(STDOUT_FILENO, span_make(bytes, len)) ? KEYCHAIN_OK : KEYCHAIN_FAILED;
}

static enum keychain_status drop(struct request *request)
{
	g_autoptr(SecretItem) item = NULL;
	const enum keychain_status status = open_item(request, &item);
	if (status != KEYCHAIN_OK)
		return status;
	return secret_item_delete_sync(item, NULL, &request->error) ? KEYCHAIN_OK : KEYCHAIN_FAILED;
}

static enum keychain_status serve(struct request *request, const char *verb)
{
	static const struct {
		const char *verb;
		enum keychain_status (*run)(struct request *request);
	} verbs[] = { { "probe", probe }, { "save", save }, { "load", load }, { "drop", drop } };
	request->service = secret_service_get_sync(SECRET_SERVICE_NONE, NULL, &request->error);
	for (size_t i = 0; request->service && i < COUNT(verbs); i++)
		if (strcmp(verb, verbs[i].verb) == 0)
			return verbs[i].run(request);
	return KEYCHAIN_FAILED;
}

int main(int argc, char **argv)
{
	if (argc != 4 || prctl(PR_SET_DUMPABLE, 0) < 0)
		return KEYCHAIN_FAILED;
	alarm(KEYCHAIN_ANSWER_S);
	g_autoptr(GHashTable) attributes = secret_attributes_build(&schema, "ambit", argv[2], NULL);
	struct request request = { .attributes = attributes, .item = argv[2], .may_prompt = argv[3][0] != '\0' };
	const enum keychain_status status = serve(&request, argv[1]);
	g_autoptr(GError) error = request.error;
	if (!error)
		return (int)status;
	if (g_error_matches(error, G_DBUS_ERROR, G_DBUS_ERROR_SERVICE_UNKNOWN))
		return KEYCHAIN_ABSENT;
	return fd_write(STDOUT_FILENO, span_of(error->message)) ? KEYCHAIN_FAILED : EXIT_AMBIT;
}
