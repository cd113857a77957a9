/* Owner references and records that a submitter has made up. */
#include "launch/launcher.h"
#include "launch/own/job.h"
#include "tests/unit/launch/rig.h"

#define OWNED_BY(uid) "'apiVersion':'kubeflow.org/v1','kind':'TFJob','name':'g','uid':'" uid "'"
#define WORKER .pods = 1, .name = "g-worker-0"

static int set_up(void **state)
{
    (void)state;
    rig_open();
    rig_start();
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    rig_close();
    return 0;
}

static void test_namesakes_in_two_namespaces_leave_no_stale_owner(void **state)
{
    const struct job_controller *controller = rig_launcher()->own;

    (void)state;
    rig_put((struct objects){WORKER, .namespace = "other", .owner = OWNED_BY("nobody")});
    rig_put((struct objects){WORKER, .owner = OWNED_BY("nobody")});
    rig_delete_pod("g-worker-0");
    assert_int_equal(strmap_len(&controller->jobs), 0);
    assert_int_equal(strmap_len(&controller->pod_owners), 0);
}

#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(test_namesakes_in_two_namespaces_leave_no_stale_owner),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
