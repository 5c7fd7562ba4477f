/* Rows of delimited text, as RFC 4180 and spreadsheets write them. */
#pragma once

#include "host/base/memory.h"

#define RAP_SEPARATORS ",;\t|"

enum { RAP_MOST_COLUMNS = 256 };

typedef struct {
    char *at; /* NUL-terminated text, which reading overwrites with the cells */
    char separator;
    int line; /* of `at`, from 1 */
} rap_csv;

typedef struct {
    const char *cells[RAP_MOST_COLUMNS]; /* without quotes and surrounding blanks */
    int count;                           /* up to the last cell that is not empty */
    int line;
} rap_csv_row;

/* Reads a UTF-8 file into the pool. The caller sets the separator. */
bool rap_csv_open(rap_csv *csv, rap_pool *pool, const char *path, rap_error *error);

void rap_csv_skip_line(rap_csv *csv);

enum { RAP_MOST_TITLE_LINES = 100 };

/* Looks among the first lines, with each separator, for a row that `is_header`. If there is one,
 * `csv` is left after it, with its separator. The text before it is not overwritten. */
bool rap_csv_find_header(rap_csv *csv, bool (*is_header)(const rap_csv_row *row, void *context),
                         void *context);

/* "True Label", "true_label" and "TrueLabel" are all the `heading` "truelabel". */
bool rap_csv_is_heading(const char *cell, const char *heading);

/* Reads the next row that is not empty. At the end of the text, `row->count` is 0. */
bool rap_csv_next(rap_csv *csv, rap_csv_row *row, rap_error *error);
