/* The tables of a report. */
#pragma once

#include "host/report/groups.h"
#include "host/report/page.h"

void rap_table_add(rap_study *study, rap_table *table, const char *cell);

/* Starts a table with the headings in `header`, which bars separate. */
rap_table rap_table_new(rap_study *study, const char *title, const char *header, size_t labels);

/* Adds columns to a table that has no other row yet. */
void rap_table_head(rap_study *study, rap_table *table, const char *header);

/* Success in the paper's layout. */
void rap_write_overview(rap_study *study, const rap_section *section, const rap_page *page);

/* Intervals, paired differences, and cost with distortion. */
void rap_write_details(rap_study *study, const rap_section *section, const rap_page *page);
