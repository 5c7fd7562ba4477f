/* A 1x1 convolution as one cuBLASLt call: Y = relu(W'X + ADD + bias). Read as column-major
 * matrices, channels-last tensors have a row for each channel and a column for each pixel, which
 * is the direction that cuBLASLt's bias runs in. A matrix product is read transposed likewise,
 * so its operands change places.
 *
 * In fp8, each filter and each pixel has a scale of its own, so images stay independent. The input
 * is rounded into the upper half of the workspace. */
#include <stdlib.h>

#include "cuda/library.h"

typedef struct {
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t weights, input, output;
    cublasLtMatmulAlgo_t algorithm;
    rap_conv_shape shape;
} product;

#define TRY(call)                                                                                  \
    do {                                                                                           \
        const cublasStatus_t status = (call);                                                      \
        if (status != CUBLAS_STATUS_SUCCESS)                                                       \
            return status;                                                                         \
    } while (0)

static size_t scales_offset(size_t rows, int length)
{
    return rap_round_up(rows * length, 256);
}

size_t rap_rounded_size(size_t rows, int length)
{
    return scales_offset(rows, length) + rows * sizeof(float);
}

bool rap_cuda_round_rows(rap_cuda *cuda, void *values, size_t rows, int length, void *rounded,
                         rap_error *error)
{
    const int n = (int)rows;
    const rap_args args = {
        .in = {{values, n, 1, 1, length, length, RAP_BF16, 0}},
        .out = {{rounded, n, 1, 1, length, length, RAP_U8, 0},
                {(char *)rounded + scales_offset(rows, length), n, 1, 1, 1, 1, RAP_F32, 0}}};
    return rap_cuda_kernel(cuda, RAP_STEP_FP8, &args, error);
}

static size_t count_pixels(const rap_conv_shape *shape)
{
    return (size_t)shape->n * shape->in.h * shape->in.w;
}

/* The part that cuBLASLt may use. */
static size_t workspace_size(const rap_conv_shape *shape)
{
    return RAP_CUDA_WORKSPACE / (shape->coarse ? 2 : 1);
}

static bool status_ok(cublasStatus_t status, rap_error *error)
{
    return status == CUBLAS_STATUS_SUCCESS ||
           rap_fail(error, RAP_SYSTEM, "cuBLASLt failed: %s", cublasLtGetStatusString(status));
}

/* `count` matrices that each have `columns` pixels of `rows` channels. */
static cublasStatus_t describe_matrices(cublasLtMatrixLayout_t *layout, cudaDataType type,
                                        int32_t count, int64_t rows, int64_t columns)
{
    const int64_t stride = rows * columns;
    TRY(cublasLtMatrixLayoutCreate(layout, type, rows, columns, rows));
    if (count == 1)
        return CUBLAS_STATUS_SUCCESS;
    TRY(cublasLtMatrixLayoutSetAttribute(*layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &count,
                                         sizeof count));
    return cublasLtMatrixLayoutSetAttribute(*layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                            &stride, sizeof stride);
}

