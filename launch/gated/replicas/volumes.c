#include "launch/gated/replicas/volumes.h"

#include "base/text.h"
#include "kube/mirror/mirror.h"

json_object *claim_templates_of(json_object *parent)
{
    json_object *own = json_array(parent, "spec.volumeClaimTemplates");

    return own ? own : json_array(parent, "spec.leaderWorkerTemplate.volumeClaimTemplates");
}

/* A claim takes the place of a volume of its name. */
static json_object *empty_volume(json_object *template, const char *name)
{
    json_object *volumes = json_ensure_array(template, "spec.volumes");
    json_object *volume = JSON_OF("name", name);
    size_t index = 0;

    while (index < json_len(volumes) && !json_text_is(json_item(volumes, index), "name", name))
        index++;
    json_object_array_put_idx(volumes, index, volume);
    return volume;
}

void add_claimed_volumes(const struct mirror *mirror, json_object *parent, const char *pod_name,
                         json_object *template)
{
    JSON_EACH (each, claim_templates_of(parent)) {
        const char *name = json_text_or_empty(each.value, "metadata.name");
        json_object *volume = empty_volume(template, name);
        char *claim = pod_name ? xasprintf("%s-%s", name, pod_name) : NULL;

        if (claim && mirror_has_volume_claim(mirror, object_ref_of(parent).namespace, claim))
            json_set_text(volume, "persistentVolumeClaim.claimName", claim);
        else
            json_set(volume, "ephemeral.volumeClaimTemplate.spec",
                     json_copy(json_map(each.value, "spec")));
        free(claim);
    }
}
