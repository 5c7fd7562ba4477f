#include "host/report/page.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "host/base/memory.h"
#include "host/base/text.h"

typedef struct {
    const char *from, *to;
} escape;

static const escape for_html[] = {
    {"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}};

/* After \\ a bracket or a star would be an argument. */
static const escape for_latex[] = {{"\\", "\\textbackslash{}"},
                                   {"{", "\\{"},
                                   {"}", "\\}"},
                                   {"$", "\\$"},
                                   {"&", "\\&"},
                                   {"#", "\\#"},
                                   {"%", "\\%"},
                                   {"_", "\\_"},
                                   {"^", "\\textasciicircum{}"},
                                   {"~", "\\textasciitilde{}"},
                                   {"<", "\\textless{}"},
                                   {">", "\\textgreater{}"},
                                   {"|", "\\textbar{}"},
                                   {"[", "{[}"},
                                   {"]", "{]}"},
                                   {"*", "{*}"},
                                   {"–", "--"},
                                   {"∞", "$_\\infty$"},
                                   {"Δ", "$\\Delta$"}};

static const escape for_csv[] = {{"\"", "\"\""}};

/* The escape for what `text` starts with, or NULL. */
static const escape *find_escape(rap_format format, const char *text)
{
    static const struct {
        rap_format format;
        const escape *list;
        size_t count;
    } tables[] = {{RAP_AS_HTML, for_html, RAP_COUNT(for_html)},
                  {RAP_AS_CSV, for_csv, RAP_COUNT(for_csv)},
                  {RAP_AS_LATEX, for_latex, RAP_COUNT(for_latex)}};
    for (size_t t = 0; t < RAP_COUNT(tables); t++)
        for (size_t i = 0; tables[t].format == format && i < tables[t].count; i++) {
            const escape *e = &tables[t].list[i];
            if (*e->from == *text && strncmp(text, e->from, strlen(e->from)) == 0)
                return e;
        }
    return NULL;
}

/* An underscore within a word means nothing in Markdown. */
static bool is_markup(const char *text, const char *at)
{
    return strchr("\\`*[]<>|&#~$", *at) ||
           (*at == '_' &&
            !(at > text && isalnum((unsigned char)at[-1]) && isalnum((unsigned char)at[1])));
}

static bool is_number(const char *text)
{
    return !text[strspn(text, "+-.0123456789e")] && strpbrk(text, "0123456789");
}

void rap_page_text(const rap_page *page, const char *text)
{
    const bool csv = page->format == RAP_AS_CSV, quoted = csv && strpbrk(text, ",;\"");
    const char first = text[strspn(text, " ")];
    if (quoted)
        fputc('"', page->file);
    if (csv && first && strchr("=+-@", first) && !is_number(text))
        fputc('\'', page->file); /* or a spreadsheet would take it for a formula */
    size_t length = 0;
    for (const char *at = text; *at; at += length) {
        bool printable = false;
        length = rap_next_character(at, &printable);
        const escape *e = find_escape(page->format, at);
        if (e || !printable) {
            fputs(e ? e->to : "?", page->file);
            continue;
        }
        if (page->format == RAP_AS_MARKDOWN && is_markup(text, at))
            fputc('\\', page->file);
        fwrite(at, 1, length, page->file);
    }
    if (quoted)
        fputc('"', page->file);
}

static void wrap(const rap_page *page, const char *before, const char *text, const char *after)
{
    fputs(before, page->file);
    rap_page_text(page, text);
    fputs(after, page->file);
}

void rap_page_heading(const rap_page *page, int level, const char *text)
{
    static const char *const marks[][3][2] = {
        [RAP_AS_TEXT] = {{"", "\n\n"}, {"== ", " ==\n\n"}, {"", "\n"}},
        [RAP_AS_HTML] = {{"<h1>", "</h1>\n"}, {"<h2>", "</h2>\n"}, {"<h3>", "</h3>\n"}},
        [RAP_AS_MARKDOWN] = {{"# ", "\n\n"}, {"## ", "\n\n"}, {"### ", "\n\n"}},
        [RAP_AS_LATEX] = {{"% Needs the packages booktabs and longtable.\n\\section*{", "}\n\n"},
                          {"\\subsection*{", "}\n\n"},
                          {"\\subsubsection*{", "}\n\n"}}};
    wrap(page, marks[page->format][level - 1][0], text, marks[page->format][level - 1][1]);
}

void rap_page_paragraph(const rap_page *page, const char *text)
{
    const bool html = page->format == RAP_AS_HTML;
    wrap(page, html ? "<p>" : "", text, html ? "</p>\n" : "\n\n");
}

static size_t width_of(const char *text)
{
    size_t width = 0;
    for (bool printable = false; *text; width++)
        text += rap_next_character(text, &printable);
    return width;
}

static void write_aligned(const rap_page *page, const rap_table *table)
{
    enum { MOST_COLUMNS = 256 };
    size_t widths[MOST_COLUMNS] = {0};
    for (size_t i = 0; i < table->count; i++) {
        size_t *width = &widths[i % table->columns % MOST_COLUMNS];
        *width = rap_max(*width, width_of(table->cells[i]));
    }
    for (size_t i = 0; i < table->count; i++) {
        const size_t column = i % table->columns;
        const int gap = (int)(widths[column % MOST_COLUMNS] - width_of(table->cells[i]));
        const bool left = column < table->labels, last = column + 1 == table->columns;
        fprintf(page->file, "%*s", left ? 0 : gap, "");
        rap_page_text(page, table->cells[i]);
        fprintf(page->file, "%*s", last ? 1 : (left ? gap : 0) + 2, last ? "\n" : "");
    }
}

static void write_columns(const rap_page *page, const rap_table *table, const char *left,
                          const char *right)
{
    for (size_t column = 0; column < table->columns; column++)
        fputs(column < table->labels ? left : right, page->file);
}

/* What a format puts around a table's parts. */
typedef struct {
    const char *before_row, *between_cells, *after_row, *after_header, *after_table;
} table_marks;

static table_marks marks_of(rap_format format)
{
    switch (format) {
    case RAP_AS_HTML:
        return (table_marks){"<tr>", "", "\n", "<tbody>", "</table></div>\n"};
    case RAP_AS_MARKDOWN:
        return (table_marks){"| ", " | ", " |\n", "|\n", ""};
    case RAP_AS_LATEX:
        return (table_marks){"", " & ", " \\\\\n", "\\midrule\n\\endhead\n",
                             "\\bottomrule\n\\end{longtable}}\n"};
    default:
        return (table_marks){"", ",", "\n", "", ""};
    }
}

static void write_row(const rap_page *page, const rap_table *table, size_t first)
{
    const table_marks marks = marks_of(page->format);
    for (size_t column = 0; column < table->columns; column++) {
        fputs(column ? marks.between_cells : marks.before_row, page->file);
        if (page->format == RAP_AS_HTML)
            fprintf(page->file, "<t%c%s>", first ? 'd' : 'h',
                    column < table->labels ? " class=l" : "");
        rap_page_text(page, table->cells[first + column]);
    }
    fputs(marks.after_row, page->file);
}

static void write_marked(const rap_page *page, const rap_table *table)
{
    if (page->format == RAP_AS_HTML)
        fputs("<div class=table><table><thead>", page->file);
    if (page->format == RAP_AS_LATEX) {
        fputs("{\\footnotesize\\setlength{\\tabcolsep}{3pt}\n\\begin{longtable}{", page->file);
        write_columns(page, table, "l", "r");
        fputs("}\n\\toprule\n", page->file);
    }
    write_row(page, table, 0);
    if (page->format == RAP_AS_MARKDOWN)
        write_columns(page, table, "|:--", "|--:");
    fputs(marks_of(page->format).after_header, page->file);
    for (size_t first = table->columns; first + table->columns <= table->count;
         first += table->columns)
        write_row(page, table, first);
    fputs(marks_of(page->format).after_table, page->file);
}

void rap_page_table(const rap_page *page, const rap_table *table)
{
    const bool csv = page->format == RAP_AS_CSV;
    if (table->count < table->columns + !csv)
        return;
    if (table->title)
        rap_page_heading(page, 3, table->title);
    if (table->note)
        rap_page_paragraph(page, table->note);
    (page->format == RAP_AS_TEXT ? write_aligned : write_marked)(page, table);
    if (!csv)
        fputc('\n', page->file);
}
