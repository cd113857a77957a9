/* Quantities, durations, times, GPU layouts and ACLs. What can be written must read back. */
#include "base/atom.h"
#include "base/duration.h"
#include "base/instant.h"
#include "base/quantity.h"
#include "gpu/layout.h"
#include "net/timestamp.h"
#include "queue/acl.h"
#include "sched/after.h"
#include "tests/fuzz/fuzz.h"

static void try_duration(const char *text, struct error *err)
{
    struct buffer written = {0};
    int64_t ms, again;

    if (!accepted(duration_parse(text, &ms, err), err))
        return;
    duration_format(&written, ms);
    assert(duration_parse(buffer_text(&written), &again, err) && again == ms);
    buffer_clear(&written);
}

static void try_layout(const char *text, struct error *err)
{
    struct buffer written = {0};
    struct layout layout, again;

    if (!accepted(layout_parse(text, &layout, err), err))
        return;
    layout_format(&written, &layout);
    assert(layout_parse(buffer_text(&written), &again, err));
    assert(layout_gpus(&again) == layout_gpus(&layout));
    layout_closeness(&layout, 2, 4);
    buffer_clear(&written);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = xstrndup((const char *)data, size);
    struct error err = {0};
    struct acl acl = {0};
    quantity value;

    if (accepted(quantity_parse(text, &value, &err), &err))
        assert(value >= -QUANTITY_MAX && value <= QUANTITY_MAX);
    try_duration(text, &err);
    try_layout(text, &err);
    timestamp_format(timestamp_parse(text, 0));
    accepted(instant_parse(text, &(int64_t){0}, &err), &err);
    atom_release(after_parse(text, &err));
    accepted(acl_parse(&acl, text, &err), &err);
    acl_clear(&acl);
    free(text);
    return 0;
}
