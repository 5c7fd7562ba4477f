/* rap report; rap.h has rap_job_report(). */
#pragma once

#include "host/report/page.h"

/* By rap_format, each ending with NULL. */
extern const char *const rap_format_names[], *const rap_format_extensions[];

/* The plot of the flatness curves that the job's inputs hold, as SVG for free(). */
char *rap_report_flatness(const rap_job *job, rap_error *error);
