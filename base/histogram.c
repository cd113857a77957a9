/* histogram.c - sorts times into buckets, and defines the scale for latencies. */
#include "base/histogram.h"

const struct histogram_scale latency_scale = {
    {0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 5}};

void histogram_add(struct histogram *histogram, const struct histogram_scale *scale, double seconds)
{
    histogram->count++;
    histogram->sum += seconds;
    for (int i = 0; i < HISTOGRAM_BOUNDS; i++) {
        if (seconds <= scale->bounds[i]) {
            histogram->buckets[i]++;
            return;
        }
    }
}
