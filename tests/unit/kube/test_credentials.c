/* Nothing here connects to the servers that it names. */
#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "kube/client/credentials.h"
#include "tests/unit/check.h"

#define PEM "-----BEGIN X-----\n"
#define PEM_BASE64 "LS0tLS1CRUdJTiBYLS0tLS0K"
#define CONFIG(cluster, user)                                                     \
    "current-context: x\ncontexts: [{name: x, context: {cluster: c, user: u}}]\n" \
    "clusters: [{name: c, cluster: {" cluster "}}]\nusers: [{name: u, user: {" user "}}]\n"
#define SERVER "server: 'https://a.test:6443/'"

static char directory[] = "/tmp/muster-credentials-XXXXXX";
static VEC(char *) paths;

static const char *write_file(const char *name, const char *text)
{
    char *path = xasprintf("%s/%s", directory, name);
    FILE *file = fopen(path, "w");

    assert_non_null(file);
    fputs(text, file);
    fclose(file);
    VEC_PUSH(&paths, path);
    return path;
}

static void test_files_are_found_beside_the_kubeconfig(void **state)
{
    const char *path = write_file(
        "config",
        "\xef\xbb\xbf" CONFIG(SERVER ", certificate-authority: ca.pem, tls-server-name: k",
                              "client-certificate-data: " PEM_BASE64 ",\r\n"
                              " client-key: ca.pem, tokenFile: token, exec: {"
                              "command: bin/login, args: [-n, 1, ''], apiVersion: v, "
                              "env: [{name: A, value: b}]}"));

    (void)state;
    write_file("ca.pem", PEM);
    write_file("token", "secret\r\n");

    struct credentials *credentials = credentials_load(path, NULL, NULL);

    assert_non_null(credentials);
    assert_string_equal(credentials->server, "https://a.test:6443");
    assert_string_equal(credentials->server_name, "k");
    assert_string_equal(credentials->namespace, "default");
    assert_string_equal(credentials->ca, PEM);
    assert_string_equal(credentials->certificate, PEM);
    assert_string_equal(credentials->token, "secret");
    assert_contains(credentials->exec.argv.items[0], directory);
    assert_int_equal(credentials->exec.argv.len, 4);
    assert_string_equal(credentials->exec.env.items[0], "A=b");
    credentials_destroy(credentials);
}

static void test_the_first_file_of_a_list_wins(void **state)
{
    const char *first = write_file("first", "users: [{name: u, user: {token: first}}]\ncontexts: "
                                            "[{name: y, context: {cluster: c, namespace: n}}]");
    const char *second = write_file("second", CONFIG(SERVER, "token: second"));
    char *list = xasprintf("%s/absent::%s:%s", directory, first, second);

    (void)state;
    setenv("KUBECONFIG", list, 1);

    struct credentials *current = credentials_load(NULL, NULL, NULL);
    struct credentials *named = credentials_load(NULL, "y", NULL);

    assert_string_equal(current->token, "first");
    assert_string_equal(named->namespace, "n");
    assert_null(named->token);
    credentials_destroy(current);
    credentials_destroy(named);
    free(list);
}

static void test_a_service_account(void **state)
{
    struct error err;

    (void)state;
    write_file("token", "old\n");
    assert_null(credentials_in_cluster("::1", "443", directory, &err));
    assert_contains(err.text, "ca.crt");
    write_file("ca.crt", PEM);
    write_file("namespace", "gpu");

    struct credentials *credentials = credentials_in_cluster("::1", "443", directory, NULL);

    assert_string_equal(credentials->server, "https://[::1]:443");
    assert_string_equal(credentials->namespace, "gpu");
    write_file("token", "");
    assert_false(credentials_read_token(credentials, NULL));
    assert_string_equal(credentials->token, "old");
    write_file("token", "new");
    assert_true(credentials_read_token(credentials, NULL));
    assert_string_equal(credentials->token, "new");
    credentials_destroy(credentials);
}

static const struct refusal_case {
    const char *name;
    const char *text;
    const char *error;
} broken[] = {
    {"an empty file", "", "current-context is not set"},
    {"not YAML", "a: [", "line "},
    {"an unknown context", "current-context: x", "no context named \"x\""},
    {"no server", CONFIG("", ""), "cluster \"c\": server is missing"},
    {"another scheme", CONFIG("server: 'ftp://a.test'", ""), "not an http or https URL"},
    {"bad base64", CONFIG(SERVER ", certificate-authority-data: '%%%%'", ""), "not valid base64"},
    {"base64 of something else", CONFIG(SERVER ", certificate-authority-data: YQ==", ""), "no PEM"},
    {"a missing file", CONFIG(SERVER, "client-key: absent.pem"), "absent.pem"},
    {"half a pair", CONFIG(SERVER, "client-key-data: " PEM_BASE64), "given together"},
    {"impersonation", CONFIG(SERVER, "token: t, as: other"), "\"as\" is not supported"},
};

static void test_broken(void **state)
{
    const struct refusal_case *c = *state;
    const char *path = write_file("broken", c->text);
    struct error err;

    assert_null(credentials_load(path, NULL, &err));
    assert_contains(err.text, path);
    assert_contains(err.text, c->error);
}

static const struct refusal_case untrusted[] = {
    {"inline data", CONFIG(SERVER ", certificate-authority-data: " PEM_BASE64, "token: t"), NULL},
    {"a command", CONFIG(SERVER, "exec: {command: login, apiVersion: v}"), "exec is not allowed"},
    {"a token file", CONFIG(SERVER, "tokenFile: token"), "tokenFile is not allowed"},
    {"a key file", CONFIG(SERVER, "client-key: ca.pem"), "client-key is not allowed"},
    {"a CA file", CONFIG(SERVER ", certificate-authority: ca.pem", ""), "is not allowed"},
    {"a SOCKS proxy", CONFIG(SERVER ", proxy-url: 'socks5://a.test'", ""), "must be http"},
};

static void test_untrusted(void **state)
{
    const struct refusal_case *c = *state;
    struct error err;
    struct credentials *credentials = credentials_parse_untrusted(c->text, strlen(c->text), &err);

    assert_int_equal(credentials == NULL, c->error != NULL);
    if (c->error)
        assert_contains(err.text, c->error);
    credentials_destroy(credentials);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_files_are_found_beside_the_kubeconfig),
        cmocka_unit_test(test_the_first_file_of_a_list_wins),
        cmocka_unit_test(test_a_service_account),
    };

    if (!mkdtemp(directory))
        return EXIT_FAILURE;

    int failed = cmocka_run_group_tests(tests, NULL, NULL) + RUN_TABLE(test_broken, broken) +
                 RUN_TABLE(test_untrusted, untrusted);

    VEC_EACH (path, &paths) {
        unlink(*path);
        free(*path);
    }
    VEC_CLEAR(&paths);
    rmdir(directory);
    return failed;
}
