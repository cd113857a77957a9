/* claimed.h - what a claimed device is as a GPU, and what a booking costs with its devices. A
 * claimed GPU, partition or share costs what its device-plugin twin would. */
#ifndef MUSTER_GPU_CLAIMED_H
#define MUSTER_GPU_CLAIMED_H

#include "cluster/cluster.h"
#include "gpu/model.h"
#include "gpu/wishes.h"

/* The node label that names an NVLink domain. */
#define GPU_CLIQUE_LABEL "nvidia.com/gpu.clique"

/* Fills the twin of each of the slice's GPUs. */
void gpu_read_slice(struct slice *slice);

/* For model.c: the pool of an offering. Its product is an atom for the caller to release. */
struct gpu_pool gpu_pool_of_offering(const struct offering *offering);

/* Adds a booking's request and its worth, with its devices in place of what its shape foresaw.
 * Of those that share a claim, the most senior pays. */
void gpu_add_cost(struct resources *total, const struct booking *booking);

/* Only the muster/gpu of that. */
int64_t gpu_booking_worth(const struct booking *booking);

/* Whether a queue is charged for it. */
bool gpu_claim_is_paid(const struct device_claim *claim);

/* Whether some device of the booking is in no slice, so that its price is a guess. */
bool gpu_cost_is_guessed(const struct booking *booking);

/* Why the booking's claimed GPUs are not what the wishes ask for, if they are not. */
enum refusal gpu_claims_refusal(const struct booking *booking, const struct wishes *wishes);

/* Whether the pod claims a channel of an NVLink compute domain. */
bool gpu_claims_compute_domain(const struct pod_shape *shape);

#endif
