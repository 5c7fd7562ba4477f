#include "host/io/labels.h"

#include <stdlib.h>
#include <string.h>

#include "host/base/files.h"
#include "host/io/csv.h"
#include "host/io/imagenet.h"
#include "host/io/lists.h"

enum { NAME, LABEL, TARGET, FIELDS };

typedef struct {
    const char *headings[FIELDS]; /* lower case, letters only */
    int base;
} layout;

static const layout layouts[] = {
    {{"imageid", "truelabel", "targetclass"}, 1},  /* NIPS 2017 */
    {{"filename", "label", "targetedlabel"}, 0},   /* TransferAttack */
    {{"filename", "truelabel", "targetlabel"}, 1}, /* BlackboxBench */
    {{"imageid", "predictionstring"}, 0},          /* Kaggle's ImageNet */
    {{"filename", "classid"}, 0},                  /* GTSRB */
    {{"path", "classid"}, 0},                      /* Kaggle's GTSRB */
};

typedef struct {
    int columns[FIELDS]; /* -1 if absent */
    int count, base;
    int repeated; /* a column, from 1, whose heading an earlier one has too; or 0 */
} header;

bool rap_is_image_name(const char *name)
{
    static const char *const extensions[] = {".png",  ".jpg",  ".jpeg", ".ppm",  ".pgm",  ".bmp",
                                             ".tif",  ".tiff", ".webp", ".jfif", ".jpe",  ".pnm",
                                             ".pbm",  ".gif",  ".jp2",  ".jxl",  ".avif", ".heic",
                                             ".heif", ".tga",  ".dcm",  ".exr"};
    for (size_t i = 0; i < RAP_COUNT(extensions); i++)
        if (rap_has_extension(name, extensions[i]))
            return true;
    return false;
}

size_t rap_stem_length(const char *path)
{
    return rap_is_image_name(path) ? (size_t)(strrchr(path, '.') - path) : strlen(path);
}

const char *rap_image_id(rap_pool *pool, const char *path, rap_error *error)
{
    const char *name = basename(path), *backslash = strrchr(name, '\\');
    name = backslash ? backslash + 1 : name;
    return rap_pool_printf(pool, error, "%.*s", (int)rap_stem_length(name), name);
}

int32_t rap_class_number(const char *text)
{
    char *rest = NULL;
    const long number = strtol(text, &rest, 10);
    const size_t digits = strspn(text, "0123456789");
    /* Spreadsheets write 306.0 or 306,00, but 1,000 could be one or a thousand. */
    const size_t mark = strspn(rest, ".,"), zeros = strspn(rest + mark, "0");
    if (mark == 1 && zeros < 3)
        rest += mark + zeros;
    return digits == 0 || digits > 9 || *rest ? -1 : (int32_t)number;
}

static int by_id(const void *a, const void *b)
{
    return strcmp(((const rap_entry *)a)->id, ((const rap_entry *)b)->id);
}

bool rap_entries_sort(rap_entry *entries, size_t count, rap_error *error)
{
    qsort(entries, count, sizeof *entries, by_id);
    for (size_t i = 1; i < count; i++) {
        const rap_entry *a = &entries[i - 1], *b = &entries[i];
        if (by_id(a, b) != 0)
            continue;
        if (a->line)
            return rap_fail(error, RAP_INPUT, "lines %zu and %zu both name the image %s",
                            rap_min(a->line, b->line), rap_max(a->line, b->line), a->id);
        return rap_fail(error, RAP_INPUT, "%s and %s have the same name", a->path, b->path);
    }
    return true;
}

rap_entry *rap_entries_find(rap_entry *sorted, size_t count, const char *id)
{
    return bsearch(&(rap_entry){.id = id}, sorted, count, sizeof *sorted, by_id);
}

static bool is_header(const rap_csv_row *row, void *found)
{
    for (const layout *l = layouts; l < layouts + RAP_COUNT(layouts); l++) {
        header h = {{-1, -1, -1}, row->count, l->base, 0};
        for (int column = 0; column < row->count; column++)
            for (int field = 0; field < FIELDS; field++)
                if (l->headings[field] &&
                    rap_csv_is_heading(row->cells[column], l->headings[field])) {
                    h.repeated = h.columns[field] >= 0 ? column + 1 : h.repeated;
                    h.columns[field] = column;
                }
        *(header *)found = h;
        if (h.columns[NAME] >= 0 && h.columns[LABEL] >= 0)
            return true;
    }
    return false;
}

