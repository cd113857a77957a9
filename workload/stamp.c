#include "workload/stamp.h"

#include <string.h>

#include "base/atom.h"
#include "base/buffer.h"
#include "base/text.h"
#include "base/vec.h"
#include "net/timestamp.h"

void stamp_read(struct stamp *stamp, json_object *object)
{
    json_object *annotations = json_map(object, "metadata.annotations");
    const char *user = json_key_text(annotations, STAMP_USER_KEY);
    VEC(const char *) groups = {0};

    if (text_is_empty(user))
        return;

    char *lines = xstrdup(json_key_text(annotations, STAMP_GROUPS_KEY));

    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        if (*line)
            VEC_PUSH(&groups, atom_get(line));
    }
    free(lines);
    *stamp = (struct stamp){atom_get(user), groups.items, groups.len,
                            timestamp_parse(json_text(object, "metadata.creationTimestamp"), 0)};
}

void stamp_clear(struct stamp *stamp)
{
    atom_release(stamp->user);
    atoms_release(stamp->groups, stamp->group_count);
    free((void *)stamp->groups);
    *stamp = (struct stamp){0};
}

void stamp_write(json_object *object, json_object *user_info)
{
    json_object *annotations = json_ensure_map(object, "metadata.annotations");
    struct buffer groups = {0};

    JSON_EACH (each, json_array(user_info, "groups"))
        buffer_printf(&groups, "%s%s", each.index ? "\n" : "", json_text_or_empty(each.value, ""));
    json_set_key_text(annotations, STAMP_USER_KEY, json_text_or_empty(user_info, "username"));
    json_set_key_text(annotations, STAMP_GROUPS_KEY, buffer_text(&groups));
    buffer_clear(&groups);
}

void stamp_remove(json_object *object)
{
    json_remove(object, "metadata.annotations." STAMP_USER_KEY);
    json_remove(object, "metadata.annotations." STAMP_GROUPS_KEY);
}

void stamp_copy(json_object *to, json_object *from)
{
    static const char *const paths[] = {"metadata.annotations." STAMP_USER_KEY,
                                        "metadata.annotations." STAMP_GROUPS_KEY};

    stamp_remove(to);
    for (size_t i = 0; i < ARRAY_LEN(paths); i++) {
        if (json_text(from, paths[i]))
            json_set_text(to, paths[i], json_text(from, paths[i]));
    }
}
