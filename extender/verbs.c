/* verbs.c - puts filter, prioritize and preempt to the core, and writes their replies. */
#include "extender/verbs.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/text.h"
#include "extender/probe.h"
#include "kube/driver.h"
#include "kube/mirror/mirror.h"

/* What filter and prioritize are asked. */
struct question {
    struct decoded_pod pod;
    struct texts nodes;       /* borrowed from the request */
    json_object *whole_nodes; /* in place of names, from a scheduler without nodeCacheCapable */
};

static bool read_pod(const struct cluster_link *link, json_object *request, struct decoded_pod *pod,
                     struct error *err)
{
    static const char *const needed[] = {"metadata.uid", "metadata.namespace", "metadata.name"};
    json_object *object = json_map(request, "Pod");

    if (!object)
        return error_set(err, "Pod is missing");
    for (size_t i = 0; i < ARRAY_LEN(needed); i++) {
        if (text_is_empty(json_text(object, needed[i])))
            return error_set(err, "Pod.%s is missing", needed[i]);
    }
    return mirror_decode_pod(link->mirror, object, pod, err) || error_wrap(err, "Pod");
}

static bool read_question(const struct cluster_link *link, struct verb_request *request,
                          struct question *question, struct error *err)
{
    if (!read_pod(link, request->json, &question->pod, err))
        return false;
    if (!request->has_node_names) {
        question->whole_nodes = json_array(request->json, "Nodes.items");
        if (!question->whole_nodes)
            return error_set(err, "NodeNames must be a list of names, or Nodes a list of nodes");
        if (!texts_read(&request->node_names, question->whole_nodes, "metadata.name"))
            return error_set(err, "Nodes holds a node without a name");
    }
    question->nodes = request->node_names;
    return true;
}

static void separate(struct buffer *out)
{
    char last = out->data[out->len - 1];

    if (last != '[' && last != '{')
        buffer_append(out, ",", 1);
}

static void write_passed(struct buffer *out, const struct question *question,
                         const char *const *refusals)
{
    buffer_puts(out, question->whole_nodes ? "\"Nodes\":{\"items\":[" : "\"NodeNames\":[");
    for (size_t i = 0; i < question->nodes.len; i++) {
        if (refusals[i])
            continue;
        separate(out);
        if (question->whole_nodes)
            buffer_puts(out, json_dump(json_item(question->whole_nodes, i), NULL));
        else
            json_write_text(out, question->nodes.items[i]);
    }
    buffer_puts(out, question->whole_nodes ? "]}" : "]");
}

/* As unresolvable, since evicting pods frees no held room and would leave a nomination there. */
static void write_refused(struct buffer *out, const struct question *question,
                          const char *const *refusals)
{
    struct buffer quoted = {0};
    const char *last = NULL;

    buffer_puts(out, "\"FailedAndUnresolvableNodes\":{");
    for (size_t i = 0; i < question->nodes.len; i++) {
        if (!refusals[i])
            continue;
        /* Nodes share reasons. Quoting each anew would add 15% to filter-bench's instructions. */
        if (refusals[i] != last) {
            last = refusals[i];
            buffer_truncate(&quoted, 0);
            buffer_puts(&quoted, ":");
            json_write_text(&quoted, last);
        }
        separate(out);
        json_write_text(out, question->nodes.items[i]);
        buffer_append(out, quoted.data, quoted.len);
    }
    buffer_puts(out, "}");
    buffer_clear(&quoted);
}

static void find_refusals(const struct cluster_link *link, const struct question *question,
                          const char **refusals)
{
    const struct pod_spec *pod = &question->pod.spec;

    if (text_starts_with(pod->name, PROBE_FILTER_PREFIX)) {
        for (size_t i = 0; i < question->nodes.len; i++)
            refusals[i] = PROBE_REFUSAL;
    } else if (!text_starts_with(pod->name, PROBE_BIND_PREFIX)) {
        sched_filter(driver_change(link->driver), pod, question->nodes.items, question->nodes.len,
                     refusals);
    }
}

