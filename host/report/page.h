/* Headings, paragraphs and tables in each format. Every text that goes in stays text. */
#pragma once

#include <stdio.h>

#include "host/base/error.h"

typedef enum { RAP_AS_TEXT, RAP_AS_HTML, RAP_AS_CSV, RAP_AS_MARKDOWN, RAP_AS_LATEX } rap_format;

typedef struct {
    FILE *file;
    rap_format format;
} rap_page;

/* Its first row is the header. Columns after the first `labels` are aligned to the right. */
typedef struct {
    const char *title, *note;
    size_t columns, labels, count, room;
    const char **cells;
} rap_table;

/* In CSV, a whole cell. */
void rap_page_text(const rap_page *page, const char *text);

/* The page's title is level 1. */
void rap_page_heading(const rap_page *page, int level, const char *text);
void rap_page_paragraph(const rap_page *page, const char *text);
void rap_page_table(const rap_page *page, const rap_table *table);
