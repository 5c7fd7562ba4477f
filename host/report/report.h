/* rap report. */
#pragma once

#include "host/report/page.h"

/* By rap_format, each ending with NULL. */
extern const char *const rap_format_names[], *const rap_format_extensions[];

/* `inputs` are one sweep's folder, or results. */
bool rap_report(const char *const *inputs, size_t count, rap_format format, FILE *file,
                const rap_monitor *monitor, rap_error *error);

/* The plot of the flatness curves that they hold, as SVG. */
bool rap_report_flatness(const char *const *inputs, size_t count, FILE *file,
                         const rap_monitor *monitor, rap_error *error);
