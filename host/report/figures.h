/* The figures of a report, for an HTML page. */
#pragma once

#include "host/report/groups.h"
#include "host/report/page.h"

/* Success against iteration and against cost, and heat maps of a grid. */
void rap_write_figures(rap_study *study, const rap_section *section, const rap_page *page);

/* One SVG, with a panel for each section that has curves. Returns how many runs' curves it has.
 * With no file it only counts them. */
size_t rap_write_flatness(rap_study *study, const rap_section *sections, FILE *file);

/* A sentence on the curves that such a plot lacks, or NULL if it has them all. */
const char *rap_curves_left_out(rap_study *study, size_t drawn);
