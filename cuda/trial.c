#include "cuda/trial.h"

#include <stdlib.h>

#include "kernels/random.h"
#include "kernels/sum.h"

enum {
    PATTERNS = 2,             /* the batch repeats this many different images */
    SLOW_MICROSECONDS = 50000 /* a candidate that takes longer is timed only once */
};

static size_t output_elements(const rap_conv_shape *shape)
{
    return (size_t)shape->out.h * shape->out.w * shape->out.c;
}

/* Sets the first two images, and copies them over the others. The second is the first negated, so
 * that what a ReLU or a gate hides in one shows in the other. */
static bool fill(rap_trial *t, int operand, size_t elements, rap_error *error)
{
    const rap_conv_shape *shape = &t->conv.shape;
    const size_t bytes = elements * rap_type_size(shape->type);
    void *values = rap_alloc(PATTERNS, bytes, error);
    const uint32_t key[2] = {(uint32_t)operand, 0};
    rap_random random = {{0}};
    for (size_t i = 0; values && i < elements; i++) {
        if (i % sizeof random == 0)
            random = rap_draw(key, RAP_STREAM_SYNTHETIC, 0, 0, (uint32_t)(i / sizeof random));
        const float value = (float)((const uint8_t *)&random)[i % sizeof random] / 127.5F - 1.0F;
        const float least = operand == RAP_CONV_GATE ? 0.0F : -1.0F;
        rap_put(values, shape->type, i, rap_clamp(value, least, 1.0F));
        rap_put(values, shape->type, elements + i, rap_clamp(-value, least, 1.0F));
    }
    char *device = t->conv.operands[operand];
    bool ok = values && t->cuda->base.ops->write(&t->cuda->base, device, values,
                                                 rap_min(PATTERNS, shape->n) * bytes, error);
    for (size_t n = PATTERNS; ok && n < (size_t)shape->n; n *= 2)
        ok = rap_cuda_ok(cudaMemcpyAsync(device + n * bytes, device,
                                         rap_min(n, shape->n - n) * bytes, cudaMemcpyDeviceToDevice,
                                         t->cuda->lane->stream),
                         "copy", error);
    free(values);
    return ok;
}

static bool make_mask(rap_trial *t, int operand, void *mask, rap_error *error)
{
    const rap_args args = {.in = {rap_conv_output_view(&t->conv.shape, t->conv.operands[operand])},
                           .out = {rap_conv_mask_view(&t->conv.shape, mask)}};
    return rap_cuda_kernel(t->cuda, RAP_STEP_MASK, &args, error);
}

static bool fill_gate(rap_trial *t, rap_error *error)
{
    const unsigned parts = t->conv.shape.parts;
    if (parts & (RAP_PART_GATE | RAP_PART_UNMASK) &&
        !fill(t, RAP_CONV_GATE, output_elements(&t->conv.shape), error))
        return false;
    const bool ok = !(parts & RAP_PART_UNMASK) || make_mask(t, RAP_CONV_GATE, t->masks[0], error);
    if (parts & RAP_PART_UNMASK)
        t->conv.operands[RAP_CONV_GATE] = t->masks[0];
    return ok;
}

static size_t view_elements(rap_view view)
{
    return (size_t)view.h * view.w * view.pitch;
}

