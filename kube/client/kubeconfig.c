#include "kube/client/kubeconfig.h"

#include <gnutls/gnutls.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

#define PEM_BYTES_MAX ((size_t)4 << 20)

/* A context, cluster or user, and the directory of the file that has it. */
struct section {
    const struct yaml *fields;
    const char *directory;
};

struct file_set {
    const struct kubeconfig_file *files;
    size_t count;
};

/* Like kubectl, takes empty text as no value. */
static const char *field(const struct yaml *map, const char *key)
{
    const char *text = yaml_get_text(map, key);

    return text_is_empty(text) ? NULL : text;
}

static bool flag(const struct yaml *map, const char *key)
{
    bool value = false;

    return yaml_to_bool(yaml_get(map, key), &value) && value;
}

static bool find_section(struct file_set set, const char *list_key, const char *kind,
                         const char *name, struct section *section, struct error *err)
{
    for (size_t i = 0; name && i < set.count; i++) {
        const struct yaml *list = yaml_get(yaml_first(set.files[i].yaml), list_key);

        for (size_t j = 0; j < yaml_len(list); j++) {
            if (text_equal(field(yaml_at(list, j), "name"), name)) {
                *section =
                    (struct section){yaml_get(yaml_at(list, j), kind), set.files[i].directory};
                return true;
            }
        }
    }
    return error_set(err, "there is no %s named \"%s\"", kind, name ? name : "");
}

static bool take_path(const struct section *section, const char *key, char **path,
                      struct error *err)
{
    const char *text = field(section->fields, key);

    if (!text)
        return true;
    if (!section->directory)
        return error_set(err, "%s is not allowed here: it names a file", key);
    *path = text[0] == '/' ? xstrdup(text) : xasprintf("%s/%s", section->directory, text);
    return true;
}

bool decode_base64(const char *text, char **decoded)
{
    gnutls_datum_t in = {(unsigned char *)text, (unsigned)strlen(text)};
    gnutls_datum_t out;

    if (gnutls_base64_decode2(&in, &out) < 0)
        return false;
    *decoded = xstrndup(out.size ? (char *)out.data : "", out.size);
    gnutls_free(out.data);
    return true;
}

/* From KEY-data, or else from the file that KEY names. */
static bool take_pem(const struct section *section, const char *key, char **pem, struct error *err)
{
    char *data_key = xasprintf("%s-data", key);
    const char *data = field(section->fields, data_key);
    struct buffer content = {0};
    char *path = NULL;
    bool ok;

    if (data) {
        ok = decode_base64(data, pem) || error_set(err, "%s is not valid base64", data_key);
    } else {
        ok = take_path(section, key, &path, err) &&
             (!path || file_read(path, PEM_BYTES_MAX, &content, err) || error_wrap(err, "%s", key));
        if (ok && path)
            *pem = buffer_take(&content);
    }
    if (ok && *pem && !strstr(*pem, "-----BEGIN "))
        ok = error_set(err, "%s holds no PEM data", data ? data_key : path);
    free(path);
    free(data_key);
    return ok;
}

static const char *daemon_address(const struct section *cluster)
{
    const struct yaml *extensions = yaml_get(cluster->fields, "extensions");

    for (size_t i = 0; i < yaml_len(extensions); i++) {
        if (text_equal(field(yaml_at(extensions, i), "name"), "muster"))
            return field(yaml_get(yaml_at(extensions, i), "extension"), "server");
    }
    return NULL;
}

static bool take_cluster(const struct section *cluster, struct credentials *credentials,
                         struct error *err)
{
    const char *server = field(cluster->fields, "server");

    if (!server)
        return error_set(err, "server is missing");
    if (!strstr(server, "://"))
        credentials->server = xasprintf("https://%s", server);
    else if (text_starts_with(server, "https://") || text_starts_with(server, "http://"))
        credentials->server = xstrdup(server);
    else
        return error_set(err, "server \"%s\" is not an http or https URL", server);
    while (text_ends_with(credentials->server, "/"))
        credentials->server[strlen(credentials->server) - 1] = '\0';

