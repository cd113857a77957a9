/* Owner references and records that a submitter has made up. */
#include "base/atom.h"
#include "launch/own/job.h"
#include "launch/proposal.h"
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

#define TEMPLATE "'template':{'spec':{'containers':[{'name':'tensorflow','image':'i'}]}}"

/* Takes over `job`. */
static struct proposal *propose(const struct kind *kind, json_object *job)
{
    json_set_text(job, "apiVersion", kind->versions[0]);
    json_set_text(job, "metadata.namespace", "ns");
    json_set_text(job, "metadata.name", "g");
    json_set_text(job, "metadata.uid", "u");

    struct proposal *proposal = proposal_create(rig_launcher(), kind, job, NULL);

    json_free(job);
    assert_non_null(proposal);
    return proposal;
}

static void test_a_pod_of_another_namespace_is_no_member(void **state)
{
    (void)state;
    rig_put((struct objects){WORKER, .owner = OWNED_BY("u")});

    struct job *job = strmap_get(&rig_launcher()->own->jobs, "u");

    atom_replace(&job->spec.namespace, "ns");
    rig_put((struct objects){
        .pods = 1, .name = "g-worker-1", .namespace = "other", .owner = OWNED_BY("u")});
    assert_int_equal(strmap_len(&job->pods), 1);
}

static void test_no_pod_can_join_a_proposal(void **state)
{
    struct proposal *proposal =
        propose(&tf_kind, sample_json("{'spec':{'tfReplicaSpecs':{'Worker':{" TEMPLATE "}}}}"));

    (void)state;
    assert_int_equal(strmap_len(&rig_launcher()->own->jobs), 0);
    rig_put((struct objects){WORKER, .spec = BOUND, .owner = OWNED_BY("u")});
    assert_int_equal(proposal_gang(proposal)->role_count, 1);
    proposal_destroy(proposal);
    assert_int_equal(strmap_len(&rig_launcher()->own->jobs), 1);
}

static void test_a_proposal_has_not_been_admitted_whatever_its_record_says(void **state)
{
    json_object *job =
        sample_json("{'metadata':{'labels':{'muster/queue':'root.a'}},'spec':{" TEMPLATE "}}");

    (void)state;
    job_record_write(&(struct job_record){.gang.queue = "root.b"}, "u", job);

    struct proposal *proposal = propose(&batch_job_kind, job);

    assert_false(proposal_gang(proposal)->memory.admitted);
    assert_null(proposal_gang(proposal)->memory.queue);
    proposal_destroy(proposal);
}

#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(test_namesakes_in_two_namespaces_leave_no_stale_owner),
        RIG_TEST(test_a_pod_of_another_namespace_is_no_member),
        RIG_TEST(test_no_pod_can_join_a_proposal),
        RIG_TEST(test_a_proposal_has_not_been_admitted_whatever_its_record_says),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