static cublasStatus_t describe(const rap_conv_shape *s, product *p)
{
    const bool batched = s->kind == RAP_STEP_MATMUL, turned = !batched || s->transposed[1];
    const int32_t count = batched ? s->n * s->out.h : 1,
                  inner = s->transposed[0] ? s->in.w : s->in.c;
    const int64_t lines = batched ? 1 : (int64_t)s->n * s->out.h;
    const bool bias = s->parts & RAP_PART_AFFINE, relu = s->parts & RAP_PART_RELU;
    const int32_t first = turned ? CUBLAS_OP_T : CUBLAS_OP_N,
                  second = s->transposed[0] ? CUBLAS_OP_T : CUBLAS_OP_N;
    const uint32_t epilogue = bias ? (relu ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS)
                                   : (relu ? CUBLASLT_EPILOGUE_RELU : CUBLASLT_EPILOGUE_DEFAULT);
    const cudaDataType type = s->type == RAP_BF16 ? CUDA_R_16BF : CUDA_R_32F,
                       operand = s->coarse ? CUDA_R_8F_E4M3 : type;
    p->shape = *s;
    TRY(cublasLtMatmulDescCreate(&p->operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    TRY(cublasLtMatmulDescSetAttribute(p->operation, CUBLASLT_MATMUL_DESC_TRANSA, &first,
                                       sizeof first));
    TRY(cublasLtMatmulDescSetAttribute(p->operation, CUBLASLT_MATMUL_DESC_TRANSB, &second,
                                       sizeof second));
    TRY(cublasLtMatmulDescSetAttribute(p->operation, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue,
                                       sizeof epilogue));
#if RAP_CUDA_FP8
    const int32_t mode = CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F;
    for (int i = 0; s->coarse && i < 2; i++)
        TRY(cublasLtMatmulDescSetAttribute(
            p->operation, i ? CUBLASLT_MATMUL_DESC_B_SCALE_MODE : CUBLASLT_MATMUL_DESC_A_SCALE_MODE,
            &mode, sizeof mode));
#endif
    TRY(describe_matrices(&p->weights, operand, count, turned ? inner : s->out.c,
                          turned ? s->out.c : inner));
    TRY(describe_matrices(&p->input, operand, count, s->in.c, lines * s->in.w));
    return describe_matrices(&p->output, type, count, s->out.c, lines * s->out.w);
}

static void destroy(product *p)
{
    const cublasLtMatrixLayout_t layouts[] = {p->weights, p->input, p->output};
    for (size_t i = 0; i < RAP_COUNT(layouts); i++)
        if (layouts[i])
            cublasLtMatrixLayoutDestroy(layouts[i]);
    if (p->operation)
        cublasLtMatmulDescDestroy(p->operation);
}

static cublasStatus_t set_pointer(const product *p, cublasLtMatmulDescAttributes_t which,
                                  const void *pointer)
{
    return cublasLtMatmulDescSetAttribute(p->operation, which, (const void *)&pointer,
                                          sizeof pointer);
}

static cublasStatus_t set_vectors(const product *p, const char *weights, const char *input,
                                  const void *bias)
{
    const rap_conv_shape *s = &p->shape;
    if (s->coarse) {
        TRY(set_pointer(p, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER,
                        weights + scales_offset(s->out.c, s->in.c)));
        TRY(set_pointer(p, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER,
                        input + scales_offset(count_pixels(s), s->in.c)));
    }
    return s->parts & RAP_PART_AFFINE ? set_pointer(p, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias)
                                      : CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t ask_heuristic(const rap_cuda *cuda, const product *p,
                                    cublasLtMatmulPreference_t wishes,
                                    cublasLtMatmulHeuristicResult_t *results, int *count)
{
    const uint64_t workspace = workspace_size(&p->shape);
    const char *aligned = cuda->lane->workspace;
    const uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE; /* partial sums stay fp32 */
    TRY(set_vectors(p, aligned, aligned, aligned)); /* the heuristic reads only their alignment */
    TRY(cublasLtMatmulPreferenceSetAttribute(wishes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                             &workspace, sizeof workspace));
    TRY(cublasLtMatmulPreferenceSetAttribute(wishes, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                                             &reductions, sizeof reductions));
    return cublasLtMatmulAlgoGetHeuristic(cuda->lane->cublas, p->operation, p->weights, p->input,
                                          p->output, p->output, wishes, RAP_MOST_OFFERS, results,
                                          count);
}

static size_t offer(rap_cuda *cuda, const rap_conv_shape *shape, rap_pool *pool, rap_offer *offers)
{
    if ((shape->kind != RAP_STEP_MATMUL && !rap_conv_is_product(shape)) ||
        (shape->coarse &&
         rap_rounded_size(count_pixels(shape), shape->in.c) > RAP_CUDA_WORKSPACE / 2))
        return 0;
    rap_error ignored;
    cublasLtMatmulHeuristicResult_t *results =
        rap_pool_alloc(pool, RAP_MOST_OFFERS, sizeof *results, &ignored);
    cublasLtMatmulPreference_t wishes = NULL;
    product p = {0};
    int found = 0;
    if (!results || describe(shape, &p) != CUBLAS_STATUS_SUCCESS ||
        cublasLtMatmulPreferenceCreate(&wishes) != CUBLAS_STATUS_SUCCESS ||
        ask_heuristic(cuda, &p, wishes, results, &found) != CUBLAS_STATUS_SUCCESS)
        found = 0;
    size_t count = 0;
    for (int i = 0; i < found; i++)
        if (results[i].state == CUBLAS_STATUS_SUCCESS)
            offers[count++] = (rap_offer){&results[i].algo, sizeof results[i].algo, false};
    if (wishes)
        cublasLtMatmulPreferenceDestroy(wishes);
    destroy(&p);
    return count;
}

static void unload(void *plan)
{
    destroy(plan);
    free(plan);
}

static void *load(rap_cuda *cuda, const rap_conv_shape *shape, const rap_offer *stored,
                  rap_error *error)
{
    (void)cuda;
    product *p = rap_alloc(1, sizeof *p, error);
    if (!p)
        return NULL;
    memcpy(&p->algorithm, stored->data, rap_min(stored->size, sizeof p->algorithm));
    if (status_ok(describe(shape, p), error))
        return p;
    unload(p);
    return NULL;
}

static bool launch(rap_cuda *cuda, void *plan, void *const operands[RAP_CONV_OPERANDS],
                   rap_error *error)
{
    const product *p = plan;
    const rap_conv_shape *s = &p->shape;
    const bool add = s->parts & RAP_PART_ADD;
    const float alpha = 1.0F, beta = add ? 1.0F : 0.0F;
    char *workspace = cuda->lane->workspace;
    char *input = s->coarse ? workspace + workspace_size(s) : operands[RAP_CONV_X];
    const char *weights = operands[s->coarse ? RAP_CONV_FP8 : RAP_CONV_WEIGHTS];
    return (!s->coarse || rap_cuda_round_rows(cuda, operands[RAP_CONV_X], count_pixels(s), s->in.c,
                                              input, error)) &&
           status_ok(set_vectors(p, weights, input, operands[RAP_CONV_BIAS]), error) &&
           status_ok(cublasLtMatmul(cuda->lane->cublas, p->operation, &alpha, weights, p->weights,
                                    input, p->input, &beta,
                                    operands[add ? RAP_CONV_ADD : RAP_CONV_Y], p->output,
                                    operands[RAP_CONV_Y], p->output, &p->algorithm, workspace,
                                    workspace_size(s), cuda->lane->stream),
                     error);
}

const rap_conv_library rap_cublas_library = {offer, load, launch, unload};
