#include "host/report/tables.h"

#include <math.h>
#include <string.h>

#include "host/report/pairs.h"

#define NONE "–"

void rap_table_add(rap_study *study, rap_table *table, const char *cell)
{
    if (table->count == table->room) {
        const size_t room = 2 * table->room + 64;
        const char **cells = (const char **)rap_study_alloc(study, room, sizeof *cells);
        if (!cells)
            return;
        for (size_t i = 0; i < table->count; i++)
            cells[i] = table->cells[i];
        table->cells = cells;
        table->room = room;
    }
    table->cells[table->count++] = cell;
}

void rap_table_head(rap_study *study, rap_table *table, const char *header)
{
    for (size_t length = 0; *header; header += length + (header[length] == '|')) {
        length = strcspn(header, "|");
        rap_table_add(study, table, rap_say(study, "%.*s", (int)length, header));
    }
    table->columns = rap_max(table->count, 1);
}

rap_table rap_table_new(rap_study *study, const char *title, const char *header, size_t labels)
{
    rap_table table = {.title = title, .labels = labels};
    rap_table_head(study, &table, header);
    return table;
}

static const char *figure(rap_study *study, const char *format, double value)
{
    return isfinite(value) ? rap_say(study, format, value) : NONE;
}

static void add_figure(rap_study *study, rap_table *table, const char *format, double value)
{
    rap_table_add(study, table, figure(study, format, value));
}

static void add_interval(rap_study *study, rap_table *table, const char *format, double scale,
                         rap_interval interval)
{
    rap_table_add(study, table,
                  interval.low < interval.high
                      ? rap_say(study, "%s to %s", figure(study, format, scale * interval.low),
                                figure(study, format, scale * interval.high))
                      : NONE);
}

static const char *success_of(rap_study *study, const rap_outcome *outcome)
{
    return outcome->rate.count > 0
               ? rap_say(study, "%.1f%s", 100 * outcome->rate.mean, outcome->white_box ? "*" : "")
               : NONE;
}

/* The figures of a row's variants on one victim, joined by slashes. */
static const char *join_variants(rap_study *study, const rap_group *const *row, const bool *present,
                                 const char *victim, bool published)
{
    const char *text = "";
    for (int v = 0; v < RAP_VARIANTS; v++) {
        const rap_outcome outcome = row[v] ? rap_outcome_of(row[v], victim) : (rap_outcome){0};
        const double paper = row[v] ? rap_run_reference(study, row[v]->example, victim) : NAN;
        if (present[v])
            text = rap_say(study, "%s%s%s", text, *text ? " / " : "",
                           published ? figure(study, "%.1f", 100 * paper)
                                     : success_of(study, &outcome));
    }
    return text;
}

static void add_layout_row(rap_study *study, rap_table *table, const rap_group *const *row,
                           const bool *present, bool published)
{
    const rap_group *first = NULL;
    const size_t start = table->count;
    bool own[RAP_VARIANTS], lone = false;
    for (int v = 0; v < RAP_VARIANTS; v++) {
        own[v] = row[v];
        lone = own[v] ? !first : lone;
        first = first ? first : row[v];
    }
    if (!first)
        return;
    const char *method = lone ? first->method : first->base;
    bool any = !published;
    /* Our settings are not the paper's. */
    rap_table_add(study, table,
                  published ? rap_say(study, "%s (paper)", method)
                            : rap_say_labelled(study, method, first->example));
    for (size_t k = 0; k < json_array_size(study->victims); k++) {
        const char *text = join_variants(study, row, lone ? own : present,
                                         rap_text_in(study->victims, k), published);
        any = any || strchr(text, '.');
        rap_table_add(study, table, text);
    }
    table->count = any ? table->count : start;
}

