/* svg.h - what the simulator's plots share: the canvas, the colours and the legend. */
#ifndef MUSTER_SIM_SVG_H
#define MUSTER_SIM_SVG_H

#include "base/buffer.h"

/* The canvas, and the edges of the plot on it. */
enum {
    WIDTH = 720,
    HEIGHT = 420,
    LEFT = 60,
    RIGHT = 550,
    TOP = 40,
    BOTTOM = 370,
};

#define SVG_CURVES_MAX 8

void svg_begin(struct buffer *out, const char *title);
void svg_end(struct buffer *out);

/* The captions are written as they are. */
void svg_name_axes(struct buffer *out, const char *across, const char *up);

/* Between these two the caller appends points, each as "X,Y ". */
void svg_begin_curve(struct buffer *out, size_t index);
void svg_end_curve(struct buffer *out, size_t index, const char *name);

#endif
