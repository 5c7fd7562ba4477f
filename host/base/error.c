#include "host/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "host/base/text.h"

/* Messages quote names from users' files, which must not break the line or drive the terminal. */
static void format_line(char *line, size_t size, const char *format, va_list arguments)
{
    vsnprintf(line, size, format, arguments);
    rap_make_printable(line, ' ');
}

void rap_error_set(rap_error *error, rap_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    format_line(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->status = status;
}

void rap_error_prefix(rap_error *error, const char *format, ...)
{
    const rap_error cause = *error;
    char context[sizeof cause.message];
    va_list arguments;
    va_start(arguments, format);
    format_line(context, sizeof context, format, arguments);
    va_end(arguments);
    rap_error_set(error, cause.status, "%s: %s", context, cause.message);
}

void rap_error_errno(rap_error *error, const char *path)
{
    const int cause = errno;
    const bool input = cause == ENOENT || cause == ENOTDIR || cause == EISDIR || cause == EACCES ||
                       cause == ENAMETOOLONG || cause == ELOOP;
    rap_error_set(error, input ? RAP_INPUT : RAP_SYSTEM, "%s: %s", path, strerror(cause));
}

bool rap_progress(const rap_monitor *monitor, const char *task, const char *unit, double done,
                  double total, rap_error *error)
{
    if (!monitor || !monitor->progress ||
        monitor->progress(monitor->context, task, unit, done, total))
        return true;
    return rap_fail(error, RAP_CANCELLED, "interrupted");
}

void rap_notice(const rap_monitor *monitor, const char *format, ...)
{
    if (!monitor || !monitor->notice)
        return;
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    format_line(text, sizeof text, format, arguments);
    va_end(arguments);
    monitor->notice(monitor->context, text);
}
