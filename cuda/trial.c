#include "cuda/trial.h"

#include <stdlib.h>

#include "kernels/random.h"
#include "kernels/update.h"

enum { PATTERNS = 2, REPEATS = 5 }; /* the batch repeats this many different images */

static size_t output_elements(const rap_conv_shape *shape)
{
    return (size_t)shape->out.h * shape->out.w * shape->out.c;
}

static bool fill(rap_trial *t, int operand, size_t elements, rap_error *error)
{
    const rap_conv_shape *shape = &t->conv.shape;
    const rap_backend_ops *ops = t->cuda->base.ops;
    const size_t bytes = elements * rap_type_size(shape->type);
    void *values = rap_alloc(PATTERNS, bytes, error);
    const uint32_t key[2] = {(uint32_t)operand, 0};
    rap_random random = {{0}};
    for (size_t i = 0; values && i < PATTERNS * elements; i++) {
        if (i % 4 == 0)
            random = rap_draw(key, RAP_STREAM_SYNTHETIC, 0, 0, (uint32_t)(i / 4));
        const float value = 2.0F * rap_uniform(random.word[i % 4]) - 1.0F;
        rap_put(values, shape->type, i, operand == RAP_CONV_GATE && value < 0.0F ? 0.0F : value);
    }
    char *device = t->conv.operands[operand];
    bool ok = values && ops->write(&t->cuda->base, device, values,
                                   rap_min(PATTERNS, shape->n) * bytes, error);
    for (size_t n = PATTERNS; ok && n < (size_t)shape->n; n++)
        ok = rap_cuda_ok(cudaMemcpyAsync(device + n * bytes, device + n % PATTERNS * bytes, bytes,
                                         cudaMemcpyDeviceToDevice, t->cuda->stream),
                         "copy", error);
    free(values);
    return ok;
}

bool rap_trial_open(rap_trial *t, rap_cuda *cuda, const rap_cuda_conv *conv, rap_error *error)
{
    const rap_conv_shape *shape = &conv->shape;
    const size_t inputs = (size_t)shape->in.h * shape->in.w * shape->in.c,
                 outputs = output_elements(shape);
    *t = (rap_trial){
        .cuda = cuda, .conv = *conv, .sum_count = (int)((outputs - 1) / RAP_SUM_TERMS + 1)};
    const size_t each = shape->n * rap_type_size(shape->type),
                 sums = (size_t)shape->n * t->sum_count;
    const size_t input_bytes = rap_round_up(each * inputs, 256),
                 output_bytes = rap_round_up(each * outputs, 256);
    void **const like_output[] = {&t->conv.operands[RAP_CONV_Y], &t->conv.operands[RAP_CONV_ADD],
                                  &t->conv.operands[RAP_CONV_GATE], &t->expected, &t->difference};
    const size_t inner = shape->transposed[0] ? shape->in.w : shape->in.c;
    const size_t matrices =
        shape->kind == RAP_STEP_MATMUL ? shape->out.h * inner * shape->out.c : 0;
    const size_t common = input_bytes + RAP_COUNT(like_output) * output_bytes;
    const size_t tensors = common + rap_round_up(each * matrices, 256);
    if (!rap_cuda_ok(cudaMalloc((void **)&t->memory, tensors + sums * sizeof(float)),
                     "allocate memory to tune a layer", error))
        return false;
    t->conv.operands[RAP_CONV_X] = t->memory;
    for (size_t i = 0; i < RAP_COUNT(like_output); i++)
        *like_output[i] = t->memory + input_bytes + i * output_bytes;
    if (matrices)
        t->conv.operands[RAP_CONV_WEIGHTS] = t->memory + common;
    t->sums = (float *)(t->memory + tensors);
    return (t->sizes = rap_pool_alloc(&t->pool, sums, sizeof(float), error)) &&
           (t->errors = rap_pool_alloc(&t->pool, sums, sizeof(float), error)) &&
           rap_cuda_ok(cudaEventCreate(&t->events[0]), "create an event", error) &&
           rap_cuda_ok(cudaEventCreate(&t->events[1]), "create an event", error) &&
           fill(t, RAP_CONV_X, inputs, error) &&
           (!matrices || fill(t, RAP_CONV_WEIGHTS, matrices, error)) &&
           (!(shape->parts & RAP_PART_ADD) || fill(t, RAP_CONV_ADD, outputs, error)) &&
           (!(shape->parts & RAP_PART_GATE) || fill(t, RAP_CONV_GATE, outputs, error));
}

