/* tls.h - a server's certificate, and the check of its clients' certificates. */
#ifndef MUSTER_NET_TLS_H
#define MUSTER_NET_TLS_H

struct error;
struct tls_identity;

/* All PEM text. */
struct tls_options {
    const char *certificate;
    const char *key;
    const char *client_ca; /* if set, a client needs a certificate from one of these */
};

/* For options that own their text. */
void tls_options_clear(struct tls_options *options);

/* Copies what it needs. Returns NULL if the parts cannot be read or do not belong together. */
struct tls_identity *tls_identity_create(const struct tls_options *options, struct error *err);

/* Sets up a GnuTLS session before its handshake, and holds the identity once more for it. */
struct tls_identity *tls_identity_apply(struct tls_identity *identity, void *session);

/* Accepts NULL. */
void tls_identity_release(struct tls_identity *identity);

/* The common name in the client's certificate, or NULL. The caller frees it. */
char *tls_client_name(void *session);

/* Of the first certificate in the PEM text: its common name, and its first DNS name. Each is NULL
 * if absent, and the caller frees it. */
char *tls_certificate_name(const char *pem);
char *tls_certificate_host(const char *pem);

#endif
