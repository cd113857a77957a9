/* kubeconfig.h - finds one context's cluster and user in a set of kubeconfig files. */
#ifndef MUSTER_KUBE_CLIENT_KUBECONFIG_H
#define MUSTER_KUBE_CLIENT_KUBECONFIG_H

#include "config/yaml.h"
#include "kube/client/credentials.h"

struct kubeconfig_file {
    struct yaml_file *yaml;
    char *directory; /* what relative paths start from; NULL forbids files and commands */
};

/* The first file that defines a name wins. A NULL `context` means the current one. */
bool kubeconfig_resolve(const struct kubeconfig_file *files, size_t count, const char *context,
                        struct credentials *credentials, struct error *err);

/* The caller frees `*decoded`. False if `text` is not base64. */
bool decode_base64(const char *text, char **decoded);

#endif