static rap_table layout_table(rap_study *study, const rap_section *section)
{
    rap_table table = rap_table_new(study, "Success, %", "Method", 1);
    const rap_group **rows =
        (const rap_group **)rap_study_alloc(study, section->rows * RAP_VARIANTS, sizeof(void *));
    bool present[RAP_VARIANTS] = {false};
    for (const rap_group *g = section->groups; rows && g; g = g->next) {
        rows[g->row * RAP_VARIANTS + g->variant] = g;
        present[g->variant] = true;
    }
    for (size_t k = 0; k < json_array_size(study->victims); k++, table.columns++)
        rap_table_add(study, &table, rap_text_in(study->victims, k));
    for (size_t r = 0; rows && table.columns > 1 && r < 2 * section->rows; r++)
        add_layout_row(study, &table, rows + r / 2 * RAP_VARIANTS, present, r % 2);
    const char *order = "";
    for (int v = 0; v < RAP_VARIANTS; v++)
        if (present[v])
            order = rap_say(study, "%s%s%s", order, *order ? " / " : "",
                            v ? rap_variant_names[v] : "alone");
    if (section->rows < section->count)
        table.note = rap_say(study, "Slashes separate %s.", order);
    return table;
}

static rap_table details_table(rap_study *study, const rap_section *section)
{
    bool repeated = false;
    for (const rap_group *g = section->groups; g; g = g->next)
        repeated = repeated || (g->runs && g->runs->next);
    const bool published = json_array_size(study->reference) > 0;
    rap_table table = rap_table_new(
        study, "Details",
        rap_say(
            study,
            "Method|Victim|n|Clean %%|Success %%|95%% interval|%s%sn correct|Of correct %%|Margin",
            published ? "Paper|" : "", repeated ? "Runs|SD|" : ""),
        2);
    for (const rap_group *g = section->groups; g; g = g->next)
        for (size_t k = 0; k < json_array_size(study->victims); k++) {
            const char *victim = rap_text_in(study->victims, k);
            const rap_outcome o = rap_outcome_of(g, victim);
            if (o.rate.count == 0)
                continue;
            rap_table_add(study, &table, g->label);
            rap_table_add(study, &table, victim);
            add_figure(study, &table, "%.0f", o.images);
            add_figure(study, &table, "%.1f", 100 * o.sum.correct / o.sum.n);
            rap_table_add(study, &table, success_of(study, &o));
            add_interval(study, &table, "%.1f", 100, rap_wilson(o.rate.mean * o.images, o.images));
            if (published)
                add_figure(study, &table, "%.1f",
                           100 * rap_run_reference(study, g->example, victim));
            if (repeated) {
                add_figure(study, &table, "%.0f", o.rate.count);
                add_figure(study, &table, "%.1f", 100 * rap_sample_deviation(&o.rate));
            }
            add_figure(study, &table, "%.0f", o.sum.correct / o.rate.count);
            add_figure(study, &table, "%.1f", 100 * o.sum.successes_of_correct / o.sum.correct);
            add_figure(study, &table, "%.2f", o.sum.margins / o.sum.n);
        }
    return table;
}

/* Student's interval knows nothing of the range of a difference of rates. */
static rap_interval within_one(rap_interval interval)
{
    if (isnan(interval.low))
        return interval;
    return (rap_interval){.low = fmax(interval.low, -1.0), .high = fmin(interval.high, 1.0)};
}

static rap_table differences_table(rap_study *study, const rap_section *section)
{
    rap_table table =
        rap_table_new(study, "Paired differences",
                      "Method|Less|Victim|Δ success|95% interval|p|Δ margin|95% interval|p", 3);
    for (const rap_group *g = section->groups; g; g = g->next) {
        const rap_group *baseline = NULL;
        rap_baseline_of(section, g, &baseline);
        for (size_t k = 0; baseline && k < json_array_size(study->victims); k++) {
            const char *victim = rap_text_in(study->victims, k);
            rap_difference d;
            if (!rap_difference_of(study, g, baseline, victim, &d))
                continue;
            rap_table_add(study, &table, g->label);
            rap_table_add(study, &table, baseline->label);
            rap_table_add(
                study, &table,
                rap_say(study, "%s%s", victim, rap_outcome_of(g, victim).white_box ? "*" : ""));
            add_figure(study, &table, "%+.1f", 100 * d.success.mean);
            add_interval(study, &table, "%+.1f", 100, within_one(rap_sample_interval(&d.success)));
            add_figure(study, &table, "%.2g", d.p);
            add_figure(study, &table, "%+.2f", d.margin.mean);
            add_interval(study, &table, "%+.2f", 1, rap_sample_interval(&d.margin));
            add_figure(study, &table, "%.2g", rap_sample_test(&d.margin));
        }
    }
    return table;
}

