/* A block's threads as fibres. Half of the launches take them in reverse order, so that a missing
 * barrier changes the result. */
#include <ucontext.h>

#include "tests/cuda/standin/standin.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#define BEFORE_SWITCH __sanitizer_start_switch_fiber
#define AFTER_SWITCH __sanitizer_finish_switch_fiber
#else
#define BEFORE_SWITCH(saved, bottom, size) ((void)(saved), (void)(bottom), (void)(size))
#define AFTER_SWITCH(saved, bottom, size) ((void)(saved))
#endif

enum { MOST_THREADS = 1024, WARP = 32, STACK = 128 << 10 };

typedef enum { IDLE, READY, AT_SHUFFLE, AT_BARRIER, AT_WORD } fibre_state;

typedef struct {
    ucontext_t context;
    char *stack;
    fibre_state state;
    unsigned thread, from_lane;
    uint32_t offered, received;
    const uint32_t *word;
    uint32_t seen;
} fibre;

uint3 standin_thread, standin_block, standin_grid;

static struct {
    void (*kernel)(const void *);
    const void *launch;
    unsigned threads, started;
    bool reversed;
    fibre fibres[MOST_THREADS], *current, *of_thread[MOST_THREADS];
    ucontext_t scheduler;
    const void *scheduler_stack;
    size_t scheduler_stack_size;
} grid;

static void park(fibre_state state)
{
    void *saved = NULL;
    grid.current->state = state;
    BEFORE_SWITCH(&saved, grid.scheduler_stack, grid.scheduler_stack_size);
    swapcontext(&grid.current->context, &grid.scheduler);
    AFTER_SWITCH(saved, &grid.scheduler_stack, &grid.scheduler_stack_size);
}

/* Switching is slow, so a fibre whose thread has ended goes straight on to the next. */
static void run_threads(void)
{
    AFTER_SWITCH(NULL, &grid.scheduler_stack, &grid.scheduler_stack_size);
    for (fibre *self = grid.current;; park(IDLE))
        while (grid.started < grid.threads) {
            const unsigned turn = grid.started++;
            standin_thread.x = self->thread = grid.reversed ? grid.threads - 1 - turn : turn;
            grid.of_thread[self->thread] = self;
            grid.kernel(grid.launch);
            grid.of_thread[self->thread] = NULL;
        }
}

static void create(fibre *f)
{
    f->stack = malloc(STACK);
    getcontext(&f->context);
    f->context.uc_stack = (stack_t){.ss_sp = f->stack, .ss_size = STACK};
    makecontext(&f->context, run_threads, 0);
    f->context.uc_stack = (stack_t){0}; /* or AddressSanitizer forgets the stack at each switch */
}

static void resume(fibre *f)
{
    void *saved = NULL;
    grid.current = f;
    standin_thread.x = f->thread;
    BEFORE_SWITCH(&saved, f->stack, STACK);
    swapcontext(&grid.scheduler, &f->context);
    AFTER_SWITCH(saved, NULL, NULL);
}

void standin_barrier(void)
{
    park(AT_BARRIER);
}

uint32_t standin_shuffle(uint32_t value, unsigned from_lane)
{
    fibre *self = grid.current;
    REQUIRE(from_lane < WARP);
    self->offered = value;
    self->from_lane = from_lane;
    park(AT_SHUFFLE);
    return self->received;
}

static bool is_at(unsigned thread, fibre_state state)
{
    return grid.of_thread[thread] && grid.of_thread[thread]->state == state;
}

void standin_await(const uint32_t *word)
{
    grid.current->word = word;
    grid.current->seen = *word;
    park(AT_WORD);
}

static void release_warp(unsigned first)
{
    for (unsigned t = first; t < first + WARP; t++)
        if (!is_at(t, AT_SHUFFLE))
            return;
    for (unsigned t = first; t < first + WARP; t++) {
        grid.of_thread[t]->received = grid.of_thread[first + grid.of_thread[t]->from_lane]->offered;
        grid.of_thread[t]->state = READY;
    }
}

/* Frees every thread whose wait is over. Some must be, unless all have ended. */
static bool release(void)
{
    unsigned alive = 0, at_barrier = 0, ready = 0;
    for (unsigned t = 0; t < grid.threads; t++) {
        if (t % WARP == 0)
            release_warp(t);
        alive += grid.of_thread[t] != NULL;
        at_barrier += is_at(t, AT_BARRIER);
    }
    for (unsigned t = 0; t < grid.threads; t++) {
        fibre *f = grid.of_thread[t];
        if (at_barrier == grid.threads || (is_at(t, AT_WORD) && *f->word != f->seen))
            f->state = READY;
        ready += is_at(t, READY);
    }
    REQUIRE(ready || !alive);
    return ready;
}

static void run_block(void)
{
    unsigned used = 0;
    for (grid.started = 0; grid.started < grid.threads; used++) {
        if (!grid.fibres[used].stack)
            create(&grid.fibres[used]);
        resume(&grid.fibres[used]);
    }
    while (release())
        for (unsigned i = 0; i < used; i++)
            if (grid.fibres[i].state == READY)
                resume(&grid.fibres[i]);
}

void standin_run_grid(void (*thread)(const void *), const void *launch, unsigned blocks,
                      unsigned threads)
{
    REQUIRE(blocks > 0 && threads > 0 && threads <= MOST_THREADS);
    standin_grid.x = blocks;
    grid.kernel = thread;
    grid.launch = launch;
    grid.threads = threads;
    /* Not a simple alternation, which could give a program's kernel the same order in every run. */
    static unsigned launches;
    grid.reversed = __builtin_parity(launches++);
    for (unsigned b = 0; b < blocks; b++) {
        standin_block.x = grid.reversed ? blocks - 1 - b : b;
        run_block();
    }
}
