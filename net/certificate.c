/* certificate.c - makes keys and certificates with GnuTLS, and tells when to renew them. */
#include "net/certificate.h"

#include <arpa/inet.h>
#include <gnutls/crypto.h>
#include <gnutls/x509.h>
#include <string.h>

#include "base/duration.h"
#include "base/error.h"
#include "net/tls.h"

#define AUTHORITY_LIFE_MS (10 * YEAR_MS)

/* A certificate is dated back by this much, for API servers whose clocks are behind. */
#define SKEW_MS HOUR_MS

struct party {
    gnutls_x509_privkey_t key;
    gnutls_x509_crt_t certificate;
};

static gnutls_datum_t datum_of(const char *text)
{
    return (gnutls_datum_t){(unsigned char *)text, text ? (unsigned)strlen(text) : 0};
}

static char *take_text(gnutls_datum_t *datum)
{
    char *text = xstrndup((const char *)datum->data, datum->size);

    gnutls_free(datum->data);
    return text;
}

char *secret_value(json_object *data, const char *key)
{
    gnutls_datum_t encoded = datum_of(json_key_text(data, key));
    gnutls_datum_t plain = {0};

    return encoded.size && gnutls_base64_decode2(&encoded, &plain) == 0 ? take_text(&plain) : NULL;
}

char *base64_of(const char *text)
{
    gnutls_datum_t plain = datum_of(text);
    gnutls_datum_t encoded = {0};

    return gnutls_base64_encode2(&plain, &encoded) == 0 ? take_text(&encoded) : xstrdup("");
}

static bool has_hosts(gnutls_x509_crt_t certificate, const struct certificate_spec *spec)
{
    for (size_t i = 0; i < CERTIFICATE_HOSTS_MAX && spec->hosts[i]; i++) {
        if (!gnutls_x509_crt_check_hostname(certificate, spec->hosts[i]))
            return false;
    }
    return true;
}

int64_t certificate_renew_at(json_object *data, const struct certificate_spec *spec)
{
    char *pem = secret_value(data, "tls.crt");
    char *key = secret_value(data, "tls.key");
    struct tls_identity *identity =
        pem && key ? tls_identity_create(&(struct tls_options){pem, key, NULL}, NULL) : NULL;
    gnutls_datum_t datum = datum_of(pem);
    gnutls_x509_crt_t certificate = NULL;
    int64_t time = 0;

    if (identity && json_key_text(data, "ca.crt") && gnutls_x509_crt_init(&certificate) == 0 &&
        gnutls_x509_crt_import(certificate, &datum, GNUTLS_X509_FMT_PEM) == 0 &&
        has_hosts(certificate, spec)) {
        int64_t start = gnutls_x509_crt_get_activation_time(certificate) * SECOND_MS + SKEW_MS;
        int64_t end = gnutls_x509_crt_get_expiration_time(certificate) * SECOND_MS;

        time = end - (end - start) / 3;
    }
    gnutls_x509_crt_deinit(certificate);
    tls_identity_release(identity);
    free(pem);
    free(key);
    return time;
}

/* Takes the key in `pem` if there is one, and otherwise makes one. */
static bool party_init(struct party *party, const char *pem, const char *name, int64_t now,
                       int64_t lifetime_ms)
{
    gnutls_datum_t datum = datum_of(pem);
    unsigned char serial[16] = {1};

    if (gnutls_x509_privkey_init(&party->key) || gnutls_x509_crt_init(&party->certificate))
        return false;
    if ((!pem || gnutls_x509_privkey_import(party->key, &datum, GNUTLS_X509_FMT_PEM)) &&
        gnutls_x509_privkey_generate(party->key, GNUTLS_PK_ECDSA,
                                     GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_SECP256R1), 0))
        return false;

    gnutls_x509_crt_t made = party->certificate;

    return !gnutls_rnd(GNUTLS_RND_NONCE, serial + 1, sizeof(serial) - 1) &&
           !gnutls_x509_crt_set_version(made, 3) &&
           !gnutls_x509_crt_set_serial(made, serial, sizeof(serial)) &&
           !gnutls_x509_crt_set_key(made, party->key) &&
           !gnutls_x509_crt_set_dn_by_oid(made, GNUTLS_OID_X520_COMMON_NAME, 0, name,
                                          (unsigned)strlen(name)) &&
           !gnutls_x509_crt_set_activation_time(made, (now - SKEW_MS) / SECOND_MS) &&
           !gnutls_x509_crt_set_expiration_time(made, (now + lifetime_ms) / SECOND_MS);
}

