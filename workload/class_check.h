/* class_check.h - whether a job's pods would be allowed the PriorityClass that the job names for
 * itself. A dry-run pod with that class asks, so every policy and webhook has its say. */
#ifndef MUSTER_WORKLOAD_CLASS_CHECK_H
#define MUSTER_WORKLOAD_CLASS_CHECK_H

#include "workload/shapes.h"

struct class_client {
    /* A pod like the job's, for the check to free. NULL if the job can no longer give one. */
    json_object *(*build_pod)(void *owner);

    /* The answer has changed. It must not call this module. */
    void (*answered)(void *owner);

    void (*warn)(void *owner, const char *reason, const char *text);
};

/* Set `client` and `owner`, and zero the rest. It must not move. */
struct class_check {
    const struct class_client *client;
    void *owner;
    struct shape_use use;
    char *probe;
    const char *judged; /* an atom: the class of the last answer, or NULL */
    bool is_granted;
    int64_t doubted_at; /* when the latest refusal that did not count was asked for; else 0 */
};

/* Asks unless the answer is cached. False, with the cause, while `class` has had none. `why` is
 * NULL if the job is not ready for another cause. */
bool class_check_ask(struct class_check *check, struct shape_cache *cache, const char *class,
                     struct error *why);

/* The class that the last answer allowed, or NULL. It stands until the next answer, so that an edit
 * does not lower a running job for a moment. */
const char *class_check_granted(const struct class_check *check);

/* Whether a first dry run is under way. */
bool class_check_is_awaited(const struct class_check *check);

/* Repeats no more dry runs, and keeps the last answer. */
void class_check_stop(struct class_check *check);

/* Forgets that too. The check may be used again. */
void class_check_clear(struct class_check *check);

#endif
