/* call.h - one request, from its route to the end of its reply.
 *
 * A handler either answers, which frees the call, or leaves it to something that will. If the
 * client goes first, the call is freed, and all that it waits for is cancelled. */
#ifndef MUSTER_API_CALL_H
#define MUSTER_API_CALL_H

#include "api/pacer.h"
#include "api/writer.h"
#include "kube/client/client.h"
#include "net/http_server.h"
#include "queue/acl.h"

#define JSON_TYPE "application/json; charset=UTF-8"
#define PAGE_DEFAULT 100
#define PAGE_MAX 1000

struct call;

typedef void call_step(struct call *call);

/* Writes a little more to `out`, and returns whether there is more to come. */
typedef bool call_source(struct call *call);

struct call {
    struct api *api;
    struct http_exchange *exchange;
    const struct route *route;
    struct names params; /* what the route's wildcards matched */
    bool must_log_in;
    json_object *user;  /* as a TokenReview gave it; NULL if anonymous */
    size_t first_right; /* see review_first_right() */
    struct writer out;

    /* For a handler that goes on over several turns. `release` gets `data` when the call ends. */
    void *data;
    void (*release)(void *data);
    struct kube_calls requests;
    struct link link;

    /* Kept by call.c, review.c and snapshot.c. */
    struct piece piece;
    call_step *next;
    struct review *review;
    int (*work)(struct call *call);
    bool streaming;
    call_source *source;
    size_t cursor; /* for the source, from 0 */
    struct names keys;
    void (*write_item)(struct call *call, const char *key);
    const char *tail;
};

struct call *call_create(struct api *api, struct http_exchange *exchange);

/* Runs `step` when the pacer gets to it. */
void call_continue(struct call *call, call_step *step);

/* Answers with what has been written to `out`. */
void call_reply(struct call *call);
void call_reply_as(struct call *call, int status, const char *content_type);

/* Answers with an error. Returns false. */
bool call_fail(struct call *call, int status, const char *format, ...) PRINTF_LIKE(3, 4);

/* Passes on a refusal of the API server; one that is muster's own trouble becomes 502. */
void call_fail_for(struct call *call, const struct kube_reply *reply);

/* Replaces `out` with an error's body. */
void write_error(struct writer *out, int status, const char *format, va_list args)
    PRINTF_LIKE(3, 0);

/* Sends `out` and then what `source` writes, in slices, as fast as the client reads. The cluster
 * changes between slices, so a source keeps names and no pointers. */
void call_stream(struct call *call, const char *content_type, call_source *source);

/* The same for JSON: `write_item` gets each of `call->keys`, and `tail` follows. */
void call_stream_items(struct call *call, void (*write_item)(struct call *call, const char *key),
                       const char *tail);

/* Starts a reply that the handler feeds itself. `drained` gets the call, and may be NULL. */
void call_open_stream(struct call *call, const char *content_type, loop_callback *drained);

/* Sends `out` and empties it. Returns how many bytes the client has yet to take. */
size_t call_flush(struct call *call);
void call_end_stream(struct call *call, bool complete);

/* NULL if the parameter is absent or empty. */
const char *call_query(const struct call *call, const char *name);

/* These leave the target as it is if the parameter is absent. For a bad value they answer the call
 * and return false. `choices` ends with NULL. */
bool call_query_int(struct call *call, const char *name, int64_t least, int64_t most,
                    int64_t *value);
bool call_query_choice(struct call *call, const char *name, const char *const *choices, int *index);
bool call_query_choices(struct call *call, const char *name, const char *const *choices,
                        unsigned *bits); /* of words joined by commas */
bool call_query_flag(struct call *call, const char *name, bool *flag);

struct page {
    size_t offset;
    size_t limit;
    int sort;      /* an index into the orders */
    int direction; /* 1, or -1 for reversed */
};

/* Likewise. `orders` may be NULL. */
bool call_query_page(struct call *call, const char *const *orders, struct page *page);

/* Where the page ends in a list of `total`; never before its offset. */
size_t page_end(const struct page *page, size_t total);

/* Writes `total` and `offset`, and opens the list of items. */
void begin_page(struct writer *out, const struct page *page, size_t total);

#endif