static const char *cell_of(const rap_csv_row *row, const header *h, int field)
{
    const int column = h->columns[field];
    return column >= 0 && column < row->count ? row->cells[column] : "";
}

/* Kaggle's cells go on with a box, and may repeat the id with more boxes. */
static bool read_wordnet_id(rap_pool *pool, const char *text, const char **name, rap_error *error)
{
    const int length = (int)strcspn(text, " ");
    char *id = rap_pool_printf(pool, error, "n%.*s", length - 1, text + 1);
    if (!id)
        return false;
    for (const char *other = text; other; other = strpbrk(other + 1, "nN"))
        if (strncasecmp(other, id, length) != 0)
            return rap_fail(error, RAP_INPUT, "'%s' names more than one class", text);
    *name = id;
    return true;
}

static bool starts_with_wordnet_id(const char *text)
{
    char word[16];
    snprintf(word, sizeof word, "%.*s", (int)strcspn(text, " "), text);
    return rap_is_wordnet_id(word);
}

static bool read_class(rap_pool *pool, const rap_csv_row *row, const header *h, int field,
                       rap_entry *entry, rap_error *error)
{
    const char *text = cell_of(row, h, field), *what = field == LABEL ? "label" : "target";
    int32_t *value = field == LABEL ? &entry->label : &entry->target;
    if (starts_with_wordnet_id(text))
        return read_wordnet_id(pool, text,
                               field == LABEL ? &entry->label_name : &entry->target_name, error) ||
               rap_fail_in(error, "line %d", row->line);
    const int32_t number = rap_class_number(text);
    if (number < 0)
        return rap_fail(error, RAP_INPUT,
                        "line %d: the %s '%s' is not a class number or a WordNet id", row->line,
                        what, text);
    *value = number - h->base;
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
    *entry =
        (rap_entry){.name = cell_of(row, h, NAME), .label = -1, .target = -1, .line = row->line};
    entry->id = rap_image_id(pool, entry->name, error);
    return entry->id && read_class(pool, row, h, LABEL, entry, error) &&
           (!*cell_of(row, h, TARGET) || read_class(pool, row, h, TARGET, entry, error));
}

bool rap_labels_parse(rap_pool *pool, char *text, const char *name, rap_labels *labels,
                      rap_error *error)
{
    *labels = (rap_labels){0};
    if (rap_has_extension(name, ".json"))
        return rap_samples_parse(pool, text, labels, error);
    size_t lines = 1;
    for (const char *c = text; *c; c++)
        lines += *c == '\n' || *c == '\r';
    rap_csv csv = {.at = text, .line = 1};
    header h = {0};
    if (!(labels->entries = rap_pool_alloc(pool, lines, sizeof *labels->entries, error)))
        return false;
    /* Peers' CSV files count from 0 or from 1, so one that has lost its header is ambiguous. */
    if (!rap_csv_find_header(&csv, is_header, &h))
        return rap_has_extension(name, ".csv") || rap_has_extension(name, ".tsv")
                   ? rap_fail(error, RAP_INPUT,
                              "no header with the columns ImageId and TrueLabel (classes from "
                              "1), filename and label or ClassId (from 0), or ImageId and "
                              "PredictionString")
                   : rap_list_parse(pool, text, name, labels, error);
    if (h.repeated)
        return rap_fail(error, RAP_INPUT, "two columns are named as column %d is", h.repeated);
    /* The variance-tuning authors' file has TransferAttack's columns but counts from 1. */
    labels->base = h.base = strcasecmp(name, "val_rs.csv") == 0 ? 1 : h.base;

    rap_csv_row row;
    while (rap_csv_next(&csv, &row, error)) {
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
           (rap_labels_parse(pool, csv.at, basename(path), labels, error) ||
            rap_fail_in(error, "%s", path));
}
