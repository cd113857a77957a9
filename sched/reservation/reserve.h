/* reserve.h - keeps room and quota for a gang that has waited long, and says who may use them
 * meanwhile.
 *
 * A reservation is made only at the moment when another gang would take something first: one that
 * is behind in the order, or one that is ahead only by its queue's share and has hardly waited. So
 * gangs of one size never reserve, and keep to their fair shares. */
#ifndef MUSTER_SCHED_RESERVATION_RESERVE_H
#define MUSTER_SCHED_RESERVATION_RESERVE_H

#include "sched/admission/ask.h"

struct reservation {
    struct gang *gang;
    int64_t serial;     /* the gang's first_reservation: an older one comes first */
    int64_t planned_at; /* when it was made, or last moved whole */
    uint64_t made_in_run;
    uint64_t checked_in_run;
    bool firm;    /* others have been evicted for it, or it is a hold; nobody may pass */
    bool is_hold; /* it is a scale-up's, and has seats for only some members: see scale_up/hold.h */
    int64_t until; /* when the gang will start at the latest; 0 if that is not known */

    struct seat *seats; /* one for each required member, or none if only quota is lacking */
    size_t seat_count;
    struct resources cost;
    size_t reach; /* how many of the account's meters it is on */

    uint32_t lifts;
    uint32_t quota_lifts;
    int64_t moved_in; /* the level of `freed` when its seats last looked for free room */
    struct link link;
};

/* On what ground a gang may use what another has reserved. A later one is stronger. */
enum pass {
    PASS_NONE,
    PASS_BACKFILL, /* it ends in time, or may be evicted */
    PASS_RIGHT,    /* the reservation is its own, or it comes first */
};

enum pass reservation_pass(const struct sched *sched, const struct reservation *reservation,
                           const struct gang *gang);

/* Takes a reservation off the ledger (`sign` 1) or puts it back (-1). Lifts nest. */
void reservation_lift(struct sched *sched, struct reservation *reservation, int sign);

/* The same for its quota alone, which takes no pass over its seats. */
void reservation_lift_quota(struct reservation *reservation, int sign);

/* The same for all that the gang passes on at least this ground. With NULL, all that are not firm;
 * with a gang and PASS_NONE, all. */
void reservations_lift(struct sched *sched, const struct gang *gang, enum pass least, int sign);

/* Lifts the quota of all that are not holds. A hold has its quota outright, while these may count
 * on jobs that have yet to end. */
void reservations_lift_future_quota(struct sched *sched, int sign);

/* Has the holds of all other leaves count for nothing against guarantees (`sign` 1), or count again
 * (-1). */
void holds_lift_promises(struct sched *sched, const struct queue *leaf, int sign);

/* The present time, or the next that no reservation has. A time still orders them after a restart.
 */
int64_t reservation_next_stamp(const struct sched *sched);

/* A reservation for the plan, lifted, and not yet the gang's. */
struct reservation *reservation_create(struct sched *sched, const struct ask *ask,
                                       const struct plan *plan, bool with_seats);

/* Makes it the gang's, in place of any other. */
void reservation_commit(struct sched *sched, struct reservation *reservation);

/* For one that was never committed. */
void reservation_destroy(struct reservation *reservation);

/* Does nothing if the gang has none. */
void reservation_drop(struct sched *sched, struct gang *gang);

/* Plans the gang's reservation anew, or ends it if the gang could no longer fit. */
void reservation_renew(struct sched *sched, struct gang *gang);

/* Whether its nodes could still take the gang once the jobs there have ended. */
bool reservation_is_sound(struct sched *sched, const struct reservation *reservation);

/* The windows that its nodes are in. */
uint64_t reservation_windows(const struct sched *sched, const struct reservation *reservation);

/* Whether a window would keep the gang off its nodes when it is to start. */
bool reservation_is_closed(const struct sched *sched, const struct reservation *reservation);

/* Whether every seat's room is free now. */
bool reservation_is_ripe(const struct reservation *reservation);

/* Whether one more may be planned now. */
bool may_reserve(const struct sched *sched);

/* Whether it has waited for long enough to reserve. */
bool gang_is_overdue(const struct sched *sched, const struct gang *gang);

/* The overdue gang of the same leaf that `gang` must not pass while none may, or NULL. */
struct gang *overdue_in_leaf(struct sched *sched, const struct gang *gang);

/* Whether every gang behind this overdue one competes for what it lacks. */
bool blocks_whole_leaf(const struct gang *front);

/* The reservation that an overdue gang would make before `gang` takes anything, or NULL. */
struct reservation *reservation_draft_ahead_of(struct sched *sched, const struct gang *gang);

/* Makes that reservation, or moves existing ones into free room. Returns whether it did. */
bool reserve_ahead_of(struct sched *sched, const struct gang *gang);

#endif
