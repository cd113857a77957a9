/* file.c - reads a file into memory, up to a limit. */
#include "base/file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/error.h"

static bool read_all(FILE *file, size_t limit, struct buffer *out, struct error *err)
{
    char chunk[65536];
    size_t total = 0;
    struct stat status;

    /* Growing by doubling would take up to four times the file's size. */
    if (fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
        (size_t)status.st_size <= limit)
        *buffer_room(out, (size_t)status.st_size) = '\0';
    for (size_t got; (got = fread(chunk, 1, sizeof(chunk), file)) > 0;) {
        total += got;
        if (total > limit)
            return error_set(err, "the file is larger than the limit of %zu bytes", limit);
        buffer_append(out, chunk, got);
    }
    return !ferror(file) || error_set(err, "%s", strerror(errno));
}

bool file_read(const char *path, size_t limit, struct buffer *out, struct error *err)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    size_t len_before = out->len;

    if (!file)
        return error_set(err, "%s: %s", path, strerror(errno));

    bool ok = read_all(file, limit, out, err);

    if (file != stdin)
        fclose(file);
    if (ok)
        return true;
    buffer_truncate(out, len_before);
    return error_wrap(err, "%s", path);
}

bool file_write(const char *path, const char *text, struct error *err)
{
    FILE *file = fopen(path, "we");
    bool ok = file && fputs(text, file) >= 0;

    ok = file && fclose(file) == 0 && ok;
    return ok || error_set(err, "%s: %s", path, strerror(errno));
}
