#include "workload/gathering.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/strmap.h"
#include "base/text.h"
#include "sched/specs.h"
#include "workload/replication.h"
#include "workload/routing.h"

/* Each costs a dry run. */
#define SOURCES_MAX 256

static bool is_a(json_object *manifest, const char *version, const char *kind)
{
    return json_text_is(manifest, "apiVersion", version) && json_text_is(manifest, "kind", kind);
}

json_object *manifest_pod(json_object *manifest)
{
    if (is_a(manifest, "v1", "Pod"))
        return manifest;
    if (is_a(manifest, "batch/v1", "Job") || is_a(manifest, "apps/v1", "Deployment") ||
        is_a(manifest, "apps/v1", "StatefulSet"))
        return json_map(manifest, "spec.template");
    return NULL;
}

/* How many pods it makes before any of them runs. */
static int64_t count_pods(json_object *manifest)
{
    int64_t count = replicas_wanted(manifest);

    if (json_text_is(manifest, "kind", "Job"))
        count = MIN(json_int(manifest, "spec.parallelism", 1),
                    json_int(manifest, "spec.completions", INT32_MAX));
    else if (json_text_is(manifest, "kind", "StatefulSet") &&
             !json_text_is(manifest, "spec.podManagementPolicy", "Parallel"))
        count = MIN(count, 1);
    return MIN(MAX(count, 0), INT32_MAX);
}

/* Leaves out what tells one rank from the next, and has no bearing on its place. */
static json_object *likeness_of(json_object *manifest)
{
    static const char *const own[] = {"env", "command", "args"};
    json_object *copy = json_copy(manifest);

    json_remove(copy, "metadata.name");
    json_remove(copy, "spec.hostname");
    JSON_EACH (container, json_array(copy, "spec.containers")) {
        for (size_t i = 0; i < ARRAY_LEN(own); i++)
            json_remove(container.value, own[i]);
    }
    return copy;
}

static void add_source(json_object *sources, struct strmap *by_likeness, json_object *manifest)
{
    json_object *likeness = likeness_of(manifest);
    const char *key = json_dump(likeness, NULL);
    json_object *source = strmap_get(by_likeness, key);

    if (!source) {
        source = json_push_map(sources);
        json_set(source, "manifest", json_copy(manifest));
        strmap_put(by_likeness, key, source);
    }
    json_set_int(source, "count", json_int(source, "count", 0) + count_pods(manifest));
    json_free(likeness);
}

static bool is_in_group(const struct gathering *gathering, json_object *group,
                        json_object *manifest)
{
    const char *name = gathering->group_of(manifest_pod(manifest));
    const char *namespace = json_text(manifest, "metadata.namespace");

    return name && json_text_is(group, "metadata.name", name) && count_pods(manifest) > 0 &&
           (text_is_empty(namespace) || json_text_is(group, "metadata.namespace", namespace));
}

bool gathering_fill(const struct gathering *gathering, json_object *group, json_object *manifests,
                    struct error *err)
{
    json_object *sources = json_object_new_array();
    struct strmap by_likeness = {0};

    JSON_EACH (each, manifests) {
        if (is_in_group(gathering, group, each.value))
            add_source(sources, &by_likeness, each.value);
    }
    strmap_clear(&by_likeness, NULL);
    json_set(group, SOURCES_KEY, sources);
    return json_len(sources) <= SOURCES_MAX ||
           error_set(err, "a group can be tried with at most %d pods that differ", SOURCES_MAX);
}

/* As the roles of real pods are named. */
static const char *name_next_set(struct outline *outline)
{
    char *name = outline->sets.len ? xasprintf(DEFAULT_SET "-%zu", outline->sets.len + 1)
                                   : xstrdup(DEFAULT_SET);
    json_object *kept = outline_keep(outline, json_object_new_string(name));

    free(name);
    return json_text(kept, "");
}

static bool check_queues(const struct outline *outline, struct error *err)
{
    static const char *const keys[] = {QUEUE_LABEL, KUEUE_QUEUE_LABEL};

    VEC_EACH (set, &outline->sets) {
        for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
            if (!text_equal(mark_of(set->template, keys[i]),
                            mark_of(outline->sets.items[0].template, keys[i])))
                return error_set(err, "the group's pods disagree on %s", keys[i]);
        }
    }
    return true;
}

bool gathering_read(json_object *group, int64_t minimum, struct outline *outline, struct error *err)
{
    int64_t total = 0;

    JSON_EACH (source, json_array(group, SOURCES_KEY)) {
        json_object *pod = manifest_pod(json_map(source.value, "manifest"));
        int64_t count = json_int(source.value, "count", 0);
        struct pod_set *set = outline_add_servers(outline, name_next_set(outline), pod, count);

        set->minimum = MIN(count, MAX(minimum - total, 0));
        total += count;
    }
    if (total < minimum)
        return error_set(err, "%s %s needs %" PRId64 " pod%s at once, and the text makes %" PRId64,
                         json_text_or_empty(group, "kind"),
                         json_text_or_empty(group, "metadata.name"), minimum, text_plural(minimum),
                         total);
    if (names_a_queue(group))
        return job_request_read_plain(&outline->request, group, NULL, err);
    return check_queues(outline, err) &&
           job_request_read_plain(&outline->request, outline->sets.items[0].template, NULL, err);
}
