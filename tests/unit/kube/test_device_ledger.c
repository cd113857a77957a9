/* Seeded histories of jobs, slices and other people's allocations. After every step no device may
 * be planned twice, the maximum holds, and nobody waits who could start. In the end all is free. */
#include <inttypes.h>
#include <stdio.h>

#include "base/duration.h"
#include "cluster/devices/holder.h"
#include "sched/view.h"
#include "sim/random.h"
#include "tests/unit/check.h"
#include "tests/unit/kube/device_rig.h"

#define STEPS 300
#define JOBS 12
#define MOST_GPUS 5

#define HALVED(set)                  \
    GPU_WITH(set, "", DRAWS(set, 7)) \
    "," MIG(set "x", "3g.40gb", DRAWS(set, 3)) "," MIG(set "y", "3g.40gb", DRAWS(set, 3))

static const char *const slices[][3] = {
    {"a", NVIDIA,
     ON("a") "'devices':[" GPU("0") "," GPU("1") "," GPU_WITH("2", ",'fast':{'bool':true}",
                                                              "") "]"},
    {"b", NVIDIA, ON("b") COUNTERS("0") "'devices':[" HALVED("0") "," GPU("1") "]"},
    {"c", NVIDIA, ON("c") "'devices':[" GPU("0") "," GPU("1") "]"},
    {"wide", "nic.example", EVERYWHERE "'devices':[{'name':'0'},{'name':'1'},{'name':'2'}]"},
};

static const char *const claims[][2] = {
    {NULL, NULL},
    {REQUESTS(WANTS("gpu", "")), NULL},
    {REQUESTS(WANTS("gpu", ",'count':2")), NULL},
    {REQUESTS(WANTS("gpu", WHERE("has(device.attributes[`" NVIDIA "`].fast)"))), NULL},
    {REQUESTS(WANTS("mig", "")), NULL},
    {REQUESTS(WANTS("nic", "")), NULL},
    {REQUESTS(WANTS("gpu", "")), "ns/gpu"},
    {REQUESTS(WANTS("nic", "")), "ns/nic"},
};

static void check_grants(const struct grants *grants)
{
    VEC_EACH (grant, grants)
        assert_false(grant_is_overdrawn(grant, TALLY_LIVE));
}

static void check(struct rig *rig)
{
    struct buffer why = {0};
    struct gang_status status;
    char uid[16];

    LIST_EACH (holder, &sched_cluster(rig->sched)->devices.floating, struct holder, floating) {
        assert_true(holder->booking->reservation || !holder->unmet.list);
        check_grants(&holder->planned);
        VEC_EACH (claim, &holder->claims)
            check_grants(&(*claim)->grants);
    }
    assert_true(resources_get(rig_used(rig), RESOURCE_PHYSICAL_GPU) <= MOST_GPUS * GPU_WHOLE);
    for (int i = 0; i < JOBS; i++) {
        (void)snprintf(uid, sizeof(uid), "%d", i);
        /* Beside a reservation, what fits depends on the order of planning, and it ends anyway. */
        if (sched_gang_status(rig->sched, uid, &status) && status.reason != REASON_RESERVED)
            sched_explain(rig->sched, uid, &why);
    }
    if (strstr(buffer_text(&why), "next to be admitted"))
        fail_msg("%s", why.data);
    buffer_clear(&why);
}

/* By a claim that no pod is behind. */
static void take_device(struct rig *rig, const char *const *slice, size_t device)
{
    char *more = xasprintf(",'status':{'allocation':{'devices':{'results':[{'driver':'%s','pool':"
                           "'%s','device':'%zu'}]}}}",
                           slice[1], slice[0], device);

    rig_put_claim(rig, "ns/other", "", more);
    free(more);
}

static void submit(struct rig *rig, const char *uid, const char *const *claim, uint32_t count)
{
    const struct pod_shape *shape = rig_shape(rig, claim[0], claim[1]);

    rig_put_gang(rig, uid, shape, count);
    shape_release(shape);
}

static void step(struct rig *rig, struct random *random)
{
    const char *const *slice = slices[random_below(random, ARRAY_LEN(slices))];
    const char *const *claim = claims[random_below(random, ARRAY_LEN(claims))];
    size_t move = random_below(random, 20);
    char uid[16];

    (void)snprintf(uid, sizeof(uid), "%d", (int)random_below(random, JOBS));
    if (move < 14) {
        sched_drop_gang(rig->sched, uid);
        rig_run(rig);
    }
    if (move < 9)
        submit(rig, uid, claim, 1 + (uint32_t)random_below(random, 3));
    else if (move == 14 || move == 15)
        take_device(rig, slice, random_below(random, 3));
    else if (move == 16)
        rig->now += 2 * MINUTE_MS;
    else if (move > 16)
        rig_put_slice(rig, slice[0], random_below(random, 4) ? slice[2] : NULL);
    rig_run(rig);
    for (struct action action; sched_next_action(rig->sched, &action);)
        continue;
}

static void check_all_free(struct rig *rig)
{
    const struct cluster *cluster = sched_cluster(rig->sched);
    char uid[16];

    for (int i = 0; i < JOBS; i++) {
        (void)snprintf(uid, sizeof(uid), "%d", i);
        sched_drop_gang(rig->sched, uid);
    }
    sched_put_device_claim(rig->sched, "ns/other", NULL);
    rig_run(rig);
    assert_true(resources_equal(rig_used(rig), &(struct resources){0}));
    VEC_EACH (node, &cluster->nodes) {
        assert_true(resources_equal(&(*node)->free, &(*node)->spec.allocatable));
        VEC_EACH (slice, &(*node)->stock.slices) {
            VEC_EACH (device, &(*slice)->devices)
                assert_true(device_is_free(device, TALLY_LIVE));
        }
    }
}

static void test_histories(void **state)
{
    uint64_t first = check_setting("MUSTER_FIRST_SEED", 1);

    (void)state;
    for (uint64_t seed = first; seed < first + check_setting("MUSTER_SEEDS", 100); seed++) {
        struct random random = {seed};
        struct rig rig;

        print_message("seed %" PRIu64 "\n", seed);
        rig_open(&rig, "muster/gpu: 5");
        for (size_t i = 0; i < ARRAY_LEN(slices); i++)
            rig_put_slice(&rig, slices[i][0], slices[i][2]);
        for (size_t i = 0; i < ARRAY_LEN(claims); i++) {
            if (claims[i][1])
                rig_put_claim(&rig, claims[i][1], claims[i][0], "");
        }
        for (int i = 0; i < STEPS; i++) {
            step(&rig, &random);
            check(&rig);
        }
        check_all_free(&rig);
        rig_close(&rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_histories)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
