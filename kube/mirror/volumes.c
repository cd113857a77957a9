#include "kube/mirror/volumes.h"

#include "base/text.h"
#include "kube/decode/decode.h"
#include "kube/watch/informer.h"

static bool put_text(struct strmap *map, const char *key, const char *text)
{
    if (text_equal(strmap_get(map, key), text))
        return false;
    free(strmap_remove(map, key));
    if (text)
        strmap_put(map, key, xstrdup(text));
    return true;
}

bool volumes_put_claim(struct volumes *volumes, const char *namespace, const char *name,
                       json_object *claim)
{
    bool usable = claim && !json_text(claim, "metadata.deletionTimestamp");
    json_object *modes = json_array(claim, "spec.accessModes");
    bool shared = json_find(modes, "", "ReadWriteMany") || json_find(modes, "", "ReadOnlyMany");

    put_text(&volumes->one_node, object_key(namespace, name).text, claim && !shared ? "" : NULL);

    return put_text(&volumes->claims, object_key(namespace, name).text,
                    usable ? json_text_or_empty(claim, "spec.volumeName") : NULL);
}

bool volumes_put_volume(struct volumes *volumes, const char *name, json_object *volume)
{
    json_object *affinity = json_map(volume, "spec.nodeAffinity.required");

    return put_text(&volumes->affinities, name, affinity ? json_dump(affinity, NULL) : NULL);
}

static const char *volume_of_claim(const struct volumes *volumes, const char *namespace,
                                   const char *name)
{
    return strmap_get(&volumes->claims, object_key(namespace, name).text);
}

static void add_affinity(const struct volumes *volumes, const char *volume,
                         struct node_rules *rules)
{
    const char *text = strmap_get(&volumes->affinities, volume);

    if (!text)
        return;

    json_object *affinity = json_parse(text, strlen(text), NULL);

    /* The API server has validated it. */
    decode_node_choice(affinity, VEC_ADD(&rules->volumes), NULL);
    json_free(affinity);
}

struct pod_volumes volumes_of_pod(const struct volumes *volumes, json_object *pod,
                                  const char *namespace, struct node_rules *rules)
{
    struct pod_volumes found = {0};

    JSON_EACH (each, json_at(pod, "spec.volumes")) {
        const char *claim = json_text(each.value, "persistentVolumeClaim.claimName");
        const char *volume;

        if (claim) {
            volume = volume_of_claim(volumes, namespace, claim);
            if (!volume && !found.missing)
                found.missing = claim;
            found.one_node |=
                strmap_get(&volumes->one_node, object_key(namespace, claim).text) != NULL;
        } else if (json_map(each.value, "ephemeral")) {
            /* Its claim is made after the pod, and named for it. */
            char *name = xasprintf("%s-%s", json_text_or_empty(pod, "metadata.name"),
                                   json_text_or_empty(each.value, "name"));

            volume = volume_of_claim(volumes, namespace, name);
            free(name);
        } else {
            continue;
        }
        found.has_claims = true;
        found.unbound |= text_is_empty(volume);
        if (rules)
            add_affinity(volumes, volume, rules);
    }
    return found;
}

void volumes_clear(struct volumes *volumes)
{
    strmap_clear(&volumes->claims, free);
    strmap_clear(&volumes->affinities, free);
    strmap_clear(&volumes->one_node, free);
}
