#include "workload/place.h"

#include "base/text.h"
#include "kube/decode/decode.h"
#include "net/timestamp.h"

int64_t place_at_of(json_object *object)
{
    return timestamp_parse(annotation_of(object, PLACE_AT_KEY), 0);
}

bool pods_are_paused(json_object *object)
{
    return text_equal(annotation_of(object, PAUSED_KEY), "true");
}
