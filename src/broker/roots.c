#include "broker/roots.h"

#include "base/file.h"
#include "base/table.h"
#include "broker/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/pem.h>
#include <openssl/sha.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	SOURCE_MAX = 16 * 1024 * 1024,
	PEM_LINE_BYTES = 48,
};

enum source {
	SOURCE_SYSTEM,
	SOURCE_ADDED,
	SOURCE_OTHER,
};

/* TRUST_ROOTS is a row of these, each followed by a certificate in DER. */
struct record {
	uint32_t subject_hash;
	uint32_t len;
};

struct gathering {
	struct arena arena;
	struct table seen;
	struct buf roots;
	struct buf added;
	struct buf bundle;
	struct buf java;
	uint32_t java_count;
};

static uint32_t hash_name(const X509_NAME *name)
{
	return (uint32_t)X509_NAME_hash_ex(name, NULL, NULL, NULL);
}

static void add_pem(struct buf *out, struct span der)
{
	buf_add(out, SPAN("-----BEGIN CERTIFICATE-----\n"));
	for (; der.len > 0; der = span_skip(der, PEM_LINE_BYTES)) {
		buf_add_base64(out, span_head(der, PEM_LINE_BYTES));
		buf_add_char(out, '\n');
	}
	buf_add(out, SPAN("-----END CERTIFICATE-----\n"));
}

static void add_big_endian(struct buf *out, uint64_t number, size_t size)
{
	while (size-- > 0)
		buf_add_char(out, (char)(number >> (8 * size)));
}

/* A trusted-certificate entry of a JKS store: tag, alias, date, type and bytes. */
static void add_java_entry(struct gathering *all, struct span der)
{
	add_big_endian(&all->java, 2, 4);
	add_big_endian(&all->java, 8, 2);
	buf_printf(&all->java, "%08x", all->java_count++);
	add_big_endian(&all->java, 0, 8);
	buf_add(&all->java, SPAN("\0\5X.509"));
	add_big_endian(&all->java, der.len, 4);
	buf_add(&all->java, der);
}

static void add_public(struct gathering *all, struct span der)
{
	add_pem(&all->bundle, der);
	add_java_entry(all, der);
}

static void add_root(struct gathering *all, X509 *root, enum source source)
{
	unsigned char *bytes = NULL;
	const int len = i2d_X509(root, &bytes);
	const struct span der = span_make(bytes, len > 0 ? (size_t)len : 0);
	const bool fresh = der.len > 0 && !table_get(&all->seen, der);
	/* Node does not read the system's bundle, but decodes at each start all that is added. */
	if (source == SOURCE_ADDED || (source == SOURCE_OTHER && fresh))
		add_pem(&all->added, der);
	if (fresh) {
		const struct record record = { hash_name(X509_get_subject_name(root)), (uint32_t)der.len };
		table_put(&all->arena, &all->seen, span_make(arena_copy(&all->arena, der), der.len), all);
		buf_add(&all->roots, span_make(&record, sizeof(record)));
		buf_add(&all->roots, der);
		add_public(all, der);
	}
	OPENSSL_free(bytes);
}

/* PEM is ASCII, so this is all that it takes to read it with any line ends, byte order mark, or in UTF-16. */
static void keep_ascii_lines(struct buf *text)
{
	size_t len = 0;
	for (size_t i = 0; i < text->len; i++) {
		const uint8_t c = text->ptr[i] == '\r' ? '\n' : (uint8_t)text->ptr[i];
		const bool line_start = len == 0 || text->ptr[len - 1] == '\n';
		if (c > 0 && c < 0x80 && !(line_start && char_is_space((char)c)))
			text->ptr[len++] = (char)c;
	}
	buf_resize(text, len);
}

/* Takes certificates alone, so a key in the same file stays outside. As for OpenSSL, a missing file holds none. */
static bool add_source(struct gathering *all, const char *path, enum source source, struct error *err)
{
	AUTO_BUF struct buf file = { 0 };
	struct stat status;
	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) || access(path, R_OK) < 0)
		return true;
	if (!file_read(AT_FDCWD, path, SOURCE_MAX, &file, err))
		return false;
	keep_ascii_lines(&file);
	const struct span begin = SPAN("-----BEGIN ");
	const char *const end = buf_text(&file) + file.len;
	for (const char *at = memmem(buf_text(&file), file.len, begin.ptr, begin.len), *next = NULL; at; at = next) {
		next = memmem(at + 1, (size_t)(end - at - 1), begin.ptr, begin.len);
		BIO *const block = BIO_new_mem_buf(at, (int)((next ? next : end) - at));
		X509 *const root = block ? PEM_read_bio_X509_AUX(block, NULL, NULL, "") : NULL;
		if (root && X509_check_trust(root, X509_TRUST_SSL_SERVER, 0) != X509_TRUST_REJECTED)
			add_root(all, root, source);
		X509_free(root);
		BIO_free(block);
	}
	return true;
}

