#include <signal.h>
#include <unistd.h>

#include "host/base/clock.h"
#include "host/base/text.h"
#include "tools/cli/cli.h"

static volatile sig_atomic_t interrupted;

static struct {
    bool terminal, line_open, shown, quiet;
    char task[256];
    double started, first_done, printed; /* of the current task */
} meter;

void cli_quieten(void)
{
    meter.quiet = true;
}

void cli_end_progress(void)
{
    if (meter.line_open)
        fputs("\r\033[K", stderr);
    meter.line_open = false;
}

static void print_progress(const char *unit, double done, double total, double elapsed)
{
    const double rate = (done - meter.first_done) / elapsed;
    const long seconds = (long)(done < total ? (total - done) / rate : elapsed);
    char task[sizeof meter.task]; /* it may hold a victim's name */
    rap_make_printable(memcpy(task, meter.task, sizeof task), '?');
    cli_end_progress();
    fprintf(stderr, "%s: %.0f of %.0f %s, %.1f/s, %ld:%02ld:%02ld %s", task, done, total, unit,
            rate, seconds / 3600, seconds / 60 % 60, seconds % 60,
            done < total ? "left" : "in all");
    meter.line_open = meter.terminal && done < total;
    if (!meter.line_open)
        fputc('\n', stderr);
}

/* A task that takes under two seconds says nothing, and a log gets a line every half minute. */
static bool on_progress(void *context, const char *task, const char *unit, double done,
                        double total)
{
    (void)context;
    const double now = rap_seconds();
    if (strncmp(task, meter.task, sizeof meter.task - 1) != 0 || done < meter.first_done) {
        snprintf(meter.task, sizeof meter.task, "%s", task);
        meter.started = meter.printed = now;
        meter.first_done = done;
        meter.shown = false;
    }
    const double pause = meter.shown ? (meter.terminal ? 0.2 : 30.0) : 2.0;
    if (!meter.quiet && done > meter.first_done &&
        (now - meter.printed >= pause || (meter.shown && done >= total))) {
        print_progress(unit, done, total, now - meter.started);
        meter.printed = now;
        meter.shown = true;
    }
    if (done >= total)
        meter.task[0] = '\0';
    return !interrupted;
}

static void on_notice(void *context, const char *text)
{
    (void)context;
    cli_end_progress();
    fprintf(stderr, "note: %s\n", text);
}

static void on_interrupt(int number)
{
    (void)number;
    interrupted = 1;
}

const rap_monitor *cli_monitor(void)
{
    static const rap_monitor monitor = {.progress = on_progress, .notice = on_notice};
    /* A second Ctrl-C kills at once, which loses nothing more. */
    const struct sigaction action = {.sa_handler = on_interrupt,
                                     .sa_flags = (int)SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    meter.terminal = isatty(STDERR_FILENO);
    return &monitor;
}
