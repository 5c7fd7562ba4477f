/* Errors and calls to the user's monitor. */
#pragma once

#include "host/base/rap.h"

#define RAP_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define RAP_PRINTF(position) __attribute__((format(printf, position, (position) + 1)))

RAP_PRINTF(3) void rap_error_set(rap_error *error, rap_status status, const char *format, ...);

/* Puts "CONTEXT: " in front of the message. */
RAP_PRINTF(2) void rap_error_prefix(rap_error *error, const char *format, ...);

/* Reports errno for `path`. A missing or forbidden path is the user's input; the rest is not. */
void rap_error_errno(rap_error *error, const char *path);

static inline bool rap_false(void)
{
    return false;
}

/* The same as expressions that are visibly false, for `return rap_fail(...)`. */
#define rap_fail(...) (rap_error_set(__VA_ARGS__), rap_false())
#define rap_fail_in(...) (rap_error_prefix(__VA_ARGS__), rap_false())
#define rap_fail_errno(...) (rap_error_errno(__VA_ARGS__), rap_false())

/* Fails with RAP_CANCELLED if the monitor asks to stop. */
bool rap_progress(const rap_monitor *monitor, const char *task, const char *unit, double done,
                  double total, rap_error *error);

RAP_PRINTF(2) void rap_notice(const rap_monitor *monitor, const char *format, ...);
