#include "host/sweep/reference.h"

#include "host/attack/settings.h"
#include "host/io/csv.h"
#include "host/sweep/record.h"

enum { TABLE, GOAL, SURROGATE, METHOD, VICTIM, PERCENT, FIELDS };

typedef struct {
    int columns[FIELDS];
    int count;
} header;

/* The columns may come in any order, among others, but each only once. */
static bool is_header(const rap_csv_row *row, void *context)
{
    static const char *const headings[FIELDS] = {"table",  "goal",   "surrogate",
                                                 "method", "victim", "successpercent"};
    header *h = context;
    h->count = row->count;
    for (int field = 0; field < FIELDS; field++) {
        int found = 0;
        for (int column = 0; column < row->count; column++)
            if (rap_csv_is_heading(row->cells[column], headings[field])) {
                h->columns[field] = column;
                found++;
            }
        if (found != 1)
            return false;
    }
    return true;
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

/* A spreadsheet may write 55.3 as "55,3" or "55.3%". No rate has a thousands separator. */
static bool parse_percent(const char *cell, double *percent, rap_error *error)
{
    static const rap_option rate = {"success_percent", RAP_REAL, 0, .max = 100};
    char text[64];
    size_t length = rap_min(snprintf(text, sizeof text, "%s", cell), sizeof text - 1);
    while (length && strchr("% ", text[length - 1]))
        text[--length] = '\0';
    char *comma = strchr(text, ',');
    if (comma)
        *comma = '.';
    return rap_option_parse(&rate, rate.name, text, percent, error);
}

static bool add_row(json_t *rows, const rap_csv_row *row, const header *h, const char *table,
                    rap_error *error)
{
    static const char *const goals[] = {"untargeted", "targeted", NULL};
    static const rap_option goal = {"goal", RAP_CHOICE, 0, .choices = goals};
    const char *cells[FIELDS];
    for (int field = 0; field < FIELDS; field++)
        cells[field] = h->columns[field] < row->count ? row->cells[h->columns[field]] : "";
    if (table && strcasecmp(cells[TABLE], table) != 0)
        return true;
    if (row->count > h->count)
        return rap_fail(error, RAP_INPUT, "it has %d columns, not %d", row->count, h->count);
    if (!*cells[SURROGATE] || !*cells[METHOD] || !*cells[VICTIM])
        return rap_fail(error, RAP_INPUT, "it needs a surrogate, a method and a victim");
    int targeted = 0;
    double percent = 0.0;
    if (!rap_option_parse(&goal, goal.name, cells[GOAL], &targeted, error) ||
        !parse_percent(cells[PERCENT], &percent, error))
        return false;
    json_t *entry = json_pack("{sb, ss, so, ss, sf}", "targeted", targeted, "surrogate",
                              cells[SURROGATE], "method", canonical_method(cells[METHOD]), "victim",
                              cells[VICTIM], "success_rate", percent / 100);
    return json_array_append_new(rows, entry) == 0 || rap_json_made(NULL, error);
}

static bool parse(rap_csv *csv, const char *table, json_t *rows, rap_error *error)
{
    header h;
    if (!rap_csv_find_header(csv, is_header, &h))
        return rap_fail(error, RAP_INPUT,
                        "it has no header with one each of the columns table, goal, surrogate, "
                        "method, victim and success_percent");
    rap_csv_row row;
    while (rap_csv_next(csv, &row, error)) {
        if (row.count == 0)
            return json_array_size(rows) ||
                   rap_fail(error, RAP_INPUT, "it has no rows of the table %s",
                            table ? table : "any");
        if (!add_row(rows, &row, &h, table, error))
            return rap_fail_in(error, "line %d", row.line);
    }
    return false;
}

json_t *rap_reference_read(const char *path, const char *table, rap_error *error)
{
    rap_pool pool = {0};
    rap_csv csv;
    json_t *rows = json_array();
    const bool ok = rap_csv_open(&csv, &pool, path, error) &&
                    (parse(&csv, table, rows, error) || rap_fail_in(error, "%s", path));
    rap_pool_free(&pool);
    if (!ok)
        json_decref(rows);
    return ok ? rows : NULL;
}