/* Tensors are compared through short sums of absolute values, so that little crosses the bus. */
static bool read_sums(rap_trial *t, void *tensor, float *sums, rap_error *error)
{
    const int n = t->conv.shape.n;
    const rap_args args = {.in = {rap_conv_output_view(&t->conv.shape, tensor)},
                           .out = {{t->sums, n, 1, 1, t->sum_count, t->sum_count, RAP_F32, 0}}};
    return rap_cuda_kernel(t->cuda, RAP_STEP_ABS_SUM, &args, error) &&
           t->cuda->base.ops->read(&t->cuda->base, sums, t->sums,
                                   (size_t)n * t->sum_count * sizeof *sums, error);
}

/* to = add - y */
static bool subtract_output(rap_trial *t, void *add, void *to, rap_error *error)
{
    const rap_conv_shape *shape = &t->conv.shape;
    const rap_args args = {.in = {rap_conv_output_view(shape, t->conv.operands[RAP_CONV_Y]),
                                  rap_conv_output_view(shape, add)},
                           .out = {rap_conv_output_view(shape, to)},
                           .params = {.parts = RAP_PART_AFFINE | RAP_PART_ADD, .factor = -1.0F}};
    return rap_cuda_kernel(t->cuda, RAP_STEP_POINTWISE, &args, error);
}

static bool check_output(rap_trial *t, size_t bytes, rap_error *error)
{
    const size_t count = (size_t)t->conv.shape.n * t->sum_count;
    void *output = t->conv.operands[RAP_CONV_Y];
    if (!t->has_expected &&
        !(rap_cuda_ok(cudaMemcpyAsync(t->expected, output, bytes, cudaMemcpyDeviceToDevice,
                                      t->cuda->stream),
                      "copy", error) &&
          read_sums(t, output, t->sizes, error)))
        return false;
    double mean = 0.0;
    for (size_t i = 0; i < count; i++)
        mean += t->sizes[i] / (double)count;
    t->has_expected = isfinite(mean);
    if (!subtract_output(t, t->expected, t->difference, error) ||
        !read_sums(t, t->difference, t->errors, error))
        return false;
    /* A few roundings to bf16; in fp32, a tenth of what TF32 would give. */
    const double tolerance = t->conv.shape.type == RAP_BF16 ? 1e-2 : 2e-5;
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

/* As a captured graph, which is how it will run, and without the host's time. */
static bool time_candidate(rap_trial *t, float *microseconds, rap_error *error)
{
    const char *const doing = "time a convolution";
    cudaStream_t stream = t->cuda->stream;
    cudaGraphExec_t graph = NULL;
    bool ok = rap_cuda_capture(t->cuda, rap_cuda_conv_enqueue, &t->conv, &graph, error);
    for (int i = 0; ok && i <= REPEATS; i++)
        ok = rap_cuda_ok(cudaGraphLaunch(graph, stream), doing, error) &&
             (i % REPEATS != 0 ||
              rap_cuda_ok(cudaEventRecord(t->events[i / REPEATS], stream), doing, error));
    float milliseconds = 0.0F;
    ok = ok && rap_cuda_ok(cudaEventSynchronize(t->events[1]), doing, error) &&
         rap_cuda_ok(cudaEventElapsedTime(&milliseconds, t->events[0], t->events[1]), doing, error);
    *microseconds = 1000.0F * milliseconds / REPEATS;
    if (graph)
        cudaGraphExecDestroy(graph);
    return ok;
}

bool rap_trial_run(rap_trial *t, float *microseconds, rap_error *error)
{
    const rap_conv_shape *shape = &t->conv.shape;
    const size_t bytes = shape->n * output_elements(shape) * rap_type_size(shape->type);
    /* NaN everywhere, so that an element which the candidate leaves out shows. */
    return rap_cuda_ok(cudaMemsetAsync(t->conv.operands[RAP_CONV_Y], 0xff, bytes, t->cuda->stream),
                       "clear memory", error) &&
           rap_cuda_conv_enqueue(t->cuda, &t->conv, error) && check_output(t, bytes, error) &&
           time_candidate(t, microseconds, error);
}

void rap_trial_close(rap_trial *t)
{
    cudaStreamSynchronize(t->cuda->stream);
    for (size_t i = 0; i < RAP_COUNT(t->events); i++)
        if (t->events[i])
            cudaEventDestroy(t->events[i]);
    cudaFree(t->memory);
    rap_pool_free(&t->pool);
}
