/* forecast.h - what a claim would get on any of the cluster's nodes, as far as that can be said
 * before one is chosen. A pod's shape rests on it, and is made again if it changes. */
#ifndef MUSTER_CLUSTER_DEVICES_FORECAST_H
#define MUSTER_CLUSTER_DEVICES_FORECAST_H

#include "cluster/devices/store.h"
#include "cluster/shape.h"

/* A zeroed struct is empty. Each costs a pass over the devices, so they are kept. */
struct forecasts {
    struct strmap by_spec;
};

/* Completes a draft whose claims are listed, and adds to its request the GPUs that they are sure
 * to take. */
void forecast_claims(struct forecasts *forecasts, const struct device_store *store,
                     struct pod_shape *draft);

/* After slices or classes have changed. Returns whether any forecast has. */
bool forecasts_review(struct forecasts *forecasts, const struct device_store *store);

void forecasts_clear(struct forecasts *forecasts);

#endif
