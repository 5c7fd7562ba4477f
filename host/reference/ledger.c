#include "host/reference/ledger.h"

#include <math.h>
#include <stdlib.h>

#include "host/base/memory.h"

/* An H100 SXM: a measured copy, and NVIDIA's figures for dense bf16 and for fp32. */
#define BYTES_PER_SECOND 3.0e12
#define BF16_FLOPS 989e12
#define FP32_FLOPS 67e12
enum { MULTIPROCESSORS = 132 };

typedef struct {
    rap_backend base;
    rap_pool pool;
    uintptr_t next_address;
    rap_costs total;
} ledger;

static void *allocate(rap_backend *backend, size_t size, rap_error *error)
{
    (void)error;
    ledger *l = (ledger *)backend;
    const uintptr_t address = l->next_address;
    l->next_address += rap_round_up(size, 256);
    return (void *)address; /* NOLINT(performance-no-int-to-ptr): it is only ever compared */
}

static bool write_nothing(rap_backend *backend, void *device, const void *host, size_t size,
                          rap_error *error)
{
    (void)backend, (void)device, (void)host, (void)size, (void)error;
    return true;
}

static bool read_zeros(rap_backend *backend, void *host, const void *device, size_t size,
                       rap_error *error)
{
    (void)backend, (void)device, (void)error;
    memset(host, 0, size);
    return true;
}

/* Of a pool or a bank, each image reads one entry. */
static double bytes_of(const rap_view *view, int images)
{
    return view->data ? (double)(view->n < images ? view->n : images) * view->h * view->w *
                            view->c * (double)rap_type_size(view->type)
                      : 0.0;
}

static bool reads(const rap_step *step, const void *data)
{
    for (int i = 0; i < RAP_INPUTS; i++)
        if (step->args.in[i].data == data)
            return true;
    return false;
}

/* Within a launch, a value goes to memory only if a step after the launch needs it. */
static bool is_stored(const rap_step *step, const rap_step *end)
{
    const void *data = step->args.out[0].data;
    if (!step->linked)
        return true;
    while (step->linked)
        step++;
    while (++step < end && !reads(step, data))
        if (step->args.out[0].data == data)
            return false;
    return step < end;
}

static double flops_of(const rap_step *step)
{
    const rap_view *in = step->args.in, *out = step->args.out;
    const rap_view *dense = step->kind == RAP_STEP_CONV_BACKWARD ? in : out;
    const double pixels = (double)out->n * out->h * out->w;
    if (rap_step_is_conv(step->kind))
        return 2.0 * dense->n * dense->h * dense->w * (double)rap_filter_count(&step->filter) +
               2.0 * pixels * (double)rap_filter_count(&step->projection);
    if (step->kind == RAP_STEP_MATMUL)
        return 2.0 * pixels * out->c * (step->args.params.transposed[0] ? in->w : in->c);
    /* Attention's three steps take 2, 3 and 4 products of the queries' size times the keys'. */
    return step->kind < RAP_STEP_ATTEND ? 0.0
                                        : 2.0 * (2 + step->kind - RAP_STEP_ATTEND) * in->n * in->w *
                                              in->c * in[RAP_IN_KEYS].w;
}

static double traffic_of(const rap_step *step, const rap_step *first, const rap_step *end)
{
    const rap_args *a = &step->args;
    const rap_window *w = &a->params.window;
    const int images = a->out[0].lane_bytes ? a->out[0].n : a->in[0].n;
    double bytes =
        bytes_of(&a->out[1], images) + (is_stored(step, end) ? bytes_of(a->out, images) : 0.0);
    for (int i = 0; i < RAP_INPUTS; i++) {
        const bool skips = i == RAP_IN_X && step->kind == RAP_STEP_CONV && w->height < w->stride;
        if (step == first || !step[-1].linked || a->in[i].data != step[-1].args.out[0].data)
            bytes += bytes_of(&a->in[i], images) / (skips ? w->stride * w->stride : 1);
    }
    return bytes +
           (double)((rap_filter_count(&step->filter) + rap_filter_count(&step->projection)) *
                    rap_type_size(a->out[0].type));
}

static void *prepare(rap_backend *backend, const rap_step *steps, size_t count, int lanes,
                     rap_error *error)
{
    (void)lanes;
    rap_costs *costs = rap_pool_alloc(&((ledger *)backend)->pool, 1, sizeof *costs, error);
    double moving = 0.0, computing = 0.0;
    for (const rap_step *step = steps; costs && step < steps + count; step++) {
        const double bytes = traffic_of(step, steps, steps + count), flops = flops_of(step);
        costs->bytes += bytes;
        costs->flops += flops;
        moving += bytes / BYTES_PER_SECOND;
        computing += flops / (step->args.out[0].type == RAP_BF16 ? BF16_FLOPS : FP32_FLOPS);
        if (step->linked)
            continue;
        costs->launches++;
        costs->seconds += fmax(moving, computing);
        moving = computing = 0.0;
    }
    return costs;
}

static bool run(rap_backend *backend, void *program, int lanes, int last, rap_cursor cursor,
                rap_error *error)
{
    (void)lanes, (void)last, (void)cursor, (void)error;
    const rap_costs *costs = program;
    rap_costs *total = &((ledger *)backend)->total;
    total->launches += costs->launches;
    total->bytes += costs->bytes;
    total->flops += costs->flops;
    total->seconds += costs->seconds;
    return true;
}

static void close_ledger(rap_backend *backend)
{
    rap_pool_free(&((ledger *)backend)->pool);
    free(backend);
}

rap_backend *rap_ledger_open(rap_error *error)
{
    static const rap_backend_ops ops = {allocate, write_nothing, read_zeros,   rap_gpu_supports,
                                        prepare,  run,           close_ledger, NULL};
    ledger *l = rap_alloc(1, sizeof *l, error);
    if (!l)
        return NULL;
    l->base = rap_gpu_backend(&ops, MULTIPROCESSORS, 9);
    l->base.memory = (size_t)40 << 30;
    l->base.lanes = 1;
    l->next_address = 256;
    return &l->base;
}

rap_costs rap_ledger_costs(const rap_backend *backend)
{
    return ((const ledger *)backend)->total;
}
