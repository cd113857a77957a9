#include "kube/client/login.h"

#include <gnutls/gnutls.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/duration.h"
#include "base/text.h"
#include "net/child.h"
#include "net/json.h"
#include "net/timestamp.h"

#define TOKEN_FILE_PERIOD_MS MINUTE_MS
#define PLUGIN_TIMEOUT_MS (2 * MINUTE_MS)
/* The least time between two runs of the plugin. */
#define PLUGIN_PAUSE_MS SECOND_MS

static int64_t now(const struct login *login)
{
    return loop_now(login->on_change->loop);
}

void login_init(struct login *login, struct credentials *credentials, struct task *on_change)
{
    *login = (struct login){.credentials = credentials, .on_change = on_change};
}

void login_clear(struct login *login)
{
    child_cancel(login->plugin);
    credentials_destroy(login->credentials);
}

static void replace(char **slot, const char *text)
{
    free(*slot);
    *slot = text_is_empty(text) ? NULL : xstrdup(text);
}

static bool take_status(struct login *login, json_object *status, struct error *err)
{
    struct credentials *credentials = login->credentials;
    const char *token = json_text_or_empty(status, "token");
    const char *certificate = json_text_or_empty(status, "clientCertificateData");
    const char *key = json_text_or_empty(status, "clientKeyData");

    if (!*token && !(*certificate && *key))
        return error_set(err, "its status has neither a token nor a certificate and key");
    if (strpbrk(token, "\r\n"))
        return error_set(err, "its token holds a line break");
    replace(&credentials->token, token);
    if (*certificate && *key) {
        replace(&credentials->certificate, certificate);
        replace(&credentials->key, key);
    }
    login->stale_at = timestamp_parse(json_text(status, "expirationTimestamp"), TIME_NEVER);
    return true;
}

static bool take_output(struct login *login, const struct buffer *output, struct error *err)
{
    json_object *reply = json_parse(buffer_text(output), output->len, err);
    bool ok = reply ? take_status(login, json_map(reply, "status"), err)
                    : error_wrap(err, "it printed no ExecCredential");

    json_free(reply);
    return ok;
}

static void on_plugin_done(void *context, const char *problem, const struct buffer *output)
{
    struct login *login = context;
    const struct exec_plugin *exec = &login->credentials->exec;
    struct error err;
    bool ok = problem ? error_set(&err, "%s", problem) : take_output(login, output, &err);

    login->problem.text[0] = '\0';
    if (!ok)
        error_set(&login->problem, "the credential plugin %s failed: %s%s%s", exec->argv.items[0],
                  err.text, exec->install_hint ? ". " : "",
                  exec->install_hint ? exec->install_hint : "");
    login->plugin = NULL;
    login->renewed_at = now(login);
    login->stale_at = MAX(login->stale_at, login->renewed_at + PLUGIN_PAUSE_MS);
    task_schedule(login->on_change);
}

static json_object *describe_cluster(const struct credentials *credentials)
{
    json_object *cluster = JSON_OF("server", credentials->server, "tls-server-name",
                                   credentials->server_name, "proxy-url", credentials->proxy);
    const char *ca = credentials->ca ? credentials->ca : "";
    gnutls_datum_t plain = {(unsigned char *)ca, (unsigned)strlen(ca)};
    gnutls_datum_t encoded;

    if (credentials->insecure)
        json_set_flag(cluster, "insecure-skip-tls-verify", true);
    if (*ca && gnutls_base64_encode2(&plain, &encoded) == 0) {
        json_set(cluster, "certificate-authority-data",
                 json_object_new_string_len((char *)encoded.data, (int)encoded.size));
        gnutls_free(encoded.data);
    }
    return cluster;
}

static char *exec_info(const struct credentials *credentials)
{
    json_object *info =
        JSON_OF("apiVersion", credentials->exec.api_version, "kind", "ExecCredential");

    json_set_flag(info, "spec.interactive", false);
    if (credentials->exec.wants_cluster)
        json_set(info, "spec.cluster", describe_cluster(credentials));

    char *variable = xasprintf("KUBERNETES_EXEC_INFO=%s", json_dump(info, NULL));

    json_free(info);
    return variable;
}

static bool is_overridden(const char *variable, char *const *settings, size_t count)
{
    size_t len = strcspn(variable, "=") + 1;

    for (size_t i = 0; i < count; i++) {
        if (strncmp(variable, settings[i], len) == 0)
            return true;
    }
    return false;
}

static void start_plugin(struct login *login)
{
    const struct exec_plugin *exec = &login->credentials->exec;
    char *info = exec_info(login->credentials);
    VEC(char *) argv = {0};
    VEC(char *) env = {0};

    VEC_EACH (arg, &exec->argv)
        VEC_PUSH(&argv, *arg);
    VEC_PUSH(&argv, NULL);
    VEC_PUSH(&env, info);
    VEC_EACH (variable, &exec->env)
        VEC_PUSH(&env, *variable);
    for (char **variable = environ; *variable; variable++) {
        if (!is_overridden(*variable, env.items, exec->env.len + 1))
            VEC_PUSH(&env, *variable);
    }
    VEC_PUSH(&env, NULL);

    struct child_spec spec = {argv.items, env.items, PLUGIN_TIMEOUT_MS, on_plugin_done, login};

    login->plugin = child_start(login->on_change->loop, &spec);
    VEC_CLEAR(&argv);
    VEC_CLEAR(&env);
    free(info);
}

enum login_state login_check(struct login *login)
{
    struct credentials *credentials = login->credentials;

    if (!login->plugin && now(login) >= login->stale_at) {
        if (credentials->exec.argv.len > 0) {
            start_plugin(login);
        } else if (credentials->token_file) {
            /* A file caught in mid-change leaves the old token, which may still be good. */
            credentials_read_token(credentials, NULL);
            login->renewed_at = now(login);
            login->stale_at = login->renewed_at + TOKEN_FILE_PERIOD_MS;
        }
    }
    if (login->plugin)
        return LOGIN_PENDING;
    return login->problem.text[0] ? LOGIN_FAILED : LOGIN_READY;
}

bool login_refused(struct login *login, int64_t sent_at)
{
    if (sent_at >= login->renewed_at)
        login->stale_at = 0;
    return login->credentials->token_file || login->credentials->exec.argv.len > 0;
}
