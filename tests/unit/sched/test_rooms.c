/* Rooms for so many shapes that they share bands, against surveys of the whole cluster. */
#include "base/atom.h"
#include "queue/rooms.h"
#include "sim/random.h"
#include "tests/unit/check.h"

#define NODES 12
#define SHAPES 300
#define BOOKINGS 40

/* What a class that waits for room has. */
struct waiter {
    struct plan_role role;
    struct room *room;
    int64_t wanted;
    bool unreserved;
    struct waitlist_entry entry;
};

static struct {
    struct cluster *cluster;
    struct wakeups wakeups;
    struct rooms rooms;
    struct random random;
    struct waiter waiters[SHAPES];
    struct booking bookings[BOOKINGS];
    size_t held_back;
} rig;

static int64_t draw(size_t limit)
{
    return (int64_t)random_below(&rig.random, limit);
}

static void put_node(int64_t number, bool cordoned)
{
    char *name = xasprintf("node-%d", (int)number);
    struct node_spec spec = {.name = atom_get(name), .cordoned = cordoned};

    resources_set(&spec.allocatable, RESOURCE_CPU, number % 3 ? 16000 : 6000);
    resources_set(&spec.allocatable, RESOURCE_MEMORY, number % 2 ? 9000 : 5000);
    resources_set(&spec.allocatable, RESOURCE_PODS, 110);
    rooms_gain(&rig.rooms, cluster_put_node(rig.cluster, &spec, NULL));
    free(name);
}

static void add_waiter(struct waiter *waiter)
{
    struct pod_shape draft = {.namespace = atom_get("team")};

    resources_set(&draft.request, RESOURCE_CPU, 1000 + draw(9000));
    resources_set(&draft.request, RESOURCE_MEMORY, 1000 + draw(6000));
    resources_set(&draft.request, RESOURCE_PODS, 1);
    waiter->role =
        (struct plan_role){.shape = shape_intern(&draft), .labels = &no_labels, .count = 1};
    waiter->room = room_get(&rig.rooms, &waiter->role);
    waiter->wanted = 1 + draw(8);
    waiter->unreserved = draw(2);
}

static int set_up(void **state)
{
    (void)state;
    rig.cluster = cluster_create();
    rig.rooms = (struct rooms){
        .cluster = rig.cluster, .planner = planner_create(rig.cluster), .wakeups = &rig.wakeups};
    for (int64_t i = 0; i < NODES; i++)
        put_node(i, false);
    for (size_t i = 0; i < SHAPES; i++)
        add_waiter(&rig.waiters[i]);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    for (size_t i = 0; i < BOOKINGS; i++)
        cluster_release(rig.cluster, &rig.bookings[i]);
    for (struct waiter *waiter = rig.waiters; waiter < rig.waiters + SHAPES; waiter++) {
        waitlist_leave(&waiter->entry);
        room_release(waiter->room);
        shape_release(waiter->role.shape);
    }
    assert_int_equal(strmap_len(&rig.rooms.bands), 0);
    rooms_clear(&rig.rooms);
    planner_destroy(rig.rooms.planner);
    cluster_destroy(rig.cluster);
    return 0;
}

static void book_or_release(struct booking *booking)
{
    if (booking->node) {
        rooms_gain(&rig.rooms, booking->node);
        cluster_release(rig.cluster, booking);
        return;
    }
    *booking = (struct booking){.shape = rig.waiters[draw(SHAPES)].role.shape,
                                .labels = &no_labels,
                                .reservation = draw(4) == 0};
    cluster_book(rig.cluster, booking, rig.cluster->nodes.items[draw(NODES)]);
    rooms_lose(&rig.rooms);
}

static void check_waiter(struct waiter *waiter)
{
    struct survey survey;

    survey_take(&survey, rig.rooms.planner, rig.cluster, &waiter->role, false);
    survey_clear(&survey);

    bool fits =
        (waiter->unreserved ? survey.copies.unreserved : survey.copies.now) >= waiter->wanted;

    if (waiter->entry.step) {
        bool is_ready = waitlist_entry_is_ready(&waiter->entry);
        bool is_held_back = is_ready && room_holds_back(waiter->room, &waiter->entry);

        rig.held_back += is_held_back;
        assert_int_equal(is_ready && !is_held_back, fits);
        if (!fits)
            return;
        waitlist_leave(&waiter->entry);
    }

    const struct copies *copies = room_survey(waiter->room);

    assert_int_equal(copies->ever, survey.copies.ever);
    assert_int_equal(copies->pooled, survey.copies.pooled);
    assert_int_equal(room_has(waiter->room, waiter->wanted, waiter->unreserved), fits);
    if (!fits)
        waitlist_park(room_waitlist(waiter->room, waiter->unreserved), waiter->wanted,
                      &waiter->entry);
}

static void forget(void)
{
    rooms_forget(&rig.rooms);
    for (size_t i = 0; i < SHAPES; i++)
        waitlist_leave(&rig.waiters[i].entry);
}

static void test_a_shape_in_a_band_is_ready_just_when_it_fits(void **state)
{
    (void)state;
    for (int step = 1; step <= 600; step++) {
        if (step % 50 == 0)
            forget();
        if (step % 17 == 0)
            put_node(draw(NODES), draw(3) == 0);
        book_or_release(&rig.bookings[draw(BOOKINGS)]);
        rooms_wake(&rig.rooms);
        waitlists_measure(&rig.wakeups);
        for (size_t i = 0; i < SHAPES; i++)
            check_waiter(&rig.waiters[i]);
    }
    assert_in_range(strmap_len(&rig.rooms.bands), 1, SHAPES / 10);
    assert_true(rig.held_back > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_a_shape_in_a_band_is_ready_just_when_it_fits, set_up,
                                        tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
