#include "host/io/synonyms.h"

#include <stdlib.h>
#include <string.h>

#include "host/io/csv.h"

struct rap_synonym {
    long class;
    const char *word;
};

static int in_order(const void *a, const void *b)
{
    const struct rap_synonym *x = a, *y = b;
    if (x->class != y->class)
        return x->class < y->class ? -1 : 1;
    return x->word && y->word ? strcasecmp(x->word, y->word) : 0;
}

/* The separator is what follows the first line's class. Lines before that are a title or a header.
 */
static void skip_to_first_class(rap_csv *csv)
{
    for (; *csv->at; rap_csv_skip_line(csv)) {
        const char *start = csv->at + strspn(csv->at, " \""),
                   *end = start + strspn(start, "0123456789");
        csv->separator = end[strspn(end, " \"")];
        if (end > start && csv->separator && strchr(RAP_SEPARATORS, csv->separator))
            return;
    }
}

static bool parse(rap_pool *pool, rap_csv *csv, rap_synonyms *synonyms, rap_error *error)
{
    skip_to_first_class(csv);
    size_t cells = 0;
    for (const char *c = csv->at; *c; c++)
        cells += *c == csv->separator;
    *synonyms = (rap_synonyms){rap_pool_alloc(pool, cells, sizeof *synonyms->entries, error), 0};
    rap_csv_row row;
    while (synonyms->entries && rap_csv_next(csv, &row, error)) {
        if (row.count == 0) {
            qsort(synonyms->entries, synonyms->count, sizeof *synonyms->entries, in_order);
            return synonyms->count ||
                   rap_fail(error, RAP_INPUT, "no line has the form CLASS,WORD,WORD");
        }
        char *end = NULL;
        const long class = strtol(row.cells[0], &end, 10);
        if (end == row.cells[0] || *end)
            return rap_fail(error, RAP_INPUT, "line %d: '%s' is not a class number", row.line,
                            row.cells[0]);
        for (int i = 1; i < row.count; i++)
            if (*row.cells[i])
                synonyms->entries[synonyms->count++] = (struct rap_synonym){class, row.cells[i]};
    }
    return false;
}

bool rap_synonyms_read(rap_pool *pool, const char *path, rap_synonyms *synonyms, rap_error *error)
{
    rap_csv csv;
    return rap_csv_open(&csv, pool, path, error) &&
           (parse(pool, &csv, synonyms, error) || rap_fail_in(error, "%s", path));
}

bool rap_is_synonym(const rap_synonyms *synonyms, int32_t class, const char *word)
{
    return bsearch(&(struct rap_synonym){class, word}, synonyms->entries, synonyms->count,
                   sizeof *synonyms->entries, in_order);
}
