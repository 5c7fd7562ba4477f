/* The figures of a report, for an HTML page. */
#pragma once

#include "host/report/groups.h"
#include "host/report/page.h"

/* Success against iteration and against cost, and heat maps of a grid. */
void rap_write_figures(rap_study *study, const rap_section *section, const rap_page *page);

/* One SVG, with a panel for each section that has curves. Returns whether any has. With no file it
 * only says that. */
bool rap_write_flatness(rap_study *study, const rap_section *sections, FILE *file);
