#include "launch/nodes/history.h"
#include "tests/unit/check.h"

static const struct evidence_case {
    const char *name;
    struct node_failure failures[3]; /* job, user, template and blame */
    int refusals;
    bool is_suspect;
    const char *evidence;
} evidence_cases[] = {
    {"one job, twice", {{1, 1, 1, BLAME_NODE}, {1, 1, 1, BLAME_NODE}}, .is_suspect = false},
    {"two jobs of one user",
     {{1, 1, 1, BLAME_UNKNOWN}, {2, 1, 2, BLAME_UNKNOWN}},
     .is_suspect = true},
    {"two users", {{1, 1, 1, BLAME_UNKNOWN}, {2, 2, 2, BLAME_UNKNOWN}}, 0, true, "two users"},
    {"two users, one of whose jobs fails anywhere",
     {{1, 1, 1, BLAME_JOB}, {2, 2, 2, BLAME_UNKNOWN}},
     .is_suspect = true},
    {"a template that runs elsewhere",
     {{1, 1, 1, BLAME_NODE}, {2, 1, 2, BLAME_UNKNOWN}},
     0,
     true,
     "elsewhere"},
    {"two refusals of one job", {{1, 1, 1, BLAME_UNKNOWN}}, .refusals = 2},
    {"three refusals of one job", {{1, 1, 1, BLAME_UNKNOWN}}, 3, true, "refuses"},
};

/* The history is judged as it is read back from its Node. */
static void test_evidence(void **state)
{
    const struct evidence_case *row = *state;
    struct node_history history = {.refusals = row->refusals};
    struct node_history stored = {0};
    json_object *node = json_object_new_object();

    for (const struct node_failure *failure = row->failures; failure->job; failure++)
        history_add(&history, *failure, 1);
    history_write(&history, node);
    history_read(&stored, node);
    assert_int_equal(history_is_suspect(&stored), row->is_suspect);
    if (row->evidence)
        assert_contains(history_evidence(&stored), row->evidence);
    else
        assert_null(history_evidence(&stored));
    history_forgive(&history);
    history_forgive(&stored);
    json_free(node);
}

int main(void)
{
    return RUN_TABLE(test_evidence, evidence_cases);
}
