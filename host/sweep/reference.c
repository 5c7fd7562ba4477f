#include "host/sweep/reference.h"

#include "host/attack/settings.h"
#include "host/io/csv.h"
#include "host/sweep/record.h"

#define HEADER "table,goal,surrogate,method,victim,success_percent"

enum { TABLE, GOAL, SURROGATE, METHOD, VICTIM, PERCENT, COLUMNS };

static bool is_header(const rap_csv_row *row, void *context)
{
    (void)context;
    char joined[sizeof HEADER + 1] = "";
    for (int i = 0; i < row->count; i++) {
        const size_t used = strlen(joined);
        snprintf(joined + used, sizeof joined - used, "%s%s", i ? "," : "", row->cells[i]);
    }
    return strcasecmp(joined, HEADER) == 0;
}

/* As results record it. A method that this build lacks can match no cell, and stays as it is. */
static json_t *canonical_method(const char *method)
{
    rap_error ignored;
    rap_config config;
    rap_settings *settings = rap_settings_new(&ignored);
    const bool known = settings && rap_settings_set(settings, "method", method, &ignored) &&
                       rap_config_resolve(settings, &config, &ignored);
    rap_settings_free(settings);
    return json_string(known ? config.method_name : method);
}

static bool add_row(json_t *rows, const rap_csv_row *row, rap_error *error)
{
    static const char *const goals[] = {"untargeted", "targeted", NULL};
    static const rap_option goal = {"goal", RAP_CHOICE, 0, .choices = goals},
                            rate = {"success_percent", RAP_REAL, 0, .max = 100};
    int targeted = 0;
    double percent = 0.0;
    if (row->count != COLUMNS)
        return rap_fail(error, RAP_INPUT, "it has %d columns, not %d", row->count, COLUMNS);
    const char *const *cells = row->cells;
    return rap_option_parse(&goal, goal.name, cells[GOAL], &targeted, error) &&
           rap_option_parse(&rate, rate.name, cells[PERCENT], &percent, error) &&
           (json_array_append_new(
                rows, json_pack("{sb, ss, so, ss, sf}", "targeted", targeted, "surrogate",
                                cells[SURROGATE], "method", canonical_method(cells[METHOD]),
                                "victim", cells[VICTIM], "success_rate", percent / 100)) == 0 ||
            rap_json_made(NULL, error));
}

json_t *rap_reference_read(const char *path, const char *table, rap_error *error)
{
    rap_pool pool = {0};
    rap_csv csv;
    rap_csv_row row = {.count = 1};
    json_t *rows = json_array();
    const bool opened = rap_csv_open(&csv, &pool, path, error);
    bool ok = opened && (rap_csv_find_header(&csv, is_header, NULL) ||
                         rap_fail(error, RAP_INPUT, "it has no header " HEADER));
    while (ok && (ok = rap_csv_next(&csv, &row, error)) && row.count)
        if (!table || strcasecmp(row.cells[TABLE], table) == 0)
            ok = add_row(rows, &row, error) || rap_fail_in(error, "line %d", row.line);
    ok =
        ok && (json_array_size(rows) ||
               rap_fail(error, RAP_INPUT, "it has no rows of the table %s", table ? table : "any"));
    rap_pool_free(&pool);
    if (ok)
        return rows;
    if (opened)
        rap_error_prefix(error, "%s", path);
    json_decref(rows);
    return NULL;
}