bool rap_trial_open(rap_trial *t, rap_cuda *cuda, const rap_cuda_conv *conv, rap_error *error)
{
    const rap_conv_shape *shape = &conv->shape;
    const size_t inputs = (size_t)shape->in.h * shape->in.w * shape->in.c,
                 outputs = output_elements(shape);
    *t = (rap_trial){
        .cuda = cuda, .conv = *conv, .sum_count = (int)((outputs - 1) / RAP_SUM_TERMS + 1)};
    const size_t size = rap_type_size(shape->type), sums = (size_t)shape->n * t->sum_count;
    const size_t addends = view_elements(rap_conv_addend_view(shape, NULL)),
                 mask = view_elements(rap_conv_mask_view(shape, NULL));
    const size_t inner = shape->transposed[0] ? shape->in.w : shape->in.c;
    const size_t matrices =
        shape->kind == RAP_STEP_MATMUL ? shape->out.h * inner * shape->out.c : 0;
    void **operands = t->conv.operands;
    const struct {
        void **address;
        size_t bytes; /* for each image */
    } pieces[] = {{&operands[RAP_CONV_X], inputs * size},
                  {&operands[RAP_CONV_WEIGHTS], matrices * size},
                  {&operands[RAP_CONV_ADD], addends * size},
                  {&operands[RAP_CONV_GATE], outputs * size},
                  {&operands[RAP_CONV_Y], outputs * size},
                  {&operands[RAP_CONV_MASK], mask},
                  {&t->masks[0], mask},
                  {&t->masks[1], mask},
                  {&t->expected, outputs * size},
                  {&t->difference, rap_max(outputs * size, mask * sizeof(float))},
                  {(void **)&t->sums, t->sum_count * sizeof(float)}};
    size_t total = 0;
    for (size_t i = 0; i < RAP_COUNT(pieces); i++)
        total += rap_round_up(shape->n * pieces[i].bytes, 256);
    if (!rap_cuda_ok(cudaMalloc((void **)&t->memory, total), "allocate memory to tune a layer",
                     error))
        return false;
    for (size_t i = 0, at = 0; i < RAP_COUNT(pieces); i++) {
        if (pieces[i].bytes)
            *pieces[i].address = t->memory + at;
        at += rap_round_up(shape->n * pieces[i].bytes, 256);
    }
    for (size_t i = 0; i < RAP_COUNT(t->events); i++)
        if (!rap_cuda_ok(cudaEventCreate(&t->events[i]), "create an event", error))
            return false;
    return (t->sizes = rap_pool_alloc(&t->pool, sums, sizeof(float), error)) &&
           (t->errors = rap_pool_alloc(&t->pool, sums, sizeof(float), error)) &&
           fill(t, RAP_CONV_X, inputs, error) &&
           (!matrices || fill(t, RAP_CONV_WEIGHTS, matrices, error)) &&
           (!(shape->parts & RAP_PARTS_WITH_ADDEND) || fill(t, RAP_CONV_ADD, addends, error)) &&
           fill_gate(t, error);
}

/* Tensors are compared through short sums of absolute values, so that little crosses the bus. */
static bool read_sums(rap_trial *t, rap_view tensor, float *sums, rap_error *error)
{
    const rap_args args = {
        .in = {tensor},
        .out = {{t->sums, tensor.n, 1, 1, t->sum_count, t->sum_count, RAP_F32, 0}},
        .params.sum = RAP_SUM_ABSOLUTE};
    return rap_cuda_kernel(t->cuda, RAP_STEP_SUM, &args, error) &&
           t->cuda->base.ops->read(&t->cuda->base, sums, t->sums,
                                   (size_t)tensor.n * t->sum_count * sizeof *sums, error);
}

/* Sets `errors` to the sums of the distances from `expected`, which is laid out like `got`. */
static bool measure_errors(rap_trial *t, rap_view got, void *expected, rap_error *error)
{
    rap_args args = {.in = {got, got},
                     .out = {got},
                     .params = {.parts = RAP_PART_AFFINE | RAP_PART_ADD, .factor = -1.0F}};
    args.in[RAP_IN_ADD].data = expected;
    args.out[0].data = t->difference;
    args.out[0].type = got.type == RAP_U8 ? RAP_F32 : got.type;
    return rap_cuda_kernel(t->cuda, RAP_STEP_POINTWISE, &args, error) &&
           read_sums(t, args.out[0], t->errors, error);
}

static bool poison(rap_trial *t, rap_view view, rap_error *error)
{
    const size_t bytes = view.n * view_elements(view) * rap_type_size(view.type);
    return rap_cuda_ok(cudaMemsetAsync(view.data, 0xff, bytes, t->cuda->lane->stream),
                       "clear memory", error);
}

/* Rounding decides the sign near zero, so a mask is held to the candidate's own output. */
static bool check_mask(rap_trial *t, rap_error *error)
{
    const rap_conv_shape *shape = &t->conv.shape;
    if (!poison(t, rap_conv_mask_view(shape, t->masks[1]), error) ||
        !make_mask(t, RAP_CONV_Y, t->masks[1], error) ||
        !measure_errors(t, rap_conv_mask_view(shape, t->conv.operands[RAP_CONV_MASK]), t->masks[1],
                        error))
        return false;
    for (size_t i = 0; i < (size_t)shape->n * t->sum_count; i++)
        if (t->errors[i] != 0.0F)
            return rap_fail(error, RAP_SYSTEM, "wrong: the mask is not the output's");
    return true;
}

