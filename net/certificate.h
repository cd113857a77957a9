/* certificate.h - an authority and the one certificate that it signs, as the data of a TLS Secret:
 * ca.crt, ca.key, tls.crt and tls.key, each in base64. */
#ifndef MUSTER_NET_CERTIFICATE_H
#define MUSTER_NET_CERTIFICATE_H

#include "net/json.h"

#define CERTIFICATE_HOSTS_MAX 6

struct certificate_spec {
    const char *name;                         /* its common name */
    const char *hosts[CERTIFICATE_HOSTS_MAX]; /* DNS names and addresses; the rest are NULL */
    bool is_mutual;                           /* clients show it too */
    int64_t lifetime_ms;
};

/* The decoded value under `key` in a Secret's `data`, which the caller frees; or NULL. */
char *secret_value(json_object *data, const char *key);

/* The caller frees it. */
char *base64_of(const char *text);

/* When two thirds of the certificate's life are over. 0 if the data is unusable, or lacks one of
 * the hosts. */
int64_t certificate_renew_at(json_object *data, const struct certificate_spec *spec);

/* New data for the Secret, which the caller frees. The authority keeps its key from `old`, which
 * may be NULL, so that the old and the new certificate are both trusted while a renewal spreads. */
json_object *certificate_issue(json_object *old, const struct certificate_spec *spec, int64_t now,
                               struct error *err);

#endif
