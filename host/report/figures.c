#include "host/report/figures.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "host/base/option.h"
#include "host/report/svg.h"

enum { MOST_SERIES = 27, MOST_MAPS = 24 };

static double number_in(json_t *object, const char *key, size_t index)
{
    return json_number_value(json_array_get(json_object_get(object, key), index));
}

/* The mean success of a group's runs after a snapshot, or past the last one at the end. */
static double rate_at(const rap_group *group, const char *victim, size_t point)
{
    rap_sample rate = {0};
    for (const rap_member *m = group->runs; m; m = m->next) {
        const rap_verdicts *v = rap_run_verdicts(m->run, victim);
        if (v && v->tally.n > 0)
            rap_sample_add(&rate, point < m->run->snapshots ? v->snapshot_rates[point]
                                                            : v->tally.successes / v->tally.n);
    }
    return rate.count > 0 ? 100 * rate.mean : NAN;
}

static rap_series series_of(rap_study *study, const rap_group *group, size_t count, size_t panels,
                            size_t rows)
{
    /* A lone method's variants get colours of their own. */
    return (rap_series){group->label,
                        rows == 1 ? (size_t)group->variant : group->row,
                        rows == 1 ? 0 : (group->variant + (int)(group->row / 9)) % RAP_VARIANTS,
                        count,
                        rap_study_alloc(study, count, sizeof(double)),
                        rap_study_alloc(study, count * panels, sizeof(double))};
}

static const char *victim_title(rap_study *study, const rap_section *section, const char *victim)
{
    bool white_box = false;
    for (const rap_group *g = section->groups; g && !white_box; g = g->next)
        white_box = rap_outcome_of(g, victim).white_box;
    return rap_say(study, "%s%s", victim, white_box ? "*" : "");
}

static void write_curves(rap_study *study, const rap_section *section, bool cost,
                         const rap_page *page)
{
    rap_series series[MOST_SERIES];
    const size_t panels = json_array_size(study->victims);
    rap_plot plot = {cost ? "Gradients for each image" : "Iteration",
                     "Success, %",
                     cost,
                     (const char **)rap_study_alloc(study, panels, sizeof(char *)),
                     panels,
                     series,
                     0};
    size_t points = 0;
    const rap_group *g = section->groups;
    for (; plot.panels && g && plot.count < MOST_SERIES; g = g->next) {
        const rap_run *run = g->runs ? g->runs->run : NULL;
        if (!run)
            continue;
        const rap_series s = series_of(study, g, run->snapshots + 1, panels, section->rows);
        for (size_t i = 0; s.y && i < s.count; i++) {
            const double last =
                cost ? run->gradients
                     : json_number_value(json_object_get(run->settings, "iterations"));
            s.x[i] = i == run->snapshots ? last
                     : cost              ? number_in(run->config, "gradients_by_snapshot", i)
                                         : number_in(run->settings, "snapshots", i);
            for (size_t k = 0; k < panels; k++)
                s.y[k * s.count + i] = rate_at(g, rap_text_in(study->victims, k), i);
        }
        series[plot.count] = s;
        plot.count += s.y != NULL;
        points += s.count;
    }
    if (!panels || points <= (cost ? 1 : plot.count))
        return;
    for (size_t k = 0; plot.panels && k < panels; k++)
        plot.panels[k] = victim_title(study, section, rap_text_in(study->victims, k));
    rap_page_heading(page, 3, cost ? "Success against cost" : "Success against iteration");
    if (g)
        rap_page_paragraph(page, rap_say(study, "Only the first %d are drawn.", MOST_SERIES));
    rap_svg_plot(page->file, &plot);
}

/* The value's place on the axis, to which it is added if there is room. */
static size_t place_on(rap_map_axis *axis, const rap_group *group)
{
    const char *value = rap_text_at(group->example->facts, axis->name);
    size_t i = 0;
    while (i < axis->count && strcmp(axis->ticks[i], value) != 0)
        i++;
    if (!rap_is_label_key(group->example, axis->name) || i == RAP_MOST_TICKS)
        return RAP_MOST_TICKS;
    axis->ticks[i] = value;
    axis->count += i == axis->count;
    return i;
}

