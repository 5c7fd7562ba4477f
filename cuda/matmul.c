/* A 1x1 convolution as one cuBLASLt call: Y = relu(W'X + ADD + bias). Read as column-major
 * matrices, channels-last tensors have a row for each channel and a column for each pixel, which
 * is the direction that cuBLASLt's bias runs in. A matrix product is read transposed likewise,
 * so its operands change places. */
#include <stdlib.h>

#include "cuda/library.h"

typedef struct {
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t weights, input, output;
    cublasLtMatmulAlgo_t algorithm;
    unsigned parts;
} product;

#define TRY(call)                                                                                  \
    do {                                                                                           \
        const cublasStatus_t status = (call);                                                      \
        if (status != CUBLAS_STATUS_SUCCESS)                                                       \
            return status;                                                                         \
    } while (0)

static bool status_ok(cublasStatus_t status, rap_error *error)
{
    return status == CUBLAS_STATUS_SUCCESS ||
           rap_fail(error, RAP_SYSTEM, "cuBLASLt failed: %s", cublasLtGetStatusString(status));
}

/* `count` matrices that each have `columns` pixels of `rows` channels. */
static cublasStatus_t describe_matrices(cublasLtMatrixLayout_t *layout, rap_type type,
                                        int32_t count, int64_t rows, int64_t columns)
{
    const int64_t stride = rows * columns;
    TRY(cublasLtMatrixLayoutCreate(layout, type == RAP_BF16 ? CUDA_R_16BF : CUDA_R_32F, rows,
                                   columns, rows));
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
    p->parts = s->parts;
    TRY(cublasLtMatmulDescCreate(&p->operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    TRY(cublasLtMatmulDescSetAttribute(p->operation, CUBLASLT_MATMUL_DESC_TRANSA, &first,
                                       sizeof first));
    TRY(cublasLtMatmulDescSetAttribute(p->operation, CUBLASLT_MATMUL_DESC_TRANSB, &second,
                                       sizeof second));
    TRY(cublasLtMatmulDescSetAttribute(p->operation, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue,
                                       sizeof epilogue));
    TRY(describe_matrices(&p->weights, s->type, count, turned ? inner : s->out.c,
                          turned ? s->out.c : inner));
    TRY(describe_matrices(&p->input, s->type, count, s->in.c, lines * s->in.w));
    return describe_matrices(&p->output, s->type, count, s->out.c, lines * s->out.w);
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

static cublasStatus_t set_bias(const product *p, const void *bias)
{
    if (!(p->parts & RAP_PART_AFFINE))
        return CUBLAS_STATUS_SUCCESS;
    return cublasLtMatmulDescSetAttribute(p->operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER,
                                          (const void *)&bias, sizeof bias);
}

static cublasStatus_t ask_heuristic(const rap_cuda *cuda, const product *p,
                                    cublasLtMatmulPreference_t wishes,
                                    cublasLtMatmulHeuristicResult_t *results, int *count)
{
    const uint64_t workspace = RAP_CUDA_WORKSPACE;
    const uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE; /* partial sums stay fp32 */
    TRY(set_bias(p, cuda->lane->workspace)); /* the heuristic reads only the pointer's alignment */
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
    const rap_window single = {.height = 1, .width = 1, .stride = 1};
    if (shape->kind != RAP_STEP_MATMUL && (shape->kind != RAP_STEP_CONV || shape->groups != 1 ||
                                           memcmp(&shape->window, &single, sizeof single) != 0))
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
    const bool add = p->parts & RAP_PART_ADD;
    const float alpha = 1.0F, beta = add ? 1.0F : 0.0F;
    return status_ok(set_bias(p, operands[RAP_CONV_BIAS]), error) &&
           status_ok(cublasLtMatmul(cuda->lane->cublas, p->operation, &alpha,
                                    operands[RAP_CONV_WEIGHTS], p->weights, operands[RAP_CONV_X],
                                    p->input, &beta, operands[add ? RAP_CONV_ADD : RAP_CONV_Y],
                                    p->output, operands[RAP_CONV_Y], p->output, &p->algorithm,
                                    cuda->lane->workspace, RAP_CUDA_WORKSPACE, cuda->lane->stream),
                     error);
}

const rap_conv_library rap_cublas_library = {offer, load, launch, unload};