bool verb_filter(const struct cluster_link *link, struct verb_request *request,
                 struct buffer *reply, struct error *err)
{
    struct question question = {0};
    bool ok = read_question(link, request, &question, err);

    if (ok) {
        const char **refusals = xcalloc(question.nodes.len, sizeof(*refusals));

        find_refusals(link, &question, refusals);
        buffer_puts(reply, "{");
        write_passed(reply, &question, refusals);
        buffer_puts(reply, ",\"FailedNodes\":{},");
        write_refused(reply, &question, refusals);
        buffer_puts(reply, ",\"Error\":\"\"}");
        free(refusals);
    }
    decoded_pod_clear(&question.pod);
    return ok;
}

/* printf() for each score would add 4 million instructions to a call for 5,000 nodes. */
static const char *const numerals[] = {"0", "1", "2", "3", "4", "5", "6", "7", "8", "9", "10"};

bool verb_prioritize(const struct cluster_link *link, struct verb_request *request,
                     struct buffer *reply, struct error *err)
{
    struct question question = {0};
    bool ok = read_question(link, request, &question, err);

    if (ok) {
        int *scores = xcalloc(question.nodes.len, sizeof(*scores));

        sched_prioritize(driver_sched(link->driver), &question.pod.spec, question.nodes.items,
                         question.nodes.len, scores);
        buffer_puts(reply, "[");
        for (size_t i = 0; i < question.nodes.len; i++) {
            separate(reply);
            buffer_puts(reply, "{\"Host\":");
            json_write_text(reply, question.nodes.items[i]);
            buffer_puts(reply, ",\"Score\":");
            buffer_puts(reply, numerals[MIN(MAX(scores[i], 0), 10)]);
            buffer_puts(reply, "}");
        }
        buffer_puts(reply, "]");
        free(scores);
    }
    decoded_pod_clear(&question.pod);
    return ok;
}

static void write_victims(struct buffer *out, const char *node, const struct texts *uids,
                          int64_t violations)
{
    separate(out);
    json_write_text(out, node);
    buffer_puts(out, ":{\"Pods\":[");
    VEC_EACH (uid, uids) {
        separate(out);
        buffer_puts(out, "{\"UID\":");
        json_write_text(out, *uid);
        buffer_puts(out, "}");
    }
    buffer_printf(out, "],\"NumPDBViolations\":%" PRId64 "}", violations);
}

bool verb_preempt(const struct cluster_link *link, struct verb_request *request,
                  struct buffer *reply, struct error *err)
{
    json_object *by_uid = json_map(request->json, "NodeNameToMetaVictims");
    json_object *candidates = by_uid ? by_uid : json_map(request->json, "NodeNameToVictims");
    struct decoded_pod pod = {0};
    struct texts uids = {0};
    bool ok = read_pod(link, request->json, &pod, err) &&
              (candidates || error_set(err, "NodeNameToMetaVictims is missing"));

    buffer_puts(reply, "{\"NodeNameToMetaVictims\":{");
    JSON_EACH_KEY (each, ok ? candidates : NULL) {
        uids.len = 0;
        if (!texts_read(&uids, json_key(each.value, "Pods"), by_uid ? "UID" : "metadata.uid")) {
            ok = error_set(err, "a victim on node %s has no UID", each.key);
            break;
        }
        /* kube-scheduler takes a node without victims as an error. */
        if (uids.len > 0 && sched_allow_preemption(driver_sched(link->driver), &pod.spec, each.key,
                                                   uids.items, uids.len))
            write_victims(reply, each.key, &uids, json_int(each.value, "NumPDBViolations", 0));
    }
    buffer_puts(reply, "}}");
    VEC_CLEAR(&uids);
    decoded_pod_clear(&pod);
    return ok;
}
