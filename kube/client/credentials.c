#include "kube/client/credentials.h"

#include <libgen.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "kube/client/kubeconfig.h"

#define SERVICE_ACCOUNT_DIRECTORY "/var/run/secrets/kubernetes.io/serviceaccount"
#define SECRET_BYTES_MAX ((size_t)4 << 20)

struct kubeconfig_files {
    struct kubeconfig_file *items;
    size_t len;
    size_t cap;
};

static char *read_line(const char *path, struct error *err)
{
    struct buffer content = {0};

    if (!file_read(path, SECRET_BYTES_MAX, &content, err))
        return NULL;

    const char *start =
        buffer_text(&content) + strspn(buffer_text(&content), " \t\r\n\xef\xbb\xbf");
    char *line = *start ? xstrndup(start, strcspn(start, " \t\r\n")) : NULL;

    if (!line)
        error_set(err, "%s is empty", path);
    buffer_clear(&content);
    return line;
}

bool credentials_read_token(struct credentials *credentials, struct error *err)
{
    char *token = read_line(credentials->token_file, err);

    if (!token)
        return false;
    free(credentials->token);
    credentials->token = token;
    return true;
}

struct credentials *credentials_in_cluster(const char *host, const char *port,
                                           const char *directory, struct error *err)
{
    struct credentials *credentials = xcalloc(1, sizeof(*credentials));
    char *ca_path = xasprintf("%s/ca.crt", directory);
    char *namespace_path = xasprintf("%s/namespace", directory);
    char *namespace = read_line(namespace_path, NULL);
    struct buffer ca = {0};

    credentials->server =
        xasprintf(strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host, port);
    credentials->namespace = namespace ? namespace : xstrdup("default");
    credentials->in_cluster = true;
    credentials->token_file = xasprintf("%s/token", directory);
    if (credentials_read_token(credentials, err) &&
        file_read(ca_path, SECRET_BYTES_MAX, &ca, err)) {
        credentials->ca = buffer_take(&ca);
    } else {
        error_wrap(err, "cannot use the pod's service account");
        credentials_destroy(credentials);
        credentials = NULL;
    }
    free(ca_path);
    free(namespace_path);
    return credentials;
}

static bool add_file(struct kubeconfig_files *files, const char *path, struct error *err)
{
    struct yaml_file *yaml = yaml_read(path, err);

    if (!yaml)
        return error_wrap(err, "kubeconfig");

    char *copy = xstrdup(path);

    VEC_PUSH(files, (struct kubeconfig_file){yaml, xstrdup(dirname(copy))});
    free(copy);
    return true;
}

/* Like kubectl, passes over the files in the list that do not exist. */
static bool add_listed_files(struct kubeconfig_files *files, const char *list, struct error *err)
{
    char *copy = xstrdup(list);
    char *rest = copy;
    const char *path;
    bool ok = true;

    while (ok && (path = strsep(&rest, ":")))
        ok = access(path, F_OK) != 0 || add_file(files, path, err);
    free(copy);
    return ok &&
           (files->len > 0 || error_set(err, "KUBECONFIG names no file that exists: %s", list));
}

static struct credentials *resolve(const struct kubeconfig_file *files, size_t count,
                                   const char *context, struct error *err)
{
    struct credentials *credentials = xcalloc(1, sizeof(*credentials));

    if (kubeconfig_resolve(files, count, context, credentials, err))
        return credentials;
    credentials_destroy(credentials);
    return NULL;
}

static struct credentials *load_files(const char *paths, bool is_list, const char *context,
                                      struct error *err)
{
    struct kubeconfig_files files = {0};
    struct credentials *credentials = NULL;

    if (is_list ? add_listed_files(&files, paths, err) : add_file(&files, paths, err)) {
        credentials = resolve(files.items, files.len, context, err);
        if (!credentials)
            error_wrap(err, "kubeconfig: %s", paths);
    }
    VEC_EACH (file, &files) {
        yaml_destroy(file->yaml);
        free(file->directory);
    }
    VEC_CLEAR(&files);
    return credentials;
}

struct credentials *credentials_load(const char *path, const char *context, struct error *err)
{
    const char *list = getenv("KUBECONFIG");
    const char *host = getenv("KUBERNETES_SERVICE_HOST");
    const char *port = getenv("KUBERNETES_SERVICE_PORT");
    const char *home = getenv("HOME");

    if (!text_is_empty(path))
        return load_files(path, false, context, err);
    if (!text_is_empty(list))
        return load_files(list, true, context, err);
    if (!context && !text_is_empty(host) && !text_is_empty(port))
        return credentials_in_cluster(host, port, SERVICE_ACCOUNT_DIRECTORY, err);

    char *usual = xasprintf("%s/.kube/config", home ? home : "");
    struct credentials *credentials = NULL;

    if (access(usual, F_OK) == 0)
        credentials = load_files(usual, false, context, err);
    else
        error_set(err, "no cluster is configured: pass --kubeconfig, or set KUBECONFIG");
    free(usual);
    return credentials;
}

struct credentials *credentials_parse_untrusted(const char *text, size_t len, struct error *err)
{
    struct kubeconfig_file file = {.yaml = yaml_parse(text, len, err)};
    struct credentials *credentials = file.yaml ? resolve(&file, 1, NULL, err) : NULL;

    yaml_destroy(file.yaml);
    return credentials;
}

struct http_origin credentials_origin(const struct credentials *credentials)
{
    return (struct http_origin){
        .url = credentials->server,
        .ca = credentials->ca,
        .certificate = credentials->certificate,
        .key = credentials->key,
        .server_name = credentials->server_name,
        .proxy = credentials->proxy,
        .insecure = credentials->insecure,
    };
}

void credentials_destroy(struct credentials *credentials)
{
    if (!credentials)
        return;
    VEC_EACH (arg, &credentials->exec.argv)
        free(*arg);
    VEC_EACH (variable, &credentials->exec.env)
        free(*variable);
    VEC_CLEAR(&credentials->exec.argv);
    VEC_CLEAR(&credentials->exec.env);
    free(credentials->exec.api_version);
    free(credentials->exec.install_hint);
    free(credentials->server);
    free(credentials->namespace);
    free(credentials->ca);
    free(credentials->server_name);
    free(credentials->proxy);
    free(credentials->daemon);
    free(credentials->certificate);
    free(credentials->key);
    free(credentials->token);
    free(credentials->token_file);
    free(credentials);
}
