/* An AdmissionReview, its object as a pod with task groups, and the input as a label selector. */
#include "kube/decode/selector_text.h"
#include "launch/gated/styles/task_groups.h"
#include "tests/fuzz/fuzz.h"
#include "webhook/review.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct review_policy policy = {.routing = {"muster", "yunikorn", .gpu_pods = true}};
    json_object *review = json_parse((const char *)data, size, NULL);
    char *text = xstrndup((const char *)data, size);
    struct task_groups groups = {0};
    struct error err = {0};
    json_object *selector = selector_from_text(text, &err);

    accepted(selector != NULL, &err);
    accepted(task_groups_read(&groups, json_map(review, "request.object"), "ns", &err), &err);
    json_free(review_validate(&policy, review));
    json_free(review_mutate(&policy, review));
    task_groups_clear(&groups);
    json_free(selector);
    json_free(review);
    free(text);
    return 0;
}