static void party_clear(struct party *party)
{
    gnutls_x509_crt_deinit(party->certificate);
    gnutls_x509_privkey_deinit(party->key);
}

static bool name_host(gnutls_x509_crt_t certificate, const char *host)
{
    unsigned char address[sizeof(struct in6_addr)];
    unsigned size = inet_pton(AF_INET, host, address) == 1 ? sizeof(struct in_addr) : 0;

    if (inet_pton(AF_INET6, host, address) == 1)
        size = sizeof(address);
    if (size)
        return !gnutls_x509_crt_set_subject_alt_name(certificate, GNUTLS_SAN_IPADDRESS, address,
                                                     size, GNUTLS_FSAN_APPEND);
    return !gnutls_x509_crt_set_subject_alt_name(certificate, GNUTLS_SAN_DNSNAME, host,
                                                 (unsigned)strlen(host), GNUTLS_FSAN_APPEND);
}

static bool describe_uses(gnutls_x509_crt_t certificate, const struct certificate_spec *spec)
{
    for (size_t i = 0; i < CERTIFICATE_HOSTS_MAX && spec->hosts[i]; i++) {
        if (!name_host(certificate, spec->hosts[i]))
            return false;
    }
    return !gnutls_x509_crt_set_key_usage(certificate, GNUTLS_KEY_DIGITAL_SIGNATURE) &&
           !gnutls_x509_crt_set_key_purpose_oid(certificate, GNUTLS_KP_TLS_WWW_SERVER, 0) &&
           !(spec->is_mutual &&
             gnutls_x509_crt_set_key_purpose_oid(certificate, GNUTLS_KP_TLS_WWW_CLIENT, 0));
}

static void store(json_object *data, const char *key, gnutls_datum_t *pem)
{
    char *plain = take_text(pem);
    char *encoded = base64_of(plain);

    json_set_key_text(data, key, encoded);
    free(plain);
    free(encoded);
}

static bool sign_and_store(json_object *data, const struct party *party, const struct party *issuer,
                           const char *certificate_key, const char *key_key)
{
    gnutls_datum_t pem = {0};

    if (gnutls_x509_crt_sign2(party->certificate, issuer->certificate, issuer->key,
                              GNUTLS_DIG_SHA256, 0) ||
        gnutls_x509_crt_export2(party->certificate, GNUTLS_X509_FMT_PEM, &pem))
        return false;
    store(data, certificate_key, &pem);
    if (gnutls_x509_privkey_export2(party->key, GNUTLS_X509_FMT_PEM, &pem))
        return false;
    store(data, key_key, &pem);
    return true;
}

json_object *certificate_issue(json_object *old, const struct certificate_spec *spec, int64_t now,
                               struct error *err)
{
    char *authority_name = xasprintf("%s authority", spec->name);
    char *old_key = secret_value(old, "ca.key");
    json_object *data = json_object_new_object();
    struct party authority = {0};
    struct party server = {0};
    bool ok = party_init(&authority, old_key, authority_name, now,
                         AUTHORITY_LIFE_MS + spec->lifetime_ms) &&
              !gnutls_x509_crt_set_basic_constraints(authority.certificate, 1, 0) &&
              !gnutls_x509_crt_set_key_usage(authority.certificate, GNUTLS_KEY_KEY_CERT_SIGN) &&
              sign_and_store(data, &authority, &authority, "ca.crt", "ca.key") &&
              party_init(&server, NULL, spec->name, now, spec->lifetime_ms) &&
              describe_uses(server.certificate, spec) &&
              sign_and_store(data, &server, &authority, "tls.crt", "tls.key");

    party_clear(&authority);
    party_clear(&server);
    free(old_key);
    free(authority_name);
    if (ok)
        return data;
    json_free(data);
    error_set(err, "cannot make a certificate for %s", spec->hosts[0]);
    return NULL;
}
