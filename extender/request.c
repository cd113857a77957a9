/* request.c - parses a call, and finds its list of node names. */
#include "extender/request.h"

#include "base/buffer.h"
#include "base/text.h"
#include "kube/client/parse.h"
#include "net/json_scan.h"

bool texts_read(struct texts *texts, json_object *array, const char *path)
{
    JSON_EACH (each, array) {
        const char *text = json_text(each.value, path);

        if (text_is_empty(text))
            return false;
        VEC_PUSH(texts, text);
    }
    return true;
}

/* Splits ["a","b"] in place. False for anything else, even with a space or an escape. */
static bool split_plain_names(char *list, struct texts *names)
{
    char *at = list;

    for (char before = '['; at[0] == before && at[1] == '"'; before = ',') {
        char *name = at + 2;

        at = name + strcspn(name, "\"\\");
        if (at == name || *at != '"')
            return false;
        *at++ = '\0';
        VEC_PUSH(names, name);
    }
    return at != list && text_equal(at, "]");
}

/* An unpinned pod comes with every node's name. As json-c values, they would add 59% to
 * filter-bench's instructions. */
static bool parse_around_names(struct verb_request *request, const char *body, size_t len)
{
    struct json_span list = json_scan_key((struct json_span){body, len}, "NodeNames");
    struct buffer rest = {0};

    if (!list.start)
        return false;
    request->storage = xstrndup(list.start, list.len);
    if (!split_plain_names(request->storage, &request->node_names))
        return false;

    size_t before = (size_t)(list.start - body);

    buffer_room(&rest, len - list.len + strlen("null"));
    buffer_append(&rest, body, before);
    buffer_puts(&rest, "null");
    buffer_append(&rest, list.start + list.len, len - before - list.len);
    request->json = kube_parse_pod(rest.data, rest.len, NULL);
    buffer_clear(&rest);
    return request->json != NULL;
}

bool verb_request_parse(struct verb_request *request, const char *body, size_t len,
                        struct error *err)
{
    *request = (struct verb_request){.has_node_names = true};
    if (parse_around_names(request, body, len))
        return true;
    request->json = kube_parse_pod(body, len, err);
    if (!request->json)
        return false;
    if (!json_map(request->json, ""))
        return error_set(err, "the request is not a JSON object");

    json_object *names = json_array(request->json, "NodeNames");

    request->has_node_names = names != NULL;
    request->node_names.len = 0;
    return texts_read(&request->node_names, names, "") ||
           error_set(err, "NodeNames holds something other than a name");
}

void verb_request_clear(struct verb_request *request)
{
    json_free(request->json);
    VEC_CLEAR(&request->node_names);
    free(request->storage);
}
