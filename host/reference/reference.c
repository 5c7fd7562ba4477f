#include "host/reference/reference.h"

#include <stdio.h>
#include <stdlib.h>

#include "host/base/host_device.h"
#include "kernels/all.h"

typedef struct {
    rap_step step;
    const float *weights, *bias; /* weights are rounded to the step's type */
} reference_step;

typedef struct {
    size_t count;
    float *pixel; /* room for one input and one output pixel of any convolution */
    double *sums;
    reference_step steps[];
} reference_program;

static void run_kernel(rap_step_kind kind, const rap_args *args)
{
#define KERNEL_ROW(NAME, name, runner) {rap_##name##_extent, rap_##name},
    static const struct {
        rap_extent (*extent)(const rap_args *);
        void (*body)(const rap_args *, int, int, int, int);
    } kernels[] = {RAP_KERNELS(KERNEL_ROW)};

    const rap_extent extent = kernels[kind].extent(args);
    for (int n = 0; n < extent.n; n++)
        for (int y = 0; y < extent.h; y++)
            for (int x = 0; x < extent.w; x++)
                for (int i = 0; i < extent.depth; i++)
                    kernels[kind].body(args, n, y, x, i);
}

/* The input position that `tap` joins to the output position, or -1. */
static int joined(bool backward, int output, int tap, int stride, int padding, int inputs)
{
    int input = output * stride - padding + tap;
    if (backward) {
        const int scaled = output + padding - tap;
        input = scaled >= 0 && scaled % stride == 0 ? scaled / stride : -1;
    }
    return input >= 0 && input < inputs ? input : -1;
}

static void add_tap(const reference_step *conv, int tap, const float *pixel, double *sums)
{
    const rap_filter_shape shape = rap_filter_packed_shape(&conv->step.filter);
    for (int o = 0; o < shape.outputs; o++) {
        const int first =
            o / (shape.outputs / conv->step.filter.groups) * shape.inputs; /* of its group */
        const float *weights =
            conv->weights + ((size_t)o * shape.height * shape.width + tap) * shape.inputs;
        if (conv->step.kind == RAP_STEP_CONV_BACKWARD) {
            for (int i = 0; i < shape.inputs; i++)
                sums[first + i] += (double)weights[i] * pixel[o];
            continue;
        }
        double sum = 0.0;
#pragma omp simd reduction(+ : sum)
        for (int i = 0; i < shape.inputs; i++)
            sum += (double)weights[i] * pixel[first + i];
        sums[o] += sum;
    }
}

static void conv_pixel(const reference_program *program, const reference_step *conv, int n, int y,
                       int x)
{
    const rap_args *args = &conv->step.args;
    const rap_view *input = &args->in[RAP_IN_X], *output = &args->out[0];
    const rap_window *w = &args->params.window;
    const bool backward = conv->step.kind == RAP_STEP_CONV_BACKWARD;
    for (int c = 0; c < output->c; c++)
        program->sums[c] = conv->bias ? conv->bias[c] : 0.0;
    for (int tap = 0; tap < w->height * w->width; tap++) {
        const int row = joined(backward, y, tap / w->width, w->stride, w->top, input->h);
        const int column = joined(backward, x, tap % w->width, w->stride, w->left, input->w);
        if (row < 0 || column < 0)
            continue;
        for (int c = 0; c < input->c; c++)
            program->pixel[c] =
                rap_get(input->data, input->type, rap_pixel(input, n, row, column) + c);
        add_tap(conv, tap, program->pixel, program->sums);
    }
    for (int c = 0; c < output->c; c++)
        rap_put(output->data, output->type, rap_pixel(output, n, y, x) + c,
                (float)program->sums[c]);
}

static float matrix_at(const rap_args *args, int operand, int n, int y, int row, int column)
{
    const rap_view *m = &args->in[operand ? RAP_IN_MATRIX : RAP_IN_X];
    const bool transposed = args->params.transposed[operand];
    return rap_get(m->data, m->type,
                   rap_pixel(m, n, y, transposed ? column : row) + (transposed ? row : column));
}

