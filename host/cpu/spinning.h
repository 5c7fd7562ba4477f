/* Stops OpenMP's threads from spinning at barriers while other processes want their cores.
 *
 * Spinning is fastest on an idle machine. On a busy one, a thread spins through its time slice for
 * a partner that is not running, at every step. OMP_WAIT_POLICY or GOMP_SPINCOUNT turns this off.
 */
#pragma once

#include <stdbool.h>

/* Compares each thread's CPU time with the time that has passed in runs. */
typedef struct {
    int threads;
    double *cpu_seconds; /* of each thread, when the measurement began; NULL if this is off */
    bool measuring;
    double elapsed, last_tick;
} rap_spin_watch;

/* Whether the user has left the choice to us, and it can be made for a team of this size. */
bool rap_spin_is_adjustable(int threads);

/* At the start of a run. */
void rap_spin_resume(rap_spin_watch *watch);

/* Between its steps and at its end, outside any parallel region. */
void rap_spin_tick(rap_spin_watch *watch);

/* Around work with serial parts, where waiting cannot be told from being preempted. */
void rap_spin_suspend(const rap_spin_watch *watch);
void rap_spin_restore(const rap_spin_watch *watch);
