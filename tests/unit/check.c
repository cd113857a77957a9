#include "tests/unit/check.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

int check_table(const char *group, CMUnitTestFunction test, const void *rows, size_t count,
                size_t row_size)
{
    struct CMUnitTest *tests = xcalloc(count, sizeof(*tests));

    for (size_t i = 0; i < count; i++) {
        const void *row = (const char *)rows + i * row_size;

        tests[i] = (struct CMUnitTest){
            .name = *(const char *const *)row, .test_func = test, .initial_state = (void *)row};
    }
    int failed = _cmocka_run_group_tests(group, tests, count, NULL, NULL);

    free(tests);
    return failed;
}

void check_contains(const char *text, const char *part, const char *file, int line)
{
    if (text && strstr(text, part))
        return;
    print_error("\"%s\" does not contain \"%s\"\n", text ? text : "(null)", part);
    _fail(file, line);
}

const char *check_data(const char *name)
{
    static char path[PATH_MAX];
    const char *folder = getenv("MUSTER_DATA");

    snprintf(path, sizeof(path), "%s/%s", folder ? folder : "../shared/data", name);
    if (access(path, R_OK) != 0)
        skip();
    return path;
}

static char temporary_path[32];

static void remove_temporary_file(void)
{
    unlink(temporary_path);
}

const char *check_file(const char *text)
{
    if (*temporary_path)
        remove_temporary_file();
    else
        atexit(remove_temporary_file);
    snprintf(temporary_path, sizeof(temporary_path), "/tmp/muster-test-XXXXXX");

    int file = mkstemp(temporary_path);

    assert_int_equal(write(file, text, strlen(text)), strlen(text));
    close(file);
    return temporary_path;
}

uint64_t check_setting(const char *name, int64_t fallback)
{
    const char *text = getenv(name);

    if (text)
        assert_true(text_to_int(text, &fallback));
    return (uint64_t)fallback;
}
