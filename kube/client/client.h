/* client.h - a connection to one Kubernetes API server. A process may have several.
 *
 * Requests wait in a queue per priority and go out concurrently on reused connections, so two
 * requests may be applied in either order. Throttled requests, and those that provably did not
 * reach the server, are retried here. No callback runs from inside the call that caused it. */
#ifndef MUSTER_KUBE_CLIENT_CLIENT_H
#define MUSTER_KUBE_CLIENT_CLIENT_H

#include "base/list.h"
#include "net/json.h"

struct credentials;
struct kube_client;
struct kube_stream;
struct loop;

/* Takes over `credentials`. */
struct kube_client *kube_client_create(struct loop *loop, struct credentials *credentials);

/* Another client of the same server, which has only the rights of `token`. */
struct kube_client *kube_client_with_token(const struct kube_client *client, const char *token);

/* Drops what is unfinished, without callbacks. Close streams and informers first. Accepts NULL. */
void kube_client_destroy(struct kube_client *client);

struct loop *kube_client_loop(const struct kube_client *client);
const char *kube_client_server(const struct kube_client *client);

/* Why the server cannot be used just now, or NULL. Borrowed until the next loop turn. */
const char *kube_client_problem(const struct kube_client *client);

/* `guard` is asked just before each write leaves, dry runs, unguarded ones and KUBE_PRIORITY_LEASE
 * aside. It returns NULL to allow it, or why not: the request then fails with the reason
 * "WriteRefused". */
typedef const char *kube_write_guard(void *context);
void kube_client_guard_writes(struct kube_client *client, kube_write_guard *guard, void *context);

/* What the guard says now. */
const char *kube_client_write_refusal(const struct kube_client *client);

/* When a write of KUBE_PRIORITY_NORMAL or KUBE_PRIORITY_BIND last left or was answered. */
int64_t kube_client_busy_at(const struct kube_client *client);

/* A delay that nobody would notice just now, and for which work may wait to be done in batches. It
 * is 0 unless requests outnumber the connections, and then a twelfth of the time that the last
 * reply took, up to 10 ms. */
int64_t kube_client_slack_ms(const struct kube_client *client);

struct kube_client_stats {
    uint64_t reads;     /* sent, retries included */
    uint64_t writes;    /* likewise */
    uint64_t errors;    /* no reply, or status 500 and above */
    uint64_t throttled; /* status 429 */
    size_t unfinished;  /* requests queued or under way */
};

struct kube_client_stats kube_client_stats(const struct kube_client *client);

/* For a process that is stopping: turns the loop until no request is unfinished. */
void kube_client_await(struct kube_client *client, int64_t most_ms);

enum kube_method {
    KUBE_GET,
    KUBE_POST,
    KUBE_PUT,
    KUBE_DELETE,
    KUBE_MERGE_PATCH,
    KUBE_STRATEGIC_PATCH,
    KUBE_JSON_PATCH,
};

enum kube_priority {
    KUBE_PRIORITY_EVENT = -2,
    KUBE_PRIORITY_STATUS = -1,
    KUBE_PRIORITY_NORMAL = 0, /* pods, services, reads */
    KUBE_PRIORITY_BIND = 1,
    KUBE_PRIORITY_LEASE = 2, /* never waits for a connection */
};

/* Everything in it is borrowed for the length of the callback. */
struct kube_reply {
    int status;          /* the HTTP status, or 0 without a reply: a write may then have happened */
    bool ok;             /* status 2xx */
    const char *reason;  /* on failure "NotFound", "AlreadyExists", "Conflict"...; never NULL */
    const char *message; /* on failure a sentence for people; never NULL */
    const char *text;    /* the body */
    size_t len;
    int64_t retry_after_ms; /* 0 unless the server named a time */
    json_object *parsed;    /* use kube_reply_json() */
};

/* The body, parsed on first use and without managedFields; NULL if it is not JSON. Borrowed. */
json_object *kube_reply_json(struct kube_reply *reply);

/* True if the same request may succeed later: no reply, 401, 429, or 500 and above. */
bool kube_reply_is_transient(const struct kube_reply *reply);

/* The unfinished requests of one owner. A zeroed struct is empty; it must not move. */
struct kube_calls {
    struct list list;
};

typedef void kube_callback(void *context, struct kube_reply *reply);

struct kube_request {
    enum kube_method method;
    enum kube_priority priority;
    json_object *body;   /* taken over; may be NULL */
    bool dry_run;        /* adds dryRun=All */
    bool unguarded;      /* a write that a replica may make without leading */
    bool repeatable;     /* harmless to apply twice, so also retried after a lost reply or a 5xx */
    bool once;           /* no retries, as for an Eviction, whose 429 is an answer */
    int64_t timeout_ms;  /* per try; 0 means 30 s */
    kube_callback *done; /* called exactly once unless cancelled; may be NULL */
    void *context;       /* passed to `done` */
    void (*release)(void *data); /* if set, gets `context` after `done` or on cancellation */
    struct kube_calls *owner;    /* may be NULL if `context` outlives the client */
};

/* Sends `request` to a path such as "/api/v1/namespaces/%s/pods". Pass any text that the API
 * server has not validated as a name through http_escape(). */
void kube_send(struct kube_client *client, const struct kube_request *request, const char *path,
               ...) PRINTF_LIKE(3, 4);

/* No callback of these requests will run. Those still queued are never sent; those under way
 * may still take effect. Safe from any callback. */
void kube_calls_cancel(struct kube_calls *calls);

/* A request no longer counts once its callback starts. */
size_t kube_calls_pending(const struct kube_calls *calls);

struct kube_stream_handler {
    /* The next bytes of a 2xx body, split anywhere. The first call comes as soon as the stream is
     * open, perhaps with none. */
    void (*data)(void *context, const char *bytes, size_t len);
    /* `reply->ok` if the body ended cleanly. The stream is freed after this. */
    void (*ended)(void *context, struct kube_reply *reply);
};

/* A GET on a connection of its own, never retried: a list, a watch or a log. `timeout_ms` limits
 * the whole exchange, and 0 means no limit. `handler` must outlive the stream. */
struct kube_stream *kube_stream_open(struct kube_client *client, const char *path,
                                     int64_t timeout_ms, const struct kube_stream_handler *handler,
                                     void *context);

/* Stops reading while whoever gets the data catches up. */
void kube_stream_pause(struct kube_stream *stream, bool paused);

/* Ends the stream without a callback. Accepts NULL, and is safe from `data`. */
void kube_stream_close(struct kube_stream *stream);

#endif
