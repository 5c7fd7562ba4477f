/* Saves a report as a file that ends with its own checksum. By that a later report knows that rap
 * wrote the file and that nobody has edited it since, and so that it may replace it. */
#pragma once

#include "host/report/page.h"

/* Refuses a path that holds anything but such a report or an empty file. */
bool rap_report_may_replace(const char *path, rap_error *error);

/* An SVG plot is saved as RAP_AS_HTML, whose comments it shares. */
bool rap_report_save(const char *path, const char *text, rap_format format, rap_error *error);
