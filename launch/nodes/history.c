#include "launch/nodes/history.h"

#include <string.h>

#include "kube/decode/decode.h"

#define HISTORY_VERSION 1
#define FAILURES_MAX 8
#define JOBS_TO_SUSPECT 2
#define REFUSALS_TO_PROVE 3

void history_add(struct node_history *history, struct node_failure failure, int64_t now)
{
    for (size_t i = history->failures.len; i-- > 0;) {
        if (history->failures.items[i].job == failure.job) {
            failure.blame = MAX(failure.blame, history->failures.items[i].blame);
            VEC_REMOVE(&history->failures, i);
        }
    }
    if (history->failures.len == FAILURES_MAX)
        VEC_REMOVE(&history->failures, 0);
    VEC_PUSH(&history->failures, failure);
    history->failed_at = now;
}

bool history_blame(struct node_history *history, uint32_t template, enum blame blame)
{
    bool found = false;

    VEC_EACH (failure, &history->failures) {
        if (template && failure->template == template) {
            failure->blame = MAX(failure->blame, blame);
            found = true;
        }
    }
    return found;
}

bool history_is_suspect(const struct node_history *history)
{
    return history->failures.len >= JOBS_TO_SUSPECT || history->refusals >= REFUSALS_TO_PROVE;
}

const char *history_evidence(const struct node_history *history)
{
    const struct node_failure *first = NULL;

    if (!history_is_suspect(history))
        return NULL;
    if (history->refusals >= JOBS_TO_SUSPECT)
        return "its kubelet refuses pods";
    VEC_EACH (failure, &history->failures) {
        if (failure->blame == BLAME_NODE)
            return "jobs fail there, and one of them runs elsewhere";
        if (failure->blame == BLAME_JOB)
            continue;
        if (first && first->user != failure->user)
            return "the jobs of two users fail there";
        first = failure;
    }
    return NULL;
}

void history_forgive(struct node_history *history)
{
    VEC_CLEAR(&history->failures);
    history->refusals = 0;
}

static int64_t number_at(json_object *source, const char *key, int64_t most)
{
    return MIN(MAX(json_int(source, key, 0), 0), most);
}

static void read_source(struct node_history *history, json_object *source)
{
    JSON_EACH (each, json_array(source, "failures")) {
        history_add(history,
                    (struct node_failure){(uint32_t)number_at(each.value, "job", UINT32_MAX),
                                          (uint32_t)number_at(each.value, "user", UINT32_MAX),
                                          (uint32_t)number_at(each.value, "template", UINT32_MAX),
                                          (enum blame)number_at(each.value, "blame", BLAME_NODE)},
                    0);
    }
    history->refusals = number_at(source, "refusals", INT32_MAX);
    history->failed_at = number_at(source, "failedAt", INT64_MAX / 2);
    history->quarantines = number_at(source, "quarantines", INT32_MAX);
    history->until = number_at(source, "until", INT64_MAX / 2);
}

void history_read(struct node_history *history, json_object *node)
{
    const char *text = annotation_of(node, HISTORY_KEY);
    json_object *source = text ? json_parse(text, strlen(text), NULL) : NULL;

    if (json_int(source, "version", 0) == HISTORY_VERSION)
        read_source(history, source);
    json_free(source);
}

void history_write(const struct node_history *history, json_object *patch)
{
    json_object *out = json_object_new_object();
    bool is_empty = !history->failures.len && !history->quarantines;

    json_set_int(out, "version", HISTORY_VERSION);
    VEC_EACH (failure, &history->failures) {
        json_object *item = json_push_map(json_ensure_array(out, "failures"));

        json_set_int(item, "job", failure->job);
        json_set_int(item, "user", failure->user);
        json_set_int(item, "template", failure->template);
        json_set_int(item, "blame", failure->blame);
    }
    json_set_int(out, "refusals", history->refusals);
    json_set_int(out, "failedAt", history->failed_at);
    json_set_int(out, "quarantines", history->quarantines);
    json_set_int(out, "until", history->until);
    json_set_text(patch, "metadata.annotations." HISTORY_KEY,
                  is_empty ? NULL : json_dump(out, NULL));
    json_free(out);
}