    credentials->server_name = xstrdup(field(cluster->fields, "tls-server-name"));
    credentials->proxy = xstrdup(field(cluster->fields, "proxy-url"));
    credentials->daemon = xstrdup(daemon_address(cluster));
    credentials->insecure = flag(cluster->fields, "insecure-skip-tls-verify");
    /* libcurl takes a SOCKS proxy on localhost with a path to be a socket file. */
    if (!cluster->directory && credentials->proxy && !text_starts_with(credentials->proxy, "http"))
        return error_set(err, "proxy-url must be http or https here");
    return take_pem(cluster, "certificate-authority", &credentials->ca, err);
}

static bool take_exec(const struct section *user, struct exec_plugin *plugin, struct error *err)
{
    const struct yaml *exec = yaml_get(user->fields, "exec");
    const struct yaml *args = yaml_get(exec, "args");
    const struct yaml *env = yaml_get(exec, "env");
    const char *command = field(exec, "command");

    if (!exec)
        return true;
    if (!user->directory)
        return error_set(err, "exec is not allowed here: it runs a command");
    if (!command || !field(exec, "apiVersion"))
        return error_set(err, "exec needs a command and an apiVersion");

    bool relative = command[0] != '/' && strchr(command, '/');

    VEC_PUSH(&plugin->argv,
             relative ? xasprintf("%s/%s", user->directory, command) : xstrdup(command));
    for (size_t i = 0; i < yaml_len(args); i++) {
        const char *arg = yaml_at(args, i)->text;

        VEC_PUSH(&plugin->argv, xstrdup(arg ? arg : ""));
    }
    for (size_t i = 0; i < yaml_len(env); i++) {
        const char *name = field(yaml_at(env, i), "name");
        const char *value = field(yaml_at(env, i), "value");

        if (!name)
            return error_set(err, "exec.env[%zu] has no name", i);
        VEC_PUSH(&plugin->env, xasprintf("%s=%s", name, value ? value : ""));
    }
    plugin->api_version = xstrdup(field(exec, "apiVersion"));
    plugin->install_hint = xstrdup(field(exec, "installHint"));
    plugin->wants_cluster = flag(exec, "provideClusterInfo");
    return true;
}

static bool take_user(const struct section *user, struct credentials *credentials,
                      struct error *err)
{
    /* To ignore these would be to act as somebody else. */
    static const char *const unsupported[] = {"auth-provider", "username", "as"};
    const char *token = field(user->fields, "token");

    for (size_t i = 0; i < ARRAY_LEN(unsupported); i++) {
        const struct yaml *value = yaml_get(user->fields, unsupported[i]);

        if (value && !text_equal(value->text, ""))
            return error_set(err, "\"%s\" is not supported; use a token, a certificate or exec",
                             unsupported[i]);
    }
    if (token)
        credentials->token = xstrndup(token, strcspn(token, "\r\n"));
    if (!take_pem(user, "client-certificate", &credentials->certificate, err) ||
        !take_pem(user, "client-key", &credentials->key, err) ||
        !take_path(user, "tokenFile", &credentials->token_file, err) ||
        !take_exec(user, &credentials->exec, err))
        return false;
    if (!credentials->certificate != !credentials->key)
        return error_set(err, "client-certificate and client-key must be given together");
    return !credentials->token_file || credentials_read_token(credentials, err) || token;
}

bool kubeconfig_resolve(const struct kubeconfig_file *files, size_t count, const char *context,
                        struct credentials *credentials, struct error *err)
{
    struct file_set set = {files, count};
    struct section chosen = {0};
    struct section cluster = {0};
    struct section user = {0};

    for (size_t i = 0; !context && i < count; i++)
        context = field(yaml_first(files[i].yaml), "current-context");
    if (!context)
        return error_set(err, "current-context is not set");
    if (!find_section(set, "contexts", "context", context, &chosen, err))
        return false;

    const char *cluster_name = field(chosen.fields, "cluster");
    const char *user_name = field(chosen.fields, "user");
    const char *namespace = field(chosen.fields, "namespace");

    credentials->namespace = xstrdup(namespace ? namespace : "default");
    if (!find_section(set, "clusters", "cluster", cluster_name, &cluster, err) ||
        (user_name && !find_section(set, "users", "user", user_name, &user, err)))
        return false;
    if (!take_cluster(&cluster, credentials, err))
        return error_wrap(err, "cluster \"%s\"", cluster_name);
    return !user_name || take_user(&user, credentials, err) ||
           error_wrap(err, "user \"%s\"", user_name);
}