static void matmul_pixel(const rap_args *args, int n, int y, int x)
{
    const rap_view *a = &args->in[RAP_IN_X], *output = &args->out[0];
    for (int c = 0; c < output->c; c++) {
        double sum = 0.0;
        for (int k = 0; k < (args->params.transposed[0] ? a->w : a->c); k++)
            sum += (double)matrix_at(args, 0, n, y, x, k) * matrix_at(args, 1, n, y, k, c);
        rap_put(output->data, output->type, rap_pixel(output, n, y, x) + c, (float)sum);
    }
}

static bool run(rap_backend *backend, void *prepared, int lanes, int last, rap_cursor cursor,
                rap_error *error)
{
    (void)backend, (void)lanes, (void)last, (void)error;
    const reference_program *program = prepared;
    for (const reference_step *s = program->steps; s < program->steps + program->count; s++) {
        const rap_args args = rap_lane_args(&s->step.args, 0, &cursor);
        if (!rap_step_needs_library(s->step.kind)) {
            run_kernel(s->step.kind, &args);
            continue;
        }
        for (int n = 0; n < args.out[0].n; n++)
            for (int y = 0; y < args.out[0].h; y++)
                for (int x = 0; x < args.out[0].w; x++)
                    if (s->step.kind == RAP_STEP_MATMUL)
                        matmul_pixel(&args, n, y, x);
                    else
                        conv_pixel(program, s, n, y, x);
    }
    return true;
}

static bool copy_filter(rap_pool *pool, reference_step *conv, rap_error *error)
{
    const rap_filter *filter = &conv->step.filter;
    const size_t count = rap_filter_count(filter);
    float *weights = rap_pool_alloc(pool, count + filter->outputs, sizeof *weights, error);
    if (!weights)
        return false;
    rap_filter_pack(filter, RAP_F32, weights);
    for (size_t i = 0; conv->step.args.out[0].type == RAP_BF16 && i < count; i++)
        weights[i] = rap_from_bf16(rap_to_bf16(weights[i]));
    conv->weights = weights;
    if (filter->bias)
        conv->bias = memcpy(weights + count, filter->bias, filter->outputs * sizeof *weights);
    return true;
}

static void *prepare(rap_backend *backend, const rap_step *steps, size_t count, int lanes,
                     rap_error *error)
{
    (void)lanes;
    rap_pool *pool = &((rap_host_device *)backend)->pool;
    reference_program *program =
        rap_pool_alloc(pool, 1, sizeof *program + count * sizeof *program->steps, error);
    if (!program)
        return NULL;
    size_t channels = 0;
    for (; program->count < count; program->count++) {
        reference_step *s = &program->steps[program->count];
        s->step = steps[program->count];
        if (rap_step_is_conv(s->step.kind) && !copy_filter(pool, s, error))
            return NULL;
        channels = rap_max(channels, rap_max(s->step.args.in[0].c, s->step.args.out[0].c));
    }
    program->pixel = rap_pool_alloc(pool, channels, sizeof *program->pixel, error);
    program->sums = rap_pool_alloc(pool, channels, sizeof *program->sums, error);
    return program->pixel && program->sums ? program : NULL;
}

static void amend(void *program, int lanes, size_t step, const rap_params *params)
{
    (void)lanes;
    ((reference_program *)program)->steps[step].step.args.params = *params;
}

/* Nothing fuses into a convolution here, so a comparison also checks the other side's fusion. */
static bool supports(rap_step_kind kind, unsigned parts)
{
    (void)kind;
    return parts == 0;
}

static void close_reference(rap_backend *backend)
{
    rap_pool_free(&((rap_host_device *)backend)->pool);
    free(backend);
}

rap_backend *rap_reference_open(int index, rap_error *error)
{
    (void)index;
    static const rap_backend_ops ops = {rap_host_alloc, rap_host_copy, rap_host_copy,   supports,
                                        prepare,        run,           close_reference, amend};
    rap_host_device *device = rap_alloc(1, sizeof *device, error);
    if (!device)
        return NULL;
    device->base = (rap_backend){.ops = &ops,
                                 .device = "reference",
                                 .libraries = "none",
                                 .memory = rap_host_memory(),
                                 .lanes = 1,
                                 .channel_multiple = 1,
                                 .has_bf16 = true};
    return &device->base;
}