static rap_table cost_table(rap_study *study, const rap_section *section)
{
    rap_table table = rap_table_new(study, "Cost and distortion, for each image",
                                    "Method|Gradients|Seconds|Budget|L∞|L2|PSNR, dB|SSIM", 1);
    for (const rap_group *g = section->groups; g; g = g->next) {
        rap_sample seconds = {0}, l2 = {0}, psnr = {0}, ssim = {0};
        double linf = 0.0;
        if (!g->runs)
            continue;
        for (const rap_member *m = g->runs; m; m = m->next) {
            rap_sample_add(&seconds, m->run->seconds);
            rap_sample_add(&l2, m->run->l2);
            rap_sample_add(&psnr, m->run->psnr);
            rap_sample_add(&ssim, m->run->ssim);
            linf = fmax(linf, m->run->linf);
        }
        rap_table_add(study, &table, g->label);
        add_figure(study, &table, "%.0f", g->runs->run->gradients);
        add_figure(study, &table, seconds.mean < 100 ? "%.3g" : "%.0f", seconds.mean);
        add_figure(study, &table, "%.0f/255", rap_run_budget(g->runs->run));
        add_figure(study, &table, "%.0f/255", linf);
        add_figure(study, &table, "%.2f", l2.mean);
        add_figure(study, &table, "%.1f", psnr.mean);
        add_figure(study, &table, "%.3f", ssim.mean);
    }
    return table;
}

/* A paragraph that lists the groups of which `remark` has something to say, if there are any. */
static void write_remarks(rap_study *study, const rap_section *section, const char *opening,
                          const char *(*remark)(rap_study *, const rap_section *,
                                                const rap_group *),
                          const rap_page *page)
{
    enum { MOST_LISTED = 20 };
    const char *list = "";
    size_t count = 0;
    for (const rap_group *g = section->groups; g; g = g->next) {
        const char *text = remark(study, section, g);
        if (text && count++ < MOST_LISTED)
            list = rap_say(study, "%s%s%s%s", list, *list ? "; " : "", g->label, text);
    }
    if (count > MOST_LISTED)
        list = rap_say(study, "%s; and %zu more", list, count - MOST_LISTED);
    if (count)
        rap_page_paragraph(page, rap_say(study, "%s: %s.", opening, list));
}

static const char *left_out(rap_study *study, const rap_section *section, const rap_group *group)
{
    (void)section;
    size_t images = 0, total = 0;
    for (const rap_member *m = group->runs; m; m = m->next) {
        images += m->run->left_out;
        total += m->run->images;
    }
    if (!images)
        return NULL;
    return rap_say(study, " (%zu of %zu%s)", images, total,
                   group->runs->next ? " over its runs" : "");
}

static const char *never_starts(rap_study *study, const rap_section *section,
                                const rap_group *group)
{
    (void)section;
    json_t *settings = group->example->settings;
    const json_int_t start = json_integer_value(json_object_get(settings, "rap.start"));
    if (!group->variant || start < json_integer_value(json_object_get(settings, "iterations")))
        return NULL;
    return rap_say(study, " (rap.start is %lld)", start);
}

static const char *not_paired(rap_study *study, const rap_section *section, const rap_group *group)
{
    (void)study;
    const rap_group *baseline = NULL;
    switch (rap_baseline_of(section, group, &baseline)) {
    case RAP_OTHER_INPUTS:
        return " (no row above has the same images, labels and targets)";
    case RAP_OTHER_SETTINGS:
        return " (the rows with and without RAP differ in other settings too)";
    default:
        return NULL;
    }
}

void rap_write_overview(rap_study *study, const rap_section *section, const rap_page *page)
{
    const rap_table table = layout_table(study, section);
    rap_page_table(page, &table);
    write_remarks(study, section, "Images whose target is their label are left out", left_out,
                  page);
    write_remarks(study, section, "The iterations end before RAP starts", never_starts, page);
}

void rap_write_details(rap_study *study, const rap_section *section, const rap_page *page)
{
    const rap_table details = details_table(study, section);
    const rap_table differences = differences_table(study, section);
    const rap_table costs = cost_table(study, section);
    rap_page_table(page, &details);
    rap_page_table(page, &differences);
    write_remarks(study, section, "Not paired", not_paired, page);
    rap_page_table(page, &costs);
}
