/* The stream of a watch or of a list. Where it is split must not change the lines or the items. */
#include "kube/client/parse.h"
#include "kube/watch/list_reader.h"
#include "kube/watch/watch_lines.h"
#include "net/json_scan.h"
#include "tests/fuzz/fuzz.h"

static bool collect(void *context, const char *line, size_t len)
{
    buffer_append(context, line, len);
    buffer_puts(context, "\n");
    return true;
}

static bool scan(void *context, const char *line, size_t len)
{
    struct json_span object = json_scan_key((struct json_span){line, len}, "object");

    if (object.start)
        json_free(kube_parse_pod(object.start, object.len, NULL));
    return collect(context, line, len);
}

static void collect_item(void *context, const char *item, size_t len)
{
    json_free(kube_parse_pod(item, len, NULL));
    collect(context, item, len);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *bytes = (const char *)data;
    struct buffer whole = {0}, pieces = {0};
    struct watch_lines lines = {0};
    struct list_reader list = {0};

    watch_lines_feed(&lines, bytes, size, scan, &whole);
    watch_lines_clear(&lines);
    for (size_t at = 0, step = 0; at < size; at += step) {
        step = MIN(size - at, 1 + (size_t)data[at] % 23);
        watch_lines_feed(&lines, bytes + at, step, collect, &pieces);
    }
    watch_lines_clear(&lines);
    list_reader_feed(&list, bytes, size, collect_item, &whole);
    list_reader_clear(&list);
    for (size_t at = 0; at < size && list_reader_feed(&list, bytes + at, MIN(size - at, 7),
                                                      collect_item, &pieces);)
        at += 7;
    list_reader_clear(&list);
    assert(whole.len == pieces.len);
    assert(memcmp(buffer_text(&whole), buffer_text(&pieces), whole.len) == 0);
    buffer_clear(&whole);
    buffer_clear(&pieces);
    return 0;
}
