#include "broker/tls.h"

#include "base/file.h"
#include "broker/roots.h"
#include "policy/policy.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#define SUITES "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256"
#define OLDER_SUITES "ECDHE+AES128+AESGCM:ECDHE+AESGCM:ECDHE+CHACHA20:DHE+AESGCM:ECDHE+AES:RSA+AESGCM:!PSK:!DSS"

static const unsigned char protocols[] = "\x08http/1.1";

static int choose_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *chosen_len,
			   const unsigned char *offered, unsigned int offered_len, void *context)
{
	(void)ssl, (void)context;
	*chosen = protocols + 1;
	*chosen_len = protocols[0];
	return memmem(offered, offered_len, protocols, sizeof(protocols) - 1) ? SSL_TLSEXT_ERR_OK
									      : SSL_TLSEXT_ERR_NOACK;
}

/* One context serves both sides, since making one takes about as long as a handshake. */
static bool configure(SSL_CTX *context)
{
	SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_NO_TICKET);
	SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_security_level(context, 2);
	SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
	X509_VERIFY_PARAM_set_hostflags(SSL_CTX_get0_param(context), X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
	return SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) && SSL_CTX_set_num_tickets(context, 0) &&
	       SSL_CTX_set_ciphersuites(context, SUITES) && SSL_CTX_set_cipher_list(context, OLDER_SUITES) &&
	       SSL_CTX_set_alpn_protos(context, protocols, sizeof(protocols) - 1) == 0 &&
	       X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
}

bool tls_load(struct tls *tls, const char *folder, struct error *err)
{
	AUTO_FD int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return fail_errno(err, "run the command again", "cannot open %s", folder);
	tls->context = SSL_CTX_new(TLS_method());
	if (!tls->context || !configure(tls->context))
		return fail(err, "check the installation of OpenSSL", "cannot set up TLS");
	return (authority_load(fd, &tls->authority, err) &&
		roots_load(fd, SSL_CTX_get_cert_store(tls->context), err)) ||
	       error_hint(err, "delete %s, which is then made again", folder);
}

void tls_free(struct tls *tls)
{
	SSL_CTX_free(tls->context);
	authority_free(&tls->authority);
}

static SSL *keep_if(SSL *ssl, bool good)
{
	ERR_clear_error();
	if (good)
		return ssl;
	SSL_free(ssl);
	return NULL;
}

SSL *tls_accept(const struct tls *tls, const char *host, X509 **certificate)
{
	SSL *const ssl = SSL_new(tls->context);
	if (!*certificate)
		*certificate = authority_issue(&tls->authority, host);
	if (ssl)
		SSL_set_accept_state(ssl);
	return keep_if(ssl, ssl && *certificate &&
				    SSL_use_cert_and_key(ssl, *certificate, tls->authority.leaf_key, NULL, 1));
}

SSL *tls_connect(const struct tls *tls, const char *host)
{
	SSL *const ssl = SSL_new(tls->context);
	if (!ssl)
		return keep_if(ssl, false);
	SSL_set_connect_state(ssl);
	SSL_set_verify(ssl, SSL_VERIFY_PEER, NULL);
	return keep_if(ssl, X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host) ||
				    (SSL_set1_host(ssl, host) && SSL_set_tlsext_host_name(ssl, host)));
}

bool tls_is_for(const SSL *server, const char *host)
{
	const char *const named = SSL_get_servername(server, TLSEXT_NAMETYPE_host_name);
	char name[HOST_NAME_SIZE];
	return !named || strcmp(named, host) == 0 || (host_normalize(span_of(named), name) && strcmp(name, host) == 0);
}

bool tls_was_rejected(const SSL *server)
{
	return !SSL_is_init_finished(server) && (SSL_get_shutdown(server) & SSL_RECEIVED_SHUTDOWN);
}

const char *tls_distrust(const SSL *client)
{
	const long result = SSL_get_verify_result(client);
	return result == X509_V_OK ? NULL : X509_verify_cert_error_string(result);
}