/* Numbers and fractions by size, and words after them by name. */
static int by_value(const void *a, const void *b)
{
    static const rap_option number = {"", RAP_REAL, 0, .min = -1e300, .max = 1e300};
    const char *const texts[] = {*(const char *const *)a, *(const char *const *)b};
    double values[] = {INFINITY, INFINITY};
    rap_error ignored;
    for (size_t i = 0; i < 2; i++)
        rap_option_parse(&number, "", texts[i], &values[i], &ignored);
    return values[0] == values[1] ? strcmp(texts[0], texts[1]) : (values[0] > values[1] ? 1 : -1);
}

/* The sweep's axes that vary, or all that differs between separate results. Whatever else differs
 * between a sweep's cells follows from its axes, and would give each cell a map of its own. */
static json_t *axes_of_maps(rap_study *study)
{
    json_t *written = json_object_get(study->index, "axes");
    if (!written)
        return study->varying;
    json_t *axes = rap_study_hold(study, json_array());
    for (size_t i = 0; i < json_array_size(study->varying); i++)
        for (size_t k = 0; k < json_array_size(written); k++)
            if (json_equal(json_array_get(study->varying, i), json_array_get(written, k)))
                rap_study_append(study, axes, rap_text_in(written, k));
    return axes;
}

/* The first two axes that have several values in the section. */
static bool choose_axes(json_t *axes, const rap_section *section, rap_heat_map *map)
{
    rap_map_axis *next = &map->rows;
    for (size_t i = 0; next && i < json_array_size(axes); i++) {
        *next = (rap_map_axis){.name = rap_text_in(axes, i)};
        for (const rap_group *g = section->groups; g; g = g->next)
            place_on(next, g);
        qsort((void *)next->ticks, next->count, sizeof *next->ticks, by_value);
        if (next->count > 1)
            next = next == &map->rows ? &map->columns : NULL;
    }
    return !next;
}

/* `panels` names, for each group, what it has apart from the two axes; NULL if it lacks one. */
static void fill_map(rap_heat_map *map, const rap_section *section, const char *const *panels,
                     const char *victim)
{
    map->low = INFINITY;
    map->high = -INFINITY;
    for (size_t i = 0; i < (size_t)RAP_MOST_TICKS * RAP_MOST_TICKS; i++)
        map->values[i / RAP_MOST_TICKS][i % RAP_MOST_TICKS] = NAN;
    for (const rap_group *g = section->groups; g; g = g->next, panels++) {
        const rap_outcome outcome = rap_outcome_of(g, victim);
        if (!*panels || outcome.rate.count == 0)
            continue;
        map->low = fmin(map->low, 100 * outcome.rate.mean);
        map->high = fmax(map->high, 100 * outcome.rate.mean);
        if (strcmp(*panels, map->subtitle) == 0)
            map->values[place_on(&map->rows, g)][place_on(&map->columns, g)] =
                100 * outcome.rate.mean;
    }
}

static void write_maps(rap_study *study, const rap_section *section, const rap_page *page)
{
    rap_heat_map map = {0};
    const char **panels = (const char **)rap_study_alloc(study, section->count, sizeof *panels);
    json_t *axes = axes_of_maps(study);
    const char *shown[MOST_MAPS];
    size_t count = 0, i = 0, more = 0;
    if (!panels || !json_array_size(study->victims) || !choose_axes(axes, section, &map))
        return;
    for (const rap_group *g = section->groups; g; g = g->next, i++) {
        if (place_on(&map.rows, g) == RAP_MOST_TICKS || place_on(&map.columns, g) == RAP_MOST_TICKS)
            continue;
        const char *const on_map[] = {map.rows.name, map.columns.name, NULL};
        const char *rest = rap_label_without(study, g->example, axes, on_map);
        panels[i] = rap_say(study, "%s%s%s", g->method, *rest ? ", " : "", rest);
        size_t k = 0;
        while (k < count && strcmp(shown[k], panels[i]) != 0)
            k++;
        more += k == MOST_MAPS;
        if (k == count && k < MOST_MAPS)
            shown[count++] = panels[i];
    }
    if (count)
        rap_page_heading(page, 3, "Success over the grid, %");
    if (more)
        rap_page_paragraph(page, rap_say(study, "Only the first %d are drawn.", MOST_MAPS));
    for (size_t v = 0; count && v < json_array_size(study->victims); v++) {
        map.title = victim_title(study, section, rap_text_in(study->victims, v));
        for (size_t k = 0; k < count; k++) {
            map.subtitle = shown[k];
            fill_map(&map, section, panels, rap_text_in(study->victims, v));
            rap_svg_heat_map(page->file, &map);
        }
        fputs(count > 1 ? "<br>\n" : "", page->file);
    }
}

