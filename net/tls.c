/* tls.c - GnuTLS credentials shared by a server's connections, and names in certificates. */
#include "net/tls.h"

#include <gnutls/gnutls.h>
#include <gnutls/x509.h>
#include <string.h>

#include "base/error.h"

#define NAME_BYTES_MAX 256

struct tls_identity {
    gnutls_certificate_credentials_t credentials;
    bool verifies_clients;
    int holds;
};

static gnutls_datum_t datum(const char *text)
{
    return (gnutls_datum_t){(unsigned char *)text, (unsigned)strlen(text)};
}

void tls_options_clear(struct tls_options *options)
{
    free((char *)options->certificate);
    free((char *)options->key);
    free((char *)options->client_ca);
    *options = (struct tls_options){0};
}

static bool load(struct tls_identity *identity, const struct tls_options *options,
                 struct error *err)
{
    gnutls_datum_t certificate = datum(options->certificate);
    gnutls_datum_t key = datum(options->key);
    int result = gnutls_certificate_set_x509_key_mem(identity->credentials, &certificate, &key,
                                                     GNUTLS_X509_FMT_PEM);

    if (result < 0)
        return error_set(err, "cannot use the certificate and key: %s", gnutls_strerror(result));
    if (!options->client_ca)
        return true;

    gnutls_datum_t ca = datum(options->client_ca);

    if (gnutls_certificate_set_x509_trust_mem(identity->credentials, &ca, GNUTLS_X509_FMT_PEM) < 1)
        return error_set(err, "the client CA holds no PEM certificate");
    identity->verifies_clients = true;
    return true;
}

struct tls_identity *tls_identity_create(const struct tls_options *options, struct error *err)
{
    struct tls_identity *identity = xcalloc(1, sizeof(*identity));

    identity->holds = 1;
    if (gnutls_certificate_allocate_credentials(&identity->credentials) < 0)
        out_of_memory();
    if (load(identity, options, err))
        return identity;
    tls_identity_release(identity);
    return NULL;
}

struct tls_identity *tls_identity_apply(struct tls_identity *identity, void *session)
{
    static gnutls_typed_vdata_st for_clients = {
        .type = GNUTLS_DT_KEY_PURPOSE_OID,
        .data = (unsigned char *)GNUTLS_KP_TLS_WWW_CLIENT,
    };

    gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, identity->credentials);
    if (identity->verifies_clients) {
        /* libmicrohttpd would only ask for a certificate. These fail the handshake. */
        gnutls_certificate_server_set_request(session, GNUTLS_CERT_REQUIRE);
        gnutls_session_set_verify_cert2(session, &for_clients, 1, 0);
    }
    identity->holds++;
    return identity;
}

void tls_identity_release(struct tls_identity *identity)
{
    if (!identity || --identity->holds > 0)
        return;
    gnutls_certificate_free_credentials(identity->credentials);
    free(identity);
}

static char *common_name(gnutls_x509_crt_t certificate)
{
    char name[NAME_BYTES_MAX];
    size_t len = sizeof(name);
    int result =
        gnutls_x509_crt_get_dn_by_oid(certificate, GNUTLS_OID_X520_COMMON_NAME, 0, 0, name, &len);

    return result == 0 && strlen(name) == len ? xstrdup(name) : NULL;
}

static char *first_host(gnutls_x509_crt_t certificate)
{
    for (unsigned i = 0;; i++) {
        char name[NAME_BYTES_MAX];
        size_t len = sizeof(name);
        int type = gnutls_x509_crt_get_subject_alt_name(certificate, i, name, &len, NULL);

        if (type < 0)
            return NULL;
        if (type == GNUTLS_SAN_DNSNAME && name[0] != '*')
            return xstrndup(name, len);
    }
}

static char *read_name(gnutls_datum_t encoded, gnutls_x509_crt_fmt_t format,
                       char *(*pick)(gnutls_x509_crt_t certificate))
{
    gnutls_x509_crt_t certificate;

    if (gnutls_x509_crt_init(&certificate) < 0)
        out_of_memory();

    char *name =
        gnutls_x509_crt_import(certificate, &encoded, format) == 0 ? pick(certificate) : NULL;

    gnutls_x509_crt_deinit(certificate);
    return name;
}

char *tls_client_name(void *session)
{
    unsigned count = 0;
    const gnutls_datum_t *chain = gnutls_certificate_get_peers(session, &count);

    return chain && count > 0 ? read_name(chain[0], GNUTLS_X509_FMT_DER, common_name) : NULL;
}

char *tls_certificate_name(const char *pem)
{
    return read_name(datum(pem), GNUTLS_X509_FMT_PEM, common_name);
}

char *tls_certificate_host(const char *pem)
{
    return read_name(datum(pem), GNUTLS_X509_FMT_PEM, first_host);
}
