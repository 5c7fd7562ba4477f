#include "host/io/labels.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "host/io/csv.h"

enum { MOST_TITLE_LINES = 100, LONGEST_HEADER = 8192 };
enum { NAME, LABEL, TARGET, FIELDS };

typedef struct {
    const char *headings[FIELDS]; /* lower case, letters only */
    int base;
} layout;

static const layout layouts[] = {
    {{"imageid", "truelabel", "targetclass"}, 1},  /* NIPS 2017 */
    {{"filename", "label", "targetedlabel"}, 0},   /* TransferAttack */
    {{"filename", "truelabel", "targetlabel"}, 1}, /* BlackboxBench */
};

typedef struct {
    int columns[FIELDS]; /* -1 if absent */
    int count, base;
} header;

bool rap_is_image_name(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot && (strcasecmp(dot, ".png") == 0 || strcasecmp(dot, ".jpg") == 0 ||
                   strcasecmp(dot, ".jpeg") == 0);
}

const char *rap_image_id(rap_pool *pool, const char *path, rap_error *error)
{
    const char *name = basename(path);
    const size_t length =
        rap_is_image_name(name) ? (size_t)(strrchr(name, '.') - name) : strlen(name);
    return rap_pool_printf(pool, error, "%.*s", (int)length, name);
}

/* "True Label", "true_label" and "TrueLabel" are one heading. */
static bool is_heading(const char *cell, const char *heading)
{
    for (; *cell; cell++)
        if (isalnum((unsigned char)*cell) && tolower((unsigned char)*cell) != *heading++)
            return false;
    return !*heading;
}

/* Leaves `found->count` at 0 if the row is not this layout's header. */
static bool match_layout(const rap_csv_row *row, const layout *l, header *found, rap_error *error)
{
    header h = {{-1, -1, -1}, row->count, l->base};
    for (int column = 0; column < row->count; column++)
        for (int field = 0; field < FIELDS; field++) {
            if (!is_heading(row->cells[column], l->headings[field]))
                continue;
            if (h.columns[field] >= 0)
                return rap_fail(error, RAP_INPUT, "two columns are named %s", row->cells[column]);
            h.columns[field] = column;
        }
    if (h.columns[NAME] >= 0 && h.columns[LABEL] >= 0)
        *found = h;
    return true;
}

/* Tries each separator on a copy of the line, since reading overwrites it. */
static bool match_line(rap_csv *csv, size_t length, header *found, rap_error *error)
{
    for (const char *separator = RAP_SEPARATORS; *separator && !found->count; separator++) {
        char line[LONGEST_HEADER + 1] = "";
        memcpy(line, csv->at, rap_min(length, LONGEST_HEADER));
        csv->separator = *separator;
        rap_csv trial = {line, *separator, csv->line};
        rap_csv_row row;
        rap_error ignored;
        if (!rap_csv_next(&trial, &row, &ignored))
            continue;
        for (size_t i = 0; i < RAP_COUNT(layouts) && !found->count; i++)
            if (!match_layout(&row, &layouts[i], found, error))
                return false;
    }
    return true;
}

static bool find_header(rap_csv *csv, header *found, rap_error *error)
{
    for (; *csv->at && !found->count && csv->line <= MOST_TITLE_LINES; rap_csv_skip_line(csv))
        if (!match_line(csv, strcspn(csv->at, "\r\n"), found, error))
            return false;
    return found->count ||
           rap_fail(error, RAP_INPUT,
                    "no header with the columns ImageId and TrueLabel (classes from "
                    "1) or filename and label (classes from 0)");
}

static const char *cell_of(const rap_csv_row *row, const header *h, int field)
{
    const int column = h->columns[field];
    return column >= 0 && column < row->count ? row->cells[column] : "";
}

static bool read_class(const rap_csv_row *row, const header *h, int field, int32_t *value,
                       rap_error *error)
{
    const char *text = cell_of(row, h, field), *what = field == LABEL ? "label" : "target";
    char *rest = NULL;
    const long number = strtol(text, &rest, 10);
    const size_t digits = strspn(text, "0123456789");
    /* Spreadsheets write 306.0 or 306,00, but 1,000 could be one or a thousand. */
    const size_t mark = strspn(rest, ".,"), zeros = strspn(rest + mark, "0");
    if (mark == 1 && zeros < 3)
        rest += mark + zeros;
    if (digits == 0 || digits > 9 || *rest)
        return rap_fail(error, RAP_INPUT, "line %d: the %s '%s' is not a class number", row->line,
                        what, text);
    *value = (int32_t)number - h->base;
    return *value >= 0 ||
           rap_fail(error, RAP_INPUT,
                    "line %d: the %s is 0, but under this header classes count from 1", row->line,
                    what);
}

static bool read_entry(rap_pool *pool, const rap_csv_row *row, const header *h, rap_entry *entry,
                       rap_error *error)
{
    if (row->count > h->count)
        return rap_fail(error, RAP_INPUT, "line %d has %d columns, but the header has %d",
                        row->line, row->count, h->count);
    if (!*cell_of(row, h, NAME))
        return rap_fail(error, RAP_INPUT, "line %d names no image", row->line);
    *entry = (rap_entry){
        .id = rap_image_id(pool, cell_of(row, h, NAME), error), .target = -1, .line = row->line};
    return entry->id && read_class(row, h, LABEL, &entry->label, error) &&
           (!*cell_of(row, h, TARGET) || read_class(row, h, TARGET, &entry->target, error));
}

static bool parse(rap_pool *pool, const char *path, rap_csv csv, rap_labels *labels,
                  rap_error *error)
{
    header h = {0};
    if (!find_header(&csv, &h, error))
        return false;
    /* The variance-tuning authors' file has TransferAttack's columns but counts from 1. */
    if (strcasecmp(basename(path), "val_rs.csv") == 0)
        h.base = 1;

    size_t lines = 1;
    for (const char *c = csv.at; *c; c++)
        lines += *c == '\n' || *c == '\r';
    *labels = (rap_labels){rap_pool_alloc(pool, lines, sizeof *labels->entries, error), 0, h.base};
    rap_csv_row row;
    while (labels->entries && rap_csv_next(&csv, &row, error)) {
        if (row.count == 0)
            return labels->count || rap_fail(error, RAP_INPUT, "it has a header but no rows");
        if (!read_entry(pool, &row, &h, &labels->entries[labels->count++], error))
            break;
    }
    return false;
}

bool rap_labels_read(rap_pool *pool, const char *path, rap_labels *labels, rap_error *error)
{
    rap_csv csv;
    return rap_csv_open(&csv, pool, path, error) &&
           (parse(pool, path, csv, labels, error) || rap_fail_in(error, "%s", path));
}
