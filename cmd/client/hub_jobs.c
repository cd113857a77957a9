#include "cmd/client/hub_jobs.h"

#include "api/api.h"
#include "base/strmap.h"
#include "base/text.h"
#include "kinds/table.h"

bool client_is_at_hub(const struct client *client)
{
    return text_starts_with(client->not_live.text, API_NOT_ON_HUB);
}

static void take_state(json_object *job, json_object *live)
{
    static const char *const fields[] = {"state", "reason", "message"};

    for (size_t i = 0; i < ARRAY_LEN(fields); i++) {
        if (json_text(live, fields[i]))
            json_set_text(job, fields[i], json_text(live, fields[i]));
    }
    json_set_int(job, "members.total", json_int(live, "replicas", 0));
    json_set_int(job, "members.bound", json_int(live, "bound", json_int(job, "members.bound", 0)));
}

void hub_jobs_update(struct client *client, json_object *jobs)
{
    struct strmap by_uid = {0};
    struct buffer path = {0};

    JSON_EACH (each, client_is_at_hub(client) ? jobs : NULL) {
        const struct kind *kind = kind_named(json_text_or_empty(each.value, "kind"));

        if (kind_is_job(kind) && !kind->recipe)
            strmap_put(&by_uid, json_text_or_empty(each.value, "uid"), each.value);
    }
    buffer_puts(&path, "/api/v1/fleet/jobs");
    path_add_query(&path, "namespace", client->namespace);

    const struct client_request request = {PEER_DAEMON, path.data, .optional = true};
    json_object *live = strmap_len(&by_uid) > 0 ? client_list(client, &request) : NULL;

    JSON_EACH (each, live) {
        json_object *job = strmap_get(&by_uid, json_text_or_empty(each.value, "uid"));

        if (job)
            take_state(job, each.value);
    }
    json_free(live);
    buffer_clear(&path);
    strmap_clear(&by_uid, NULL);
}
