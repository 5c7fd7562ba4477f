#include "host/report/svg.h"

#include <math.h>
#include <string.h>

#include "host/base/memory.h"
#include "host/report/page.h"

/* In pixels. A panel's frame is INNER_WIDTH x INNER_HEIGHT, after margins of LEFT and TOP. */
enum {
    PANEL_WIDTH = 320,
    PANEL_HEIGHT = 260,
    INNER_WIDTH = 252,
    INNER_HEIGHT = 190,
    LEFT = 54,
    TOP = 26
};
enum { PANELS_ACROSS = 3, LEGEND_LINE = 18, LETTER = 7 };

/* Paul Tol's muted scheme, which colour-blind readers can tell apart. */
static const char *const colours[] = {"#332288", "#cc6677", "#117733", "#ddaa33", "#88ccee",
                                      "#882255", "#44aa99", "#999933", "#aa4499"};
static const char *const dashes[] = {"none", "2 3", "7 3", "7 3 2 3"};

static void begin(FILE *file, size_t width, size_t height)
{
    fprintf(
        file,
        "<svg xmlns='http://www.w3.org/2000/svg' width='%zu' height='%zu' viewBox='0 0 %zu %zu' "
        "font-family='sans-serif' font-size='12' text-anchor='middle' fill='#222'>\n"
        "<rect width='100%%' height='100%%' fill='#fff'/>\n",
        width, height, width, height);
}

static void label(FILE *file, double x, double y, const char *style, const char *text)
{
    fprintf(file, "<text x='%.1f' y='%.1f' %s>", x, y, style);
    rap_page_text(&(rap_page){file, RAP_AS_HTML}, text);
    fputs("</text>\n", file);
}

/* Turned to read upwards. */
static void side_label(FILE *file, double x, double y, const char *text)
{
    label(file, -y, x, "transform='rotate(-90)'", text);
}

typedef struct {
    double low, high, step;
    bool logarithmic;
} scale;

static void include(scale *s, double value)
{
    value = s->logarithmic ? log10(value) : value;
    s->low = fmin(s->low, value);
    s->high = fmax(s->high, value);
}

/* Widens the range to whole steps of 1, 2 or 5 times a power of ten. */
static void round_out(scale *s)
{
    if (!(s->high > s->low)) {
        s->low = isfinite(s->low) ? s->low : 0.0;
        s->high = s->low + 1.0;
    }
    const double rough = (s->high - s->low) / 5, power = pow(10, floor(log10(rough)));
    const double factor = rough / power;
    s->step =
        s->logarithmic ? 1.0 : power * (factor > 5 ? 10 : (factor > 2 ? 5 : (factor > 1 ? 2 : 1)));
    s->low = floor(s->low / s->step + 1e-9) * s->step;
    s->high = ceil(s->high / s->step - 1e-9) * s->step;
}

static double along(const scale *s, double value)
{
    return ((s->logarithmic ? log10(value) : value) - s->low) / (s->high - s->low);
}

static void draw_ticks(FILE *file, const scale *s, bool upright)
{
    const long count = lround((s->high - s->low) / s->step);
    for (long i = 0; i <= count && count <= 40; i++) {
        const double value = s->low + (double)i * s->step, part = (double)i / (double)count;
        const double x = upright ? 0 : part * INNER_WIDTH,
                     y = upright ? (1 - part) * INNER_HEIGHT : 0;
        char text[32];
        snprintf(text, sizeof text, "%.6g",
                 s->logarithmic ? pow(10, value) : (fabs(value) < s->step / 1e6 ? 0.0 : value));
        fprintf(file, "<path d='M%.1f %.1f%c%d' stroke='#e4e4e4'/>\n", x, y, upright ? 'h' : 'v',
                upright ? INNER_WIDTH : INNER_HEIGHT);
        label(file, upright ? -6 : x, upright ? y + 4 : INNER_HEIGHT + 16,
              upright ? "text-anchor='end'" : "", text);
    }
}

static void stroke(FILE *file, const rap_series *series)
{
    fprintf(file, "' fill='none' stroke='%s' stroke-width='1.8' stroke-dasharray='%s'/>\n",
            colours[series->colour % RAP_COUNT(colours)], dashes[series->dash]);
}

static void draw_series(FILE *file, const rap_series *s, const double *values, const scale *x,
                        const scale *y)
{
    char move = 'M';
    fputs("<path d='", file);
    for (size_t i = 0; i < s->count; i++)
        if (isfinite(values[i])) {
            fprintf(file, "%c%.1f %.1f", move, along(x, s->x[i]) * INNER_WIDTH,
                    (1 - along(y, values[i])) * INNER_HEIGHT);
            move = 'L';
        }
    stroke(file, s);
    for (size_t i = s->count > 12 ? s->count : 0; i < s->count; i++)
        if (isfinite(values[i]))
            fprintf(file, "<circle cx='%.1f' cy='%.1f' r='2.6' fill='%s'/>\n",
                    along(x, s->x[i]) * INNER_WIDTH, (1 - along(y, values[i])) * INNER_HEIGHT,
                    colours[s->colour % RAP_COUNT(colours)]);
}

