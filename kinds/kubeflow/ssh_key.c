/* ssh_key.c - makes a key with GnuTLS, and writes its public half as OpenSSH does (RFC 5656). */
#include "kinds/kubeflow/ssh_key.h"

#include <arpa/inet.h>
#include <gnutls/x509.h>
#include <string.h>

#include "base/buffer.h"
#include "base/error.h"

#define CURVE_NAME "nistp256"
#define KEY_TYPE "ecdsa-sha2-" CURVE_NAME
#define COORDINATE_SIZE 32
#define UNCOMPRESSED_POINT 4

static void put_field(struct buffer *out, const void *bytes, size_t len)
{
    uint32_t prefix = htonl((uint32_t)len);

    buffer_append(out, &prefix, sizeof(prefix));
    buffer_append(out, bytes, len);
}

/* GnuTLS gives a number with as many bytes as it needs, and perhaps a leading zero. */
static void put_coordinate(unsigned char *out, const gnutls_datum_t *number)
{
    size_t len = MIN(number->size, COORDINATE_SIZE);

    memcpy(out + COORDINATE_SIZE - len, number->data + number->size - len, len);
}

static int add_public_key(json_object *secret, gnutls_x509_privkey_t key)
{
    unsigned char point[1 + 2 * COORDINATE_SIZE] = {UNCOMPRESSED_POINT};
    gnutls_datum_t x = {0};
    gnutls_datum_t y = {0};
    gnutls_datum_t text = {0};
    struct buffer blob = {0};
    int result = gnutls_x509_privkey_export_ecc_raw(key, NULL, &x, &y, NULL);

    if (result < 0)
        return result;
    put_coordinate(point + 1, &x);
    put_coordinate(point + 1 + COORDINATE_SIZE, &y);
    put_field(&blob, KEY_TYPE, strlen(KEY_TYPE));
    put_field(&blob, CURVE_NAME, strlen(CURVE_NAME));
    put_field(&blob, point, sizeof(point));
    result = gnutls_base64_encode2(
        &(gnutls_datum_t){(unsigned char *)blob.data, (unsigned)blob.len}, &text);
    if (result >= 0) {
        json_set_textf(secret, "stringData.ssh-publickey", KEY_TYPE " %.*s\n", (int)text.size,
                       text.data);
    }
    gnutls_free(x.data);
    gnutls_free(y.data);
    gnutls_free(text.data);
    buffer_clear(&blob);
    return result;
}

bool ssh_key_add(json_object *secret, struct error *err)
{
    gnutls_x509_privkey_t key = NULL;
    gnutls_datum_t pem = {0};
    int result = gnutls_x509_privkey_init(&key);

    if (result >= 0) {
        result = gnutls_x509_privkey_generate(key, GNUTLS_PK_ECDSA,
                                              GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_SECP256R1), 0);
    }
    if (result >= 0)
        result = gnutls_x509_privkey_export2(key, GNUTLS_X509_FMT_PEM, &pem);
    if (result >= 0) {
        json_set_textf(secret, "stringData.ssh-privatekey", "%.*s", (int)pem.size, pem.data);
        result = add_public_key(secret, key);
    }
    gnutls_free(pem.data);
    gnutls_x509_privkey_deinit(key);
    return result >= 0 || error_set(err, "cannot make an SSH key: %s", gnutls_strerror(result));
}
