/* client.h - what the commands for people share: their common flags, and blocking requests to the
 * API server and to the daemon. A failing function leaves its cause in the client, and
 * client_finish() reports it. */
#ifndef MUSTER_CMD_CLIENT_CLIENT_H
#define MUSTER_CMD_CLIENT_CLIENT_H

#include "base/duration.h"
#include "cmd/flags.h"
#include "kube/client/login.h"
#include "net/json.h"

/* Beside EXIT_SUCCESS, EXIT_FAILURE and EXIT_USAGE. */
enum {
    EXIT_WOULD_WAIT = 3,
    EXIT_NOT_FOUND = 4,
    EXIT_REFUSED = 5,
    EXIT_UNREACHABLE = 6,
};

enum output {
    OUTPUT_TABLE,
    OUTPUT_WIDE,
    OUTPUT_JSON,
    OUTPUT_NAME,
    OUTPUT_CSV,
};

/* The flags that only some commands take. */
enum {
    TAKES_NAMESPACE = 1,
    TAKES_ALL_NAMESPACES = 2,
    TAKES_OUTPUT = 4,
    TAKES_OUTPUT_NAME = 8, /* -o name */
    TAKES_OUTPUT_CSV = 16,
};

/* Start from a zeroed struct, which must not move. */
struct client {
    const char *namespace; /* NULL for all of them */
    enum output output;

    struct error not_live; /* why the daemon did not answer an optional request, or "" */
    struct error problem;
    int exit_status;
    int http_status; /* of the latest reply, or 0 */

    const char *kubeconfig;
    const char *context;
    const char *server;
    const char *authority_file;
    const char *service;
    const char *token;
    int64_t timeout_ms;

    const char *service_scheme; /* "https:" or "", to go before its name; NULL until known */

    struct loop *loop;
    struct http_client *http;
    struct login login;      /* its credentials are NULL without a cluster */
    struct error no_cluster; /* why they are */
    struct task idle;
};

/* Like flags_parse(), with the common flags after the command's own. Then reads the kubeconfig.
 * Pair it with client_finish(). */
int client_start(struct client *client, const struct usage *usage, unsigned takes, int argc,
                 char **argv);

/* Prints the problem unless `ok`, frees everything, and returns the exit status. */
int client_finish(struct client *client, bool ok);

/* Returns false. */
bool client_fail(struct client *client, int exit_status, const char *format, ...) PRINTF_LIKE(3, 4);

enum client_peer {
    PEER_CLUSTER,
    PEER_DAEMON
};

struct client_request {
    enum client_peer peer;
    const char *path;
    const struct buffer *yaml; /* a body, which makes the request a POST */
    json_object *json;         /* likewise */
    bool patches;              /* `json` is a merge patch */
    bool deletes;
    bool optional; /* the command can do without the answer, so it gives up soon */

    /* If set, gets the body piece by piece, with no time limit. */
    void (*data)(void *context, const char *bytes, size_t len);

    /* If set, is asked every second or so whether to go on with the request, which fails if not. It
     * may send requests of its own. */
    bool (*goes_on)(void *context);
    void *context;
};

/* The reply, which the caller frees, or NULL. A streamed reply is an empty map. */
json_object *client_send(struct client *client, const struct client_request *request);

/* The items of every page as one array, which the caller frees; or NULL. */
json_object *client_list(struct client *client, const struct client_request *request);

/* Whom the API server takes the caller for. The caller frees the name. NULL on failure. */
char *client_user(struct client *client);

/* Waits, and then gives a daemon that did not answer another chance. */
void client_pause(struct client *client, int64_t ms);

/* For -o json and for an empty list: prints `items`, or that there are no `things`, and returns
 * true. Otherwise returns false, and the command prints its table. */
bool client_print_list(const struct client *client, json_object *items, const char *things);

/* Appends "?name=value" or "&name=value" to a path. Does nothing for a NULL `value`. */
void path_add_query(struct buffer *path, const char *name, const char *value);

/* Appends a slash and `text`, made safe. */
void path_add_segment(struct buffer *path, const char *text);

/* Appends "/api/v1/namespaces/NAMESPACE/PLURAL", or "/api/v1/PLURAL" for a NULL `namespace`. */
void path_add_core(struct buffer *path, const char *namespace, const char *plural);

#endif
