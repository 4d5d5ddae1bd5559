/*
 * What ambit-broker and the supervisor agree on.
 *
 *   ambit-broker trust FOLDER SYSTEM ADDED [FILE...]
 *       Fills FOLDER from the system's bundle, the roots that the caller gives Node, and others. "" is no file.
 *   ambit-broker serve FOLDER
 *       Serves the channel on descriptor 3, until that ends.
 */
#pragma once

/* The files in FOLDER. Only the public ones are shown to a sandbox. */
#define TRUST_AUTHORITY "authority" /* the CA's key and certificate */
#define TRUST_ROOTS "roots"         /* what upstreams are verified against */
#define TRUST_PUBLIC "public"
#define TRUST_ADDED "ca.pem"      /* the CA, ADDED, and the other roots that the system lacks */
#define TRUST_BUNDLE "bundle.pem" /* the CA and all the caller's roots */
#define TRUST_JAVA "cacerts"      /* the same, as a Java key store */

enum {
	BROKER_CHANNEL = 3,
	BROKER_CLIENTS_MAX = 4096,
};

/* Each is followed by its fields. An `id` is answered by one BROKER_REPLY, unless it is 0. */
enum broker_message {
	/* To the broker, before any client. */
	BROKER_TIER = 1,   /* creds, merge */
	BROKER_REPO,       /* text */
	BROKER_BRANCH,     /* text */
	BROKER_CREDENTIAL, /* name, host, port, path, header, github, rotates, value, methods... */
	/* To the broker. */
	BROKER_CLIENT, /* host, port, reason (empty unless refused), fix; the socket */
	BROKER_VALUE,  /* name, value */
	BROKER_REPLY,  /* id, what went wrong; the socket, if one was dialled */
	/* To the supervisor. */
	BROKER_DIAL,    /* id, host, port */
	BROKER_ROTATE,  /* id, which is the credential's position, from 1 */
	BROKER_EVENT,   /* id, count, kind, refused, quiet, subject, detail, credential, reason, fix */
	BROKER_TRAFFIC, /* subject, sent, received */
};