static void draw_panel(FILE *file, const rap_plot *plot, size_t panel)
{
    scale x = {INFINITY, -INFINITY, 0, plot->logarithmic}, y = {0};
    for (const rap_series *s = plot->series; s < plot->series + plot->count; s++)
        for (size_t i = 0; i < s->count; i++) {
            include(&x, s->x[i]);
            include(&y, s->y[panel * s->count + i]);
        }
    round_out(&x);
    round_out(&y);
    const size_t across = panel % PANELS_ACROSS, down = panel / PANELS_ACROSS;
    fprintf(file, "<g transform='translate(%zu %zu)'>\n", across * PANEL_WIDTH + LEFT,
            down * PANEL_HEIGHT + TOP);
    draw_ticks(file, &x, false);
    draw_ticks(file, &y, true);
    fprintf(file, "<path d='M0 0V%dH%d' fill='none' stroke='#555'/>\n", INNER_HEIGHT, INNER_WIDTH);
    label(file, INNER_WIDTH / 2.0, -10, "font-weight='bold'", plot->panels[panel]);
    label(file, INNER_WIDTH / 2.0, INNER_HEIGHT + 34, "", plot->x_name);
    side_label(file, -40, INNER_HEIGHT / 2.0, plot->y_name);
    for (const rap_series *s = plot->series; s < plot->series + plot->count; s++)
        draw_series(file, s, s->y + panel * s->count, &x, &y);
    fputs("</g>\n", file);
}

void rap_svg_plot(FILE *file, const rap_plot *plot)
{
    size_t entry = 0;
    for (size_t i = 0; i < plot->count; i++)
        entry = rap_max(entry, 50 + LETTER * strlen(plot->series[i].name));
    const size_t width =
        rap_max(rap_min(plot->panel_count, PANELS_ACROSS) * PANEL_WIDTH, LEFT + entry);
    const size_t across = rap_max((width - LEFT) / rap_max(entry, 1), 1);
    const size_t top =
        rap_round_up(plot->panel_count, PANELS_ACROSS) / PANELS_ACROSS * PANEL_HEIGHT;
    begin(file, width, top + (rap_round_up(plot->count, across) / across + 1) * LEGEND_LINE);
    for (size_t panel = 0; panel < plot->panel_count; panel++)
        draw_panel(file, plot, panel);
    for (size_t i = 0; i < plot->count; i++) {
        const size_t x = LEFT + i % across * entry, y = top + 14 + i / across * LEGEND_LINE;
        fprintf(file, "<path d='M%zu %zuh28", x, y);
        stroke(file, &plot->series[i]);
        label(file, (double)x + 34, (double)y + 4, "text-anchor='start'", plot->series[i].name);
    }
    fputs("</svg>\n", file);
}

enum { BOX_WIDTH = 52, BOX_HEIGHT = 28, MAP_LEFT = 76, MAP_TOP = 42 };

static void draw_box(FILE *file, const rap_heat_map *map, size_t row, size_t column)
{
    const double value = map->values[row][column];
    const double heat = map->high > map->low ? (value - map->low) / (map->high - map->low) : 0.0;
    const double x = MAP_LEFT + (double)column * BOX_WIDTH, y = MAP_TOP + (double)row * BOX_HEIGHT;
    char text[32] = "–";
    if (!isnan(value)) {
        snprintf(text, sizeof text, "%.1f", value);
        fprintf(file,
                "<rect x='%.0f' y='%.0f' width='%d' height='%d' fill='rgb(%.0f,%.0f,%.0f)'/>\n", x,
                y, BOX_WIDTH - 1, BOX_HEIGHT - 1, 238 - 218 * heat, 244 - 170 * heat,
                250 - 110 * heat);
    }
    label(file, x + BOX_WIDTH / 2.0, y + 18, heat > 0.55 ? "fill='#fff'" : "", text);
}

void rap_svg_heat_map(FILE *file, const rap_heat_map *map)
{
    const double width = (double)map->columns.count * BOX_WIDTH;
    const double height = (double)map->rows.count * BOX_HEIGHT;
    const size_t titles = LETTER * rap_max(strlen(map->title), strlen(map->subtitle));
    begin(file, MAP_LEFT + rap_max((size_t)width, titles) + 10, MAP_TOP + (size_t)height + 44);
    label(file, MAP_LEFT, 16, "text-anchor='start' font-weight='bold'", map->title);
    label(file, MAP_LEFT, 32, "text-anchor='start'", map->subtitle);
    for (size_t row = 0; row < map->rows.count; row++) {
        label(file, MAP_LEFT - 6, MAP_TOP + (double)row * BOX_HEIGHT + 18, "text-anchor='end'",
              map->rows.ticks[row]);
        for (size_t column = 0; column < map->columns.count; column++)
            draw_box(file, map, row, column);
    }
    for (size_t column = 0; column < map->columns.count; column++)
        label(file, MAP_LEFT + ((double)column + 0.5) * BOX_WIDTH, MAP_TOP + height + 15, "",
              map->columns.ticks[column]);
    label(file, MAP_LEFT + width / 2, MAP_TOP + height + 33, "", map->columns.name);
    side_label(file, 14, MAP_TOP + height / 2, map->rows.name);
    fputs("</svg>\n", file);
}