static bool check_output(rap_trial *t, size_t bytes, rap_error *error)
{
    const size_t count = (size_t)t->conv.shape.n * t->sum_count;
    const rap_view output = rap_conv_output_view(&t->conv.shape, t->conv.operands[RAP_CONV_Y]);
    if (!t->has_expected &&
        !(rap_cuda_ok(cudaMemcpyAsync(t->expected, output.data, bytes, cudaMemcpyDeviceToDevice,
                                      t->cuda->lane->stream),
                      "copy", error) &&
          read_sums(t, output, t->sizes, error)))
        return false;
    double mean = 0.0;
    for (size_t i = 0; i < count; i++)
        mean += t->sizes[i] / (double)count;
    t->has_expected = isfinite(mean);
    if (!measure_errors(t, output, t->expected, error))
        return false;
    /* A few roundings to bf16; in fp32, a tenth of what TF32 would give. fp8 has four bits. */
    const double tolerance =
        t->conv.route->coarse ? 4e-2 : (t->conv.shape.type == RAP_BF16 ? 1e-2 : 2e-5);
    for (size_t i = 0; i < count; i++)
        if (!(t->errors[i] <= tolerance * (t->sizes[i] + mean)))
            return rap_fail(error, RAP_SYSTEM, "wrong: off by %.2g in %.2g", t->errors[i],
                            t->sizes[i] + mean);

    if (!read_sums(t, output, t->errors, error))
        return false;
    for (size_t i = (size_t)PATTERNS * t->sum_count; i < count; i++)
        if (t->errors[i] != t->errors[i - (size_t)PATTERNS * t->sum_count])
            return rap_fail(error, RAP_SYSTEM,
                            "an image's result depends on its place in the batch");
    return true;
}

/* The least of several times, because other processes may be sharing the GPU. */
static bool time_launches(rap_trial *t, cudaGraphExec_t graph, int count, float *microseconds,
                          rap_error *error)
{
    const char *const doing = "time a convolution";
    cudaStream_t stream = t->cuda->lane->stream;
    bool ok = rap_cuda_ok(cudaEventRecord(t->events[0], stream), doing, error);
    for (int i = 1; ok && i <= count; i++)
        ok = rap_cuda_ok(cudaGraphLaunch(graph, stream), doing, error) &&
             rap_cuda_ok(cudaEventRecord(t->events[i], stream), doing, error);
    ok = ok && rap_cuda_ok(cudaEventSynchronize(t->events[count]), doing, error);
    *microseconds = INFINITY;
    for (int i = 0; ok && i < count; i++) {
        float milliseconds = 0.0F;
        ok = rap_cuda_ok(cudaEventElapsedTime(&milliseconds, t->events[i], t->events[i + 1]), doing,
                         error);
        *microseconds = fminf(*microseconds, 1000.0F * milliseconds);
    }
    return ok;
}

/* As a captured graph, which is how it will run. */
static bool time_candidate(rap_trial *t, float *microseconds, rap_error *error)
{
    cudaGraphExec_t graph = NULL;
    const bool ok = rap_cuda_capture(t->cuda, rap_cuda_conv_enqueue, &t->conv, &graph, error) &&
                    time_launches(t, graph, 1, microseconds, error) &&
                    (*microseconds > SLOW_MICROSECONDS ||
                     time_launches(t, graph, RAP_TRIAL_REPEATS, microseconds, error));
    if (graph)
        cudaGraphExecDestroy(graph);
    return ok;
}

bool rap_trial_run(rap_trial *t, float *microseconds, rap_error *error)
{
    const rap_conv_shape *shape = &t->conv.shape;
    const size_t bytes = shape->n * output_elements(shape) * rap_type_size(shape->type);
    /* NaN everywhere, so that an element which the candidate leaves out shows. */
    return poison(t, rap_conv_output_view(shape, t->conv.operands[RAP_CONV_Y]), error) &&
           poison(t, rap_conv_mask_view(shape, t->conv.operands[RAP_CONV_MASK]), error) &&
           rap_cuda_conv_enqueue(t->cuda, &t->conv, error) && check_output(t, bytes, error) &&
           (!(shape->parts & RAP_PART_MASK) || check_mask(t, error)) &&
           time_candidate(t, microseconds, error);
}

void rap_trial_close(rap_trial *t)
{
    cudaStreamSynchronize(t->cuda->lane->stream);
    for (size_t i = 0; i < RAP_COUNT(t->events); i++)
        if (t->events[i])
            cudaEventDestroy(t->events[i]);
    cudaFree(t->memory);
    rap_pool_free(&t->pool);
}
