#include "kube/client/reply.h"

#include <string.h>

#include "base/text.h"
#include "kube/client/parse.h"
#include "net/http_client.h"

#define QUOTED_BODY_MAX 200

json_object *kube_reply_pod(struct kube_reply *reply)
{
    if (!reply->parsed)
        reply->parsed = kube_parse_pod(reply->text, reply->len, NULL);
    return reply->parsed;
}

json_object *kube_reply_json(struct kube_reply *reply)
{
    if (!reply->parsed)
        reply->parsed = kube_parse_object(reply->text, reply->len, NULL);
    return reply->parsed;
}

bool kube_reply_is_transient(const struct kube_reply *reply)
{
    return reply->status == 0 || reply->status == 401 || reply->status == 429 ||
           reply->status >= 500;
}

struct kube_reply kube_reply_from(const struct http_response *response, struct error *message)
{
    struct kube_reply reply = {
        .status = response->status,
        .ok = response->status / 100 == 2,
        .reason = "",
        .message = "",
        .text = buffer_text(&response->body),
        .len = response->body.len,
        .retry_after_ms = response->retry_after_ms,
    };

    if (response->error) {
        reply.message = response->error;
    } else if (!reply.ok) {
        /* Proxies, and the server's own throttling, answer in plain text. */
        size_t quoted = MIN(strcspn(reply.text, "\r\n"), text_cut(reply.text, QUOTED_BODY_MAX));

        reply.reason = json_text_or_empty(kube_reply_json(&reply), "reason");
        reply.message = json_text_or_empty(reply.parsed, "message");
        if (!*reply.message) {
            error_set(message, "HTTP status %d%s%.*s", reply.status, quoted ? ": " : "",
                      (int)quoted, reply.text);
            reply.message = message->text;
        }
    }
    return reply;
}
