/* mix.h - the shapes of GPU pod seen so far, and what free room is worth to them.
 *
 * Each shape has a price: how often it comes, over the free GPUs that it can still use. A
 * node's free GPUs are worth the prices of the shapes that fit there, so a placement is dear if it
 * takes the last room of a shape that has little left. */
#ifndef MUSTER_GPU_MIX_H
#define MUSTER_GPU_MIX_H

#include "gpu/demand.h"

#define TARIFF_SHAPES 32

/* Free room, or a request, in the units that a tariff compares. */
struct amounts {
    float cpu;
    float memory;
    float units;
};

/* The prices as they apply to one pool of one type of node. */
struct tariff {
    /* The dearest shapes that may use the pool, as columns that the compiler can vectorise. */
    float cpu[TARIFF_SHAPES];
    float memory[TARIFF_SHAPES];
    float units[TARIFF_SHAPES];
    int32_t price[TARIFF_SHAPES];

    float total_price;      /* of all the shapes that may use it */
    float units_per_cpu;    /* on average among them */
    float units_per_memory; /* likewise */
    float unit_worth;       /* in physical GPUs */
};

/* A zeroed struct knows no shapes. */
struct mix {
    struct strmap shapes;
    double pods;    /* seen, with the older ones fading */
    double news;    /* how many of those came since the last pricing */
    size_t reviews; /* since the last pricing */
    struct buffer key;
    VEC(struct tariff) tariffs; /* by the catalogue's pools */
};

void mix_clear(struct mix *mix);
void mix_observe(struct mix *mix, const struct plan_role *role);

/* Prices the shapes by the room on the ledger if enough has happened, and returns whether. */
bool mix_review(struct mix *mix, struct catalogue *catalogue);

/* Applies the prices to the catalogue's types. Call it when those are new. */
void mix_set_tariffs(struct mix *mix, struct catalogue *catalogue);

/* In physical GPUs, weighted by the share of the prices that can use them. */
float tariff_value(const struct tariff *tariff, struct amounts room);

#endif
