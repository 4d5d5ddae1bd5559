#include "broker/authority.h"

#include "base/file.h"
#include "broker/protocol.h"

#include <openssl/rand.h>
#include <openssl/x509v3.h>

enum {
	DAY_S = 24 * 3600,
	AUTHORITY_DAYS = 3650,
	LEAF_DAYS = 365,
	FILE_MAX = 8192,
};

static bool add_extension(X509 *certificate, X509 *issuer, int nid, const char *value)
{
	X509V3_CTX context;
	X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
	X509_EXTENSION *const extension = X509V3_EXT_nconf_nid(NULL, &context, nid, value);
	const bool added = extension && X509_add_ext(certificate, extension, -1);
	X509_EXTENSION_free(extension);
	return added;
}

/* X509_set_pubkey would do, but first sets up every encoder and decoder, which takes longer than the handshake. */
static bool set_public_key(X509 *certificate, EVP_PKEY *key)
{
	unsigned char *point = NULL;
	const size_t len = EVP_PKEY_get1_encoded_public_key(key, &point);
	return len > 0 &&
	       X509_PUBKEY_set0_param(X509_get_X509_PUBKEY(certificate), OBJ_nid2obj(NID_X9_62_id_ecPublicKey),
				      V_ASN1_OBJECT, OBJ_nid2obj(NID_X9_62_prime256v1), point, (int)len);
}

/* What the CA's certificate and a host's have in common. */
static bool describe(X509 *certificate, X509 *issuer, EVP_PKEY *key, const char *name, int days)
{
	uint64_t serial = 0;
	return RAND_bytes((unsigned char *)&serial, sizeof(serial)) == 1 &&
	       X509_set_version(certificate, X509_VERSION_3) &&
	       ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) &&
	       X509_gmtime_adj(X509_getm_notBefore(certificate), -2L * DAY_S) &&
	       X509_time_adj_ex(X509_getm_notAfter(certificate), days, 0, NULL) &&
	       X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName, MBSTRING_ASC,
					  (const unsigned char *)name, -1, -1, 0) &&
	       X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) && set_public_key(certificate, key) &&
	       add_extension(certificate, issuer, NID_subject_key_identifier, "hash");
}

/* Moves what an i2d function made. */
static bool add_encoded(struct buf *out, int len, unsigned char **bytes)
{
	if (len <= 0)
		return false;
	buf_add(out, span_make(*bytes, (size_t)len));
	OPENSSL_clear_free(*bytes, (size_t)len);
	*bytes = NULL;
	return true;
}

bool authority_create(int folder, struct buf *certificate, struct error *err)
{
	struct authority made = { .key = EVP_EC_gen("P-256"), .certificate = X509_new() };
	X509 *const own = made.certificate;
	AUTO_BUF struct buf name = { 0 };
	AUTO_BUF struct buf file = { 0 };
	unsigned char *bytes = NULL;
	uint32_t unique = 0;
	/* A sandbox inside a sandbox trusts two CAs, and some verifiers tell them apart by name alone. */
	bool good = RAND_bytes((unsigned char *)&unique, sizeof(unique)) == 1;
	buf_printf(&name, "ambit sandbox CA %08x", unique);
	good = good && made.key && own && describe(own, own, made.key, buf_text(&name), AUTHORITY_DAYS) &&
	       add_extension(own, own, NID_basic_constraints, "critical,CA:TRUE,pathlen:0") &&
	       add_extension(own, own, NID_key_usage, "critical,keyCertSign,cRLSign") &&
	       X509_sign(own, made.key, EVP_sha256()) && add_encoded(certificate, i2d_X509(own, &bytes), &bytes) &&
	       add_encoded(&file, i2d_PrivateKey(made.key, &bytes), &bytes);
	authority_free(&made);
	buf_add(&file, buf_span(certificate));
	return good ? file_replace(folder, TRUST_AUTHORITY, buf_span(&file), 0600, FILE_SYNCED, err)
		    : fail(err, NULL, "OpenSSL cannot make a P-256 certificate");
}

bool authority_load(int folder, struct authority *authority, struct error *err)
{
	AUTO_BUF struct buf file = { 0 };
	if (!file_read(folder, TRUST_AUTHORITY, FILE_MAX, &file, err))
		return false;
	const unsigned char *at = (const unsigned char *)buf_text(&file);
	const unsigned char *const end = at + file.len;
	authority->key = d2i_PrivateKey(EVP_PKEY_EC, NULL, &at, end - at);
	authority->certificate = d2i_X509(NULL, &at, end - at);
	authority->leaf_key = EVP_EC_gen("P-256");
	return (authority->key && authority->certificate && authority->leaf_key) ||
	       fail(err, NULL, "the CA is damaged");
}

void authority_free(struct authority *authority)
{
	EVP_PKEY_free(authority->key);
	X509_free(authority->certificate);
	EVP_PKEY_free(authority->leaf_key);
	*authority = (struct authority){ 0 };
}

X509 *authority_issue(const struct authority *authority, const char *host)
{
	X509 *const issuer = authority->certificate;
	X509 *const leaf = X509_new();
	ASN1_OCTET_STRING *const address = a2i_IPADDRESS(host);
	AUTO_BUF struct buf name = { 0 };
	buf_printf(&name, "%s:%s", address ? "IP" : "DNS", host);
	ASN1_OCTET_STRING_free(address);
	X509 *issued = NULL;
	if (leaf && describe(leaf, issuer, authority->leaf_key, "ambit broker", LEAF_DAYS) &&
	    add_extension(leaf, issuer, NID_basic_constraints, "critical,CA:FALSE") &&
	    add_extension(leaf, issuer, NID_key_usage, "critical,digitalSignature") &&
	    add_extension(leaf, issuer, NID_ext_key_usage, "serverAuth") &&
	    add_extension(leaf, issuer, NID_authority_key_identifier, "keyid:always") &&
	    add_extension(leaf, issuer, NID_subject_alt_name, buf_text(&name)) &&
	    X509_sign(leaf, authority->key, EVP_sha256()))
		issued = X509_dup(leaf); /* decoding it is what gives it a usable key */
	X509_free(leaf);
	return issued;
}
