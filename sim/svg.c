#include "sim/svg.h"

#include <string.h>

/* Okabe and Ito's colours, which colour-blind readers can tell apart, and grey. */
static const char *const colours[SVG_CURVES_MAX] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                                    "#e69f00", "#56b4e9", "#000000", "#999999"};

/* Keeps to ASCII, since a file's name need not be valid UTF-8. */
static void put_text(struct buffer *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("<>&", *text))
            buffer_printf(out, "&#%d;", *text);
        else
            buffer_append(out, *text >= ' ' && *text <= '~' ? text : "?", 1);
    }
}

void svg_begin(struct buffer *out, const char *title)
{
    buffer_printf(out,
                  "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %d' "
                  "font-family='sans-serif' font-size='13'>\n"
                  "<rect width='100%%' height='100%%' fill='white'/>\n"
                  "<text x='%d' y='24' font-weight='bold'>",
                  WIDTH, HEIGHT, LEFT);
    put_text(out, title);
    buffer_puts(out, "</text>\n");
}

void svg_end(struct buffer *out)
{
    buffer_puts(out, "</svg>\n");
}

void svg_name_axes(struct buffer *out, const char *across, const char *up)
{
    buffer_printf(out,
                  "<text x='%d' y='%d' text-anchor='middle'>%s</text>\n"
                  "<text transform='translate(18 %d) rotate(-90)' text-anchor='middle'>%s</text>\n",
                  (LEFT + RIGHT) / 2, HEIGHT - 10, across, (TOP + BOTTOM) / 2, up);
}

void svg_begin_curve(struct buffer *out, size_t index)
{
    buffer_printf(out, "<polyline fill='none' stroke='%s' stroke-width='2' points='",
                  colours[index % SVG_CURVES_MAX]);
}

void svg_end_curve(struct buffer *out, size_t index, const char *name)
{
    int legend = TOP + 10 + 22 * (int)index;

    buffer_printf(out,
                  "'/>\n<path d='M%d %dh20' stroke='%s' stroke-width='3'/><text x='%d' y='%d'>",
                  RIGHT + 16, legend, colours[index % SVG_CURVES_MAX], RIGHT + 42, legend + 4);
    put_text(out, name);
    buffer_puts(out, "</text>\n");
}
