/* use_plot.h - draws the GPUs that the largest queues used on each day of a replay. */
#ifndef MUSTER_SIM_USE_PLOT_H
#define MUSTER_SIM_USE_PLOT_H

#include "usage/totals.h"

/* Appends an SVG file. */
void use_plot(struct buffer *out, const struct usage_days *days);

#endif
