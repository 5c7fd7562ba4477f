/* libgomp reads its variables once, when it is loaded, which may be long before we are. But its
 * manual says that it spins 100 times and not 300,000 while it has more threads than there are
 * CPUs. So a second team, which only sleeps, switches spinning off for as long as it lives. */
#include "host/cpu/spinning.h"

#include <omp.h>
#include <pthread.h>
#include <unistd.h>

#include "host/base/clock.h"
#include "host/base/files.h"

/* After a measurement that finds contention, spinning stays off for 40 times as long, which bounds
 * the cost of trying again. Neither a short interruption nor a long step can make that very long.
 */
static const double MEASUREMENT_SECONDS = 0.05, PREEMPTED_SHARE = 0.25, BACKOFF = 40,
                    MAX_BACKOFF_SECONDS = 10;

enum { MAX_SPARE_CPUS = 64, POLL_MICROSECONDS = 5000 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct {
    bool alive;
    int threads, suspensions;
    double until;
} sleepers;

/* The first thread of a team is not counted, so this is one too many. */
static int sleepers_needed(int threads)
{
    return omp_get_num_procs() - threads + 2;
}

bool rap_spin_is_adjustable(int threads)
{
    if (rap_environment("OMP_WAIT_POLICY") || rap_environment("GOMP_SPINCOUNT"))
        return false;
    /* libgomp ends the process if it cannot start a thread, so we do not ask it for hundreds. */
    const int spare = omp_get_num_procs() - threads;
    return threads > 1 && spare >= 0 && (spare <= threads || spare <= MAX_SPARE_CPUS);
}

static bool still_needed(void)
{
    pthread_mutex_lock(&mutex);
    const bool needed = sleepers.suspensions > 0 || rap_seconds() < sleepers.until;
    sleepers.alive = needed;
    pthread_mutex_unlock(&mutex);
    return needed;
}

/* A team's threads stay in its leader's pool until the leader exits. */
static void *lead_sleepers(void *unused)
{
    pthread_mutex_lock(&mutex);
    omp_set_num_threads(sleepers.threads);
    pthread_mutex_unlock(&mutex);
    int started = 0;
#pragma omp parallel reduction(+ : started)
    started++;
    while (started && still_needed())
        usleep(POLL_MICROSECONDS);
    return unused;
}

static void stop_spinning(int threads, double seconds, int suspensions)
{
    pthread_mutex_lock(&mutex);
    sleepers.suspensions += suspensions;
    if (seconds > 0)
        sleepers.until = rap_seconds() + seconds;
    if (!sleepers.alive && suspensions >= 0) {
        pthread_t leader;
        sleepers.threads = sleepers_needed(threads);
        sleepers.alive = pthread_create(&leader, NULL, lead_sleepers, NULL) == 0;
        if (sleepers.alive)
            pthread_detach(leader);
    }
    pthread_mutex_unlock(&mutex);
}

static bool is_spinning(void)
{
    pthread_mutex_lock(&mutex);
    const bool spinning = !sleepers.alive;
    pthread_mutex_unlock(&mutex);
    return spinning;
}

/* The least CPU time that any thread has had since the last call. */
static double sample(rap_spin_watch *watch)
{
    double least = 1e9;
#pragma omp parallel num_threads(watch->threads) reduction(min : least)
    {
        struct timespec now;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
        const double seconds = (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
        least = seconds - watch->cpu_seconds[omp_get_thread_num()];
        watch->cpu_seconds[omp_get_thread_num()] = seconds;
    }
    return least;
}

void rap_spin_resume(rap_spin_watch *watch)
{
    watch->last_tick = rap_seconds();
}

/* A thread that spins is on its core even while it waits, so any time that it lacks was taken from
 * it. One that waits for so long that it sleeps looks the same, but then spinning gained nothing.
 */
void rap_spin_tick(rap_spin_watch *watch)
{
    if (!watch->cpu_seconds)
        return;
    if (!is_spinning()) {
        watch->measuring = false;
        return;
    }
    const double now = rap_seconds();
    watch->elapsed += now - watch->last_tick;
    watch->last_tick = now;
    if (watch->measuring && watch->elapsed < MEASUREMENT_SECONDS)
        return;
    const double least = sample(watch), backoff = BACKOFF * watch->elapsed;
    if (watch->measuring && least < (1 - PREEMPTED_SHARE) * watch->elapsed)
        stop_spinning(watch->threads, backoff < MAX_BACKOFF_SECONDS ? backoff : MAX_BACKOFF_SECONDS,
                      0);
    watch->measuring = true;
    watch->elapsed = 0;
    watch->last_tick = rap_seconds();
}

void rap_spin_suspend(const rap_spin_watch *watch)
{
    if (watch->cpu_seconds)
        stop_spinning(watch->threads, 0, 1);
}

void rap_spin_restore(const rap_spin_watch *watch)
{
    if (watch->cpu_seconds)
        stop_spinning(watch->threads, 0, -1);
}
