#include "sim/use_plot.h"

#include <math.h>

#include "sim/svg.h"
#include "usage/report.h"

#define GRID_LINES 4
#define DAY_LINES_MAX 10

struct scale {
    size_t days;
    double gpus;
};

static double x_of(const struct scale *scale, size_t day)
{
    return LEFT + (double)(RIGHT - LEFT) * (double)day / (double)scale->days;
}

static double y_of(const struct scale *scale, double gpus)
{
    return BOTTOM - (BOTTOM - TOP) * gpus / scale->gpus;
}

static struct scale scale_for(const struct usage_report *report)
{
    double most = 1;

    for (size_t day = 0; day < report->day_count; day++)
        most = MAX(most, report->all.days[day] / DAY_MS);
    return (struct scale){MAX(report->day_count, 1), ceil(most / GRID_LINES) * GRID_LINES};
}

static void draw_axes(struct buffer *out, const struct scale *scale)
{
    size_t step = scale->days > DAY_LINES_MAX ? 7 : 1;

    while (scale->days / step > DAY_LINES_MAX)
        step *= 2;
    for (int line = 0; line <= GRID_LINES; line++) {
        double gpus = scale->gpus * line / GRID_LINES;

        buffer_printf(out,
                      "<path d='M%d %.1fH%d' stroke='#ddd'/>"
                      "<text x='%d' y='%.1f' text-anchor='end'>%.0f</text>\n",
                      LEFT, y_of(scale, gpus), RIGHT, LEFT - 8, y_of(scale, gpus) + 4, gpus);
    }
    for (size_t day = 0; day <= scale->days; day += step) {
        buffer_printf(out,
                      "<path d='M%.1f %dV%d' stroke='#ddd'/>"
                      "<text x='%.1f' y='%d' text-anchor='middle'>%zu</text>\n",
                      x_of(scale, day), TOP, BOTTOM, x_of(scale, day), BOTTOM + 18, day);
    }
    svg_name_axes(out, "Days", "GPUs");
}

static void draw_curve(struct buffer *out, const struct scale *scale, const struct usage_item *item,
                       size_t index)
{
    svg_begin_curve(out, index);
    for (size_t day = 0; day < scale->days; day++) {
        double y = y_of(scale, item->days[day] / DAY_MS);

        buffer_printf(out, "%.1f,%.1f %.1f,%.1f ", x_of(scale, day), y, x_of(scale, day + 1), y);
    }
    svg_end_curve(out, index, item->name);
}

void use_plot(struct buffer *out, const struct usage_days *days)
{
    const struct usage_question question = {
        .since = days->len ? days->items[0].start : 0,
        .until = days->len ? VEC_LAST(days).start + DAY_MS : 0,
        .daily = SVG_CURVES_MAX,
    };
    struct usage_report report = {0};

    usage_report_make(&report, days, &question);

    const struct scale scale = scale_for(&report);

    svg_begin(out, "GPUs in use by queue, as each day's mean");
    draw_axes(out, &scale);
    for (size_t i = 0; i < MIN(report.items.len, SVG_CURVES_MAX); i++)
        draw_curve(out, &scale, report.items.items[i], i);
    svg_end(out);
    usage_report_clear(&report);
}
