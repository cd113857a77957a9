/* packing_plot.c - draws the results of the packing experiment. Below the first load shown, every
 * policy places nearly every pod. */
#include "sim/packing.h"
#include "sim/svg.h"

enum {
    FIRST_LOAD = 70,
    GRID_LINES = 5,
};

static double x_of(int load)
{
    return LEFT + (double)(RIGHT - LEFT) * (load - FIRST_LOAD) / (PACKING_LOAD_MAX - FIRST_LOAD);
}

static double y_of(double idle, int most_idle)
{
    return BOTTOM - (BOTTOM - TOP) * idle / most_idle;
}

/* A top for the axis that has every curve below it, and round grid lines. */
static int axis_top(const struct packing_result *results, size_t count)
{
    int top = GRID_LINES;

    for (size_t i = 0; i < count; i++) {
        while (100 - results[i].allocated[FIRST_LOAD] > top)
            top += GRID_LINES;
    }
    return top;
}

static void draw_axes(struct buffer *out, int most_idle)
{
    for (int idle = 0; idle <= most_idle; idle += most_idle / GRID_LINES) {
        buffer_printf(out,
                      "<path d='M%d %.1fH%d' stroke='#ddd'/>"
                      "<text x='%d' y='%.1f' text-anchor='end'>%d</text>\n",
                      LEFT, y_of(idle, most_idle), RIGHT, LEFT - 8, y_of(idle, most_idle) + 4,
                      idle);
    }
    for (int load = FIRST_LOAD; load <= PACKING_LOAD_MAX; load += 10) {
        buffer_printf(out,
                      "<path d='M%.1f %dV%d' stroke='%s'/>"
                      "<text x='%.1f' y='%d' text-anchor='middle'>%d</text>\n",
                      x_of(load), TOP, BOTTOM, load == 100 ? "#888" : "#ddd", x_of(load),
                      BOTTOM + 18, load);
    }
    svg_name_axes(out, "GPUs asked for (% of the cluster)", "GPUs idle (%)");
}

static void draw_curve(struct buffer *out, const struct packing_result *result, size_t index,
                       int most_idle)
{
    svg_begin_curve(out, index);
    for (int load = FIRST_LOAD; load <= PACKING_LOAD_MAX; load++)
        buffer_printf(out, "%.1f,%.1f ", x_of(load),
                      y_of(100 - result->allocated[load], most_idle));
    svg_end_curve(out, index, result->name);
}

void packing_plot(struct buffer *out, const char *title, const struct packing_result *results,
                  size_t count)
{
    int most_idle = axis_top(results, count);

    svg_begin(out, title);
    draw_axes(out, most_idle);
    for (size_t i = 0; i < count; i++)
        draw_curve(out, &results[i], i, most_idle);
    svg_end(out);
}
