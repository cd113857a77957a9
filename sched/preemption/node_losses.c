#include "sched/preemption/node_losses.h"

#include "sched/gang/member.h"

struct node_loss {
    int64_t copies;     /* of the preemptor's member that fit before anything is lifted */
    int64_t lifted;     /* the loss of the candidates that have been lifted from it */
    int64_t per_member; /* the least that has been found; 0 until then */
    size_t needs;       /* for that, the candidates before this place in the order */
    size_t visitor;     /* the latest candidate's place, from 1 */
};

struct survey_of_losses {
    struct screen screen;
    struct node_loss *nodes; /* by index */
    VEC(const struct node *) visited;
};

/* Lists the nodes of a departure that is on the ledger, each once. */
static void visit(struct survey_of_losses *survey, const struct departure *departure,
                  size_t visitor)
{
    survey->visited.len = 0;
    GANG_MEMBERS_EACH (member, departure->gang) {
        const struct seat *seat = member_seat(member);
        const struct node *node = seat ? seat->booking.node : NULL;

        if (!node || (departure->member && departure->member != member) ||
            survey->nodes[node->index].visitor == visitor)
            continue;
        if (!survey->nodes[node->index].visitor)
            survey->nodes[node->index].copies = screen_copies(&survey->screen, node);
        survey->nodes[node->index].visitor = visitor;
        VEC_PUSH(&survey->visited, node);
    }
}

/* A gang on several nodes is lost whole, so it is shared out only among as many as are wanted. */
static void note_lifted(struct survey_of_losses *survey, int64_t loss, size_t place, int64_t wanted)
{
    VEC_EACH (each, &survey->visited) {
        struct node_loss *node = &survey->nodes[(*each)->index];
        int64_t gained = MIN(screen_copies(&survey->screen, *each) - node->copies, wanted);

        node->lifted += loss / MIN((int64_t)survey->visited.len, wanted);
        if (gained > 0 && (!node->needs || node->lifted / gained < node->per_member)) {
            node->per_member = node->lifted / gained;
            node->needs = place + 1;
        }
    }
}

static void rank(const struct survey_of_losses *survey, size_t place, int64_t *loss, int64_t *index)
{
    *loss = INT64_MAX;
    VEC_EACH (each, &survey->visited) {
        const struct node_loss *node = &survey->nodes[(*each)->index];

        if (place < node->needs && node->per_member < *loss) {
            *loss = node->per_member;
            *index = (int64_t)node->needs;
        }
    }
}

void node_losses_rank(struct sched *sched, const struct ask *ask, struct rehearsal *candidates,
                      size_t by_loss, size_t by_node)
{
    const struct plan_role *role = ask_largest_role(ask);
    int64_t wanted = MAX(planner_count_unplaced(sched->planner, role), 1);
    size_t count = candidates->departures.len;
    struct survey_of_losses survey = {
        .screen = planner_screen(sched->planner, role),
        .nodes = xcalloc(sched->cluster->nodes.len + 1, sizeof(*survey.nodes)),
    };

    for (size_t i = 0; i < count; i++) {
        visit(&survey, &candidates->departures.items[i], i + 1);
        rehearsal_seek(sched, candidates, i + 1);
        note_lifted(&survey, candidates->departures.items[i].loss, i, wanted);
    }
    rehearsal_seek(sched, candidates, 0);
    for (size_t i = 0; i < count; i++) {
        struct departure *departure = &candidates->departures.items[i];

        visit(&survey, departure, count + i + 1);
        rank(&survey, i, &departure->order[by_loss], &departure->order[by_node]);
    }
    VEC_CLEAR(&survey.visited);
    free(survey.nodes);
}
