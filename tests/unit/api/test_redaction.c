#include "api/redaction.h"
#include "tests/unit/check.h"

static const struct redaction_case {
    const char *name;
    const char *text;
    const char *shown;
} cases[] = {
    {"another namespace's job", "preempted by PyTorchJob lab/a.b-1 in root.x",
     "preempted by a job of another namespace in root.x"},
    {"at the end of a sentence", "for Job team-b/a. Then", "for a job of another namespace. Then"},
    {"a kind whose name begins with another's", "JobSet tea/a", "a job of another namespace"},
    {"the reader's own", "TFJob team/a and Pod team/b", "TFJob team/a and Pod team/b"},
    {"what is no job's name", "Job has nvidia.com/gpu", "Job has nvidia.com/gpu"},
};

static void test_redaction(void **state)
{
    const struct redaction_case *row = *state;
    struct buffer text = {0};

    buffer_puts(&text, row->text);
    redact_other_jobs(&text, "team");
    assert_string_equal(buffer_text(&text), row->shown);
    buffer_clear(&text);
}

int main(void)
{
    return RUN_TABLE(test_redaction, cases);
}
