#include "workload/use_record.h"

#include <math.h>

#include "base/atom.h"
#include "base/text.h"
#include "queue/config.h"

#define STEPS_READ_MAX ((size_t)4 * USE_STEPS_MAX)
#define PRODUCT_BYTES_MAX 253
#define GPUS_MAX 1e7
#define MILLISECONDS_MAX 1e15

/* The items of a step. The last is there only for a loss. */
enum {
    TIME,
    GPUS,
    QUEUE,
    PRODUCT,
    LOST
};

static double number_at(json_object *step, size_t index)
{
    return json_object_get_double(json_item(step, index));
}

/* Without the admission policy, anyone who may edit the job may edit this. */
static bool makes_sense(json_object *step)
{
    const char *queue = json_text_or_empty(json_item(step, QUEUE), "");
    const char *product = json_text(json_item(step, PRODUCT), "");
    double time = number_at(step, TIME);
    double lost = number_at(step, LOST);

    return time >= 0 && time <= MILLISECONDS_MAX && fabs(number_at(step, GPUS)) <= GPUS_MAX &&
           lost >= 0 && lost <= MILLISECONDS_MAX && text_starts_with(queue, "root.") &&
           queue_path_check(queue, NULL) && product && strlen(product) <= PRODUCT_BYTES_MAX;
}

void use_steps_read(struct use_memory *memory, json_object *list)
{
    bool ok = json_len(list) <= STEPS_READ_MAX;

    JSON_EACH (each, list)
        ok = ok && makes_sense(each.value);
    JSON_EACH (each, ok ? list : NULL) {
        VEC_PUSH(&memory->steps, (struct use_step){
                                     atom_get(json_text(json_item(each.value, QUEUE), "")),
                                     atom_get(json_text(json_item(each.value, PRODUCT), "")),
                                     (int64_t)number_at(each.value, TIME),
                                     llround(number_at(each.value, GPUS) * GPU_WHOLE),
                                     number_at(each.value, LOST),
                                 });
    }
}

json_object *use_step_json(const struct use_step *step)
{
    json_object *out = json_object_new_array();

    json_push(out, json_object_new_int64(step->time));
    json_push(out, json_object_new_double((double)step->gpus / GPU_WHOLE));
    json_push_text(out, step->queue);
    json_push_text(out, step->product);
    if (!step->gpus)
        json_push(out, json_object_new_int64(llround(step->lost_ms)));
    return out;
}