void rap_write_figures(rap_study *study, const rap_section *section, const rap_page *page)
{
    write_maps(study, section, page);
    write_curves(study, section, false, page);
    write_curves(study, section, true, page);
}

/* The mean of the group's curves that were taken as `settings` says. */
static void fill_curve(const rap_series *s, size_t panel, const rap_group *group, json_t *settings)
{
    for (size_t i = 0; i < s->count; i++) {
        rap_sample rise = {0};
        for (const rap_member *m = group->runs; m; m = m->next) {
            json_t *point = json_array_get(json_object_get(m->run->flatness, "points"), i);
            if (!point || !json_equal(json_object_get(m->run->flatness, "settings"), settings))
                continue;
            s->x[i] = json_number_value(json_object_get(point, "offset"));
            rap_sample_add(&rise, json_number_value(json_object_get(point, "rise")));
        }
        s->y[panel * s->count + i] = rise.mean;
    }
}

static json_t *curve_of(const rap_group *group)
{
    const rap_member *m = group->runs;
    while (m && !m->run->flatness)
        m = m->next;
    return m ? m->run->flatness : NULL;
}

static size_t count_curves(const rap_group *group, json_t *settings)
{
    size_t count = 0;
    for (const rap_member *m = group->runs; m; m = m->next)
        count += json_equal(json_object_get(m->run->flatness, "settings"), settings);
    return count;
}

const char *rap_curves_left_out(rap_study *study, size_t drawn)
{
    size_t total = 0;
    RAP_EACH_RUN (run, study)
        total += run->flatness != NULL;
    if (drawn == total)
        return NULL;
    return rap_say(study,
                   "The plot has %zu of the %zu curves. The others were measured with other "
                   "settings than the first, or find no room in it.",
                   drawn, total);
}

size_t rap_write_flatness(rap_study *study, const rap_section *sections, FILE *file)
{
    enum { MOST_PANELS = 12 };
    const char *panels[MOST_PANELS];
    rap_series series[MOST_SERIES];
    rap_plot plot = {
        "Distance along a random direction", "Rise in the loss", false, panels, 0, series, 0};
    json_t *settings = NULL;
    size_t drawn = 0;
    for (const rap_section *s = sections; s && plot.panel_count < MOST_PANELS; s = s->next) {
        bool any = false;
        for (const rap_group *g = s->groups; g; g = g->next) {
            json_t *curve = curve_of(g);
            settings = settings ? settings : json_object_get(curve, "settings");
            size_t k = 0;
            while (k < plot.count && strcmp(series[k].name, g->label) != 0)
                k++;
            if (!json_equal(json_object_get(curve, "settings"), settings) || k == MOST_SERIES)
                continue;
            const size_t count = json_array_size(json_object_get(curve, "points"));
            if (k == plot.count &&
                !(series[k] = series_of(study, g, count, MOST_PANELS, s->rows)).y)
                return 0;
            for (size_t i = 0; k == plot.count && i < count * MOST_PANELS; i++)
                series[k].y[i] = NAN;
            plot.count += k == plot.count;
            fill_curve(&series[k], plot.panel_count, g, settings);
            drawn += count_curves(g, settings);
            any = true;
        }
        panels[plot.panel_count] = s->title;
        plot.panel_count += any;
    }
    if (file && plot.count)
        rap_svg_plot(file, &plot);
    return drawn;
}