/* JKS, since every Java reads it. Its checksum starts with the customary password, in UTF-16, and a fixed phrase. */
static bool write_java_store(int folder, const struct gathering *all, struct error *err)
{
	const struct span salt = SPAN("\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite");
	AUTO_BUF struct buf store = { 0 };
	unsigned char checksum[SHA_DIGEST_LENGTH] = { 0 };
	buf_add(&store, salt);
	add_big_endian(&store, 0xfeedfeed00000002U, 8);
	add_big_endian(&store, all->java_count, 4);
	buf_add(&store, buf_span(&all->java));
	SHA1((const unsigned char *)store.ptr, store.len, checksum);
	buf_add(&store, span_make(checksum, sizeof(checksum)));
	return file_replace(folder, TRUST_JAVA, span_skip(buf_span(&store), salt.len), 0644, FILE_SYNCED, err);
}

static bool write_files(int folder, const struct gathering *all, struct error *err)
{
	AUTO_FD int public = mkdirat(folder, TRUST_PUBLIC, 0755) == 0
				     ? openat(folder, TRUST_PUBLIC, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
				     : -1;
	if (public < 0)
		return fail_errno(err, NULL, "cannot create a folder");
	return write_java_store(public, all, err) &&
	       file_replace(public, TRUST_BUNDLE, buf_span(&all->bundle), 0644, FILE_SYNCED, err) &&
	       file_replace(public, TRUST_ADDED, buf_span(&all->added), 0644, FILE_SYNCED, err) &&
	       file_replace(folder, TRUST_ROOTS, buf_span(&all->roots), 0600, FILE_SYNCED, err);
}

bool roots_write(int folder, struct span authority, const char *const *sources, struct error *err)
{
	struct gathering all = { 0 };
	bool good = true;
	add_public(&all, authority);
	add_pem(&all.added, authority);
	for (size_t i = 0; good && sources[i]; i++)
		good = add_source(&all, sources[i], i < SOURCE_OTHER ? (enum source)i : SOURCE_OTHER, err);
	/* An empty record, since an empty file cannot be mapped. */
	buf_add(&all.roots, span_make(&(struct record){ 0 }, sizeof(struct record)));
	good = good && write_files(folder, &all, err);
	arena_free(&all.arena);
	buf_free(&all.roots);
	buf_free(&all.added);
	buf_free(&all.bundle);
	buf_free(&all.java);
	return good;
}

/* Decoding a root takes as long as a handshake, so only those that a chain names are put in the store. */
static int find_root(X509_LOOKUP *lookup, X509_LOOKUP_TYPE type, const X509_NAME *name, X509_OBJECT *found)
{
	X509_STORE *const store = X509_LOOKUP_get_store(lookup);
	const uint32_t hash = hash_name(name);
	struct record record;
	for (struct span rest = *(const struct span *)X509_LOOKUP_get_method_data(lookup); rest.len > sizeof(record);) {
		memcpy(&record, rest.ptr, sizeof(record));
		const struct span der = span_head(span_skip(rest, sizeof(record)), record.len);
		const unsigned char *at = (const unsigned char *)der.ptr;
		X509 *const root = record.subject_hash == hash ? d2i_X509(NULL, &at, (long)der.len) : NULL;
		if (root)
			X509_STORE_add_cert(store, root);
		X509_free(root);
		rest = span_skip(rest, sizeof(record) + der.len);
	}
	X509 *const stored =
		X509_OBJECT_get0_X509(X509_OBJECT_retrieve_by_subject(X509_STORE_get0_objects(store), type, name));
	if (!stored || !X509_OBJECT_set1_X509(found, stored))
		return 0;
	/* The caller takes a reference of its own, and never drops this one. */
	X509_free(stored);
	return 1;
}

bool roots_load(int folder, X509_STORE *store, struct error *err)
{
	/* Both last as long as the process. */
	static X509_LOOKUP_METHOD *method;
	static struct span roots;
	AUTO_FD int fd = openat(folder, TRUST_ROOTS, O_RDONLY | O_CLOEXEC);
	struct stat status;
	const void *const mapped = fd >= 0 && fstat(fd, &status) == 0
					   ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
					   : MAP_FAILED;
	if (mapped == MAP_FAILED)
		return fail_errno(err, NULL, "cannot read the trusted roots");
	roots = span_make(mapped, (size_t)status.st_size);
	method = X509_LOOKUP_meth_new("ambit");
	X509_LOOKUP *const lookup = method && X509_LOOKUP_meth_set_get_by_subject(method, find_root)
					    ? X509_STORE_add_lookup(store, method)
					    : NULL;
	return (lookup && X509_LOOKUP_set_method_data(lookup, &roots)) || fail(err, NULL, "out of memory");
}
