#include "kube/decode/checkpoint.h"

#include "base/duration.h"
#include "base/instant.h"
#include "kube/decode/decode.h"

#define DEFAULT_GRACE_SECONDS 30

int64_t decode_checkpoint(json_object *object)
{
    const char *text = annotation_of(object, CHECKPOINTED_AT_KEY);
    int64_t time = 0;

    return text && instant_parse(text, &time, NULL) ? MAX(time, 0) : 0;
}

int64_t pod_grace(json_object *pod)
{
    return MIN(MAX(json_int(pod, GRACE_PATH, DEFAULT_GRACE_SECONDS), 0), INT32_MAX) * SECOND_MS;
}
