#include "host/io/csv.h"

#include <ctype.h>
#include <string.h>

#include "host/base/files.h"

bool rap_csv_open(rap_csv *csv, rap_pool *pool, const char *path, rap_error *error)
{
    size_t size = 0;
    char *text = rap_file_read(pool, path, (size_t)1 << 30, &size, error);
    if (!text)
        return false;
    *csv = (rap_csv){.at = text + (strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0), .line = 1};
    return strlen(text) == size ||
           rap_fail(error, RAP_INPUT,
                    "%s: not plain text (UTF-16, or a workbook?); save it as UTF-8 CSV", path);
}

void rap_csv_skip_line(rap_csv *csv)
{
    csv->at += strcspn(csv->at, "\r\n");
    csv->at += *csv->at == '\r';
    csv->at += *csv->at == '\n';
    csv->line++;
}

static bool is_blank(const rap_csv *csv, char c)
{
    return (c == ' ' || c == '\t') && c != csv->separator;
}

static bool ends_cell(const rap_csv *csv, char c)
{
    return c == csv->separator || c == '\n' || c == '\r' || c == '\0';
}

/* Moves the text between quotes to `to`, and returns its end; NULL if the quote never closes. */
static char *unquote(rap_csv *csv, char *to)
{
    for (csv->at++; *csv->at; csv->at++) {
        if (*csv->at == '"' && *++csv->at != '"')
            return to;
        csv->line += *csv->at == '\n';
        *to++ = *csv->at;
    }
    return NULL;
}

/* Reads a cell and the character that ends it. Returns NULL if a quote never closes. */
static const char *read_cell(rap_csv *csv, char *ending)
{
    while (is_blank(csv, *csv->at))
        csv->at++;
    char *cell = csv->at, *end = *cell == '"' ? unquote(csv, cell) : cell;
    if (!end)
        return NULL;
    for (char *to = end; !ends_cell(csv, *csv->at); csv->at++) {
        *to++ = *csv->at;
        end = is_blank(csv, *csv->at) ? end : to;
    }
    *ending = *csv->at;
    csv->at += *ending == '\r' && csv->at[1] == '\n' ? 2 : *ending != '\0';
    *end = '\0';
    return cell;
}

bool rap_csv_next(rap_csv *csv, rap_csv_row *row, rap_error *error)
{
    for (row->count = 0; row->count == 0 && *csv->at; csv->line++) {
        row->line = csv->line;
        char ending = csv->separator;
        for (int column = 0; ending == csv->separator; column++) {
            const char *cell = read_cell(csv, &ending);
            if (!cell)
                return rap_fail(error, RAP_INPUT, "line %d: a quote is never closed", row->line);
            if (column < RAP_MOST_COLUMNS)
                row->cells[column] = cell;
            else if (*cell)
                return rap_fail(error, RAP_INPUT, "line %d has more than %d columns", row->line,
                                RAP_MOST_COLUMNS);
            row->count = *cell ? column + 1 : row->count;
        }
    }
    return true;
}

bool rap_csv_is_heading(const char *cell, const char *heading)
{
    for (; *cell; cell++)
        if (isalnum((unsigned char)*cell) && tolower((unsigned char)*cell) != *heading++)
            return false;
    return !*heading;
}

bool rap_csv_find_header(rap_csv *csv, bool (*is_header)(const rap_csv_row *row, void *context),
                         void *context)
{
    enum { LONGEST_HEADER = 8192 };
    bool found = false;
    for (; *csv->at && !found && csv->line <= RAP_MOST_TITLE_LINES; rap_csv_skip_line(csv))
        for (const char *separator = RAP_SEPARATORS; *separator && !found; separator++) {
            char line[LONGEST_HEADER + 1] = "";
            memcpy(line, csv->at, rap_min(strcspn(csv->at, "\r\n"), LONGEST_HEADER));
            csv->separator = *separator;
            rap_csv trial = {line, *separator, csv->line};
            rap_csv_row row;
            rap_error ignored;
            found = rap_csv_next(&trial, &row, &ignored) && is_header(&row, context);
        }
    return found;
}
