/* cuBLASLt's matrix product, as cublasLt.h documents it: D = epilogue(alpha op(A) op(B) + beta C),
 * with column-major matrices and a bias of D's type along D's rows. In fp8, the product's rows and
 * columns each have a scale. */
#include <cublasLt.h>
#include <math.h>

#include "tests/cuda/standin/standin.h"

#define ALGORITHM UINT64_C(0xa160)

typedef struct {
    int32_t transposed[2];
    uint32_t epilogue;
    const void *bias;
    int32_t scale_modes[2];
    const float *scales[2];
} operation;

typedef struct {
    rap_type type;
    size_t rows, columns, leading;
    const void *data;
    int32_t count;
    int64_t stride;
} matrix;

typedef struct {
    operation op;
    matrix a, b, c, d;
    float alpha, beta;
} call;

size_t cublasLtGetVersion(void)
{
    return 1;
}

const char *cublasLtGetStatusString(cublasStatus_t status)
{
    (void)status;
    return "stand-in error";
}

#define DESTRUCTOR(name, type)                                                                     \
    cublasStatus_t name(type object)                                                               \
    {                                                                                              \
        REQUIRE(object);                                                                           \
        free(object);                                                                              \
        return CUBLAS_STATUS_SUCCESS;                                                              \
    }
DESTRUCTOR(cublasLtDestroy, cublasLtHandle_t)
DESTRUCTOR(cublasLtMatmulDescDestroy, cublasLtMatmulDesc_t)
DESTRUCTOR(cublasLtMatrixLayoutDestroy, cublasLtMatrixLayout_t)
DESTRUCTOR(cublasLtMatmulPreferenceDestroy, cublasLtMatmulPreference_t)

cublasStatus_t cublasLtCreate(cublasLtHandle_t *lightHandle)
{
    *lightHandle = malloc(1);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *pref)
{
    *pref = malloc(sizeof **pref);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t pref,
                                                    cublasLtMatmulPreferenceAttributes_t attr,
                                                    const void *buf, size_t sizeInBytes)
{
    REQUIRE(pref && buf &&
            sizeInBytes == (attr == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES ? 8 : 4));
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *matmulDesc,
                                        cublasComputeType_t computeType, cudaDataType_t scaleType)
{
    REQUIRE(computeType == CUBLAS_COMPUTE_32F && scaleType == CUDA_R_32F);
    *matmulDesc = malloc(sizeof **matmulDesc);
    memcpy(*matmulDesc,
           &(operation){{CUBLAS_OP_N, CUBLAS_OP_N}, .epilogue = CUBLASLT_EPILOGUE_DEFAULT},
           sizeof(operation));
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t matmulDesc,
                                              cublasLtMatmulDescAttributes_t attr, const void *buf,
                                              size_t sizeInBytes)
{
    const struct {
        cublasLtMatmulDescAttributes_t attribute;
        size_t offset, size;
    } fields[] = {{CUBLASLT_MATMUL_DESC_TRANSA, offsetof(operation, transposed[0]), 4},
                  {CUBLASLT_MATMUL_DESC_TRANSB, offsetof(operation, transposed[1]), 4},
                  {CUBLASLT_MATMUL_DESC_EPILOGUE, offsetof(operation, epilogue), 4},
                  {CUBLASLT_MATMUL_DESC_BIAS_POINTER, offsetof(operation, bias), 8},
#if CUBLAS_VERSION >= 120900
                  {CUBLASLT_MATMUL_DESC_A_SCALE_MODE, offsetof(operation, scale_modes[0]), 4},
                  {CUBLASLT_MATMUL_DESC_B_SCALE_MODE, offsetof(operation, scale_modes[1]), 4},
#endif
                  {CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, offsetof(operation, scales[0]), 8},
                  {CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, offsetof(operation, scales[1]), 8}};
    size_t i = 0;
    while (i + 1 < sizeof fields / sizeof *fields && fields[i].attribute != attr)
        i++;
    REQUIRE(fields[i].attribute == attr && fields[i].size == sizeInBytes);
    memcpy((char *)matmulDesc + fields[i].offset, buf, sizeInBytes);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *matLayout, cudaDataType type,
                                          uint64_t rows, uint64_t cols, int64_t ld)
{
    REQUIRE((type == CUDA_R_32F || type == CUDA_R_16BF || type == CUDA_R_8F_E4M3) &&
            (uint64_t)ld >= rows);
    *matLayout = malloc(sizeof **matLayout);
    memcpy(*matLayout,
           &(matrix){type == CUDA_R_32F ? RAP_F32 : (type == CUDA_R_16BF ? RAP_BF16 : RAP_U8), rows,
                     cols, ld, NULL, 1, 0},
           sizeof(matrix));
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t matLayout,
                                                cublasLtMatrixLayoutAttribute_t attr,
                                                const void *buf, size_t sizeInBytes)
{
    const bool count = attr == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT;
    REQUIRE((count || attr == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET) &&
            sizeInBytes == (count ? 4 : 8));
    memcpy((char *)matLayout + (count ? offsetof(matrix, count) : offsetof(matrix, stride)), buf,
           sizeInBytes);
    return CUBLAS_STATUS_SUCCESS;
}

/* fp8 takes only op(A) = A' and op(B) = B, in multiples of 16 bytes. Other types take no scales. */
static void check_scales(const operation *op, const matrix *a, const matrix *b, const matrix *d)
{
    enum { OUTER_VECTOR = 3 };
    REQUIRE(a->type == b->type && d->type != RAP_U8);
    for (int i = 0; i < 2; i++)
        REQUIRE(
            a->type == RAP_U8
                ? op->scale_modes[i] == OUTER_VECTOR && (uintptr_t)op->scales[i] % 16 == 0 &&
                      standin_on_device(op->scales[i], (i ? d->columns : d->rows) * sizeof(float))
                : !op->scale_modes[i] && !op->scales[i]);
    REQUIRE(a->type != RAP_U8 ||
            (op->transposed[0] == CUBLAS_OP_T && op->transposed[1] == CUBLAS_OP_N &&
             a->leading % 16 == 0 && b->leading % 16 == 0 && d->leading % 8 == 0));
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t operationDesc, cublasLtMatrixLayout_t Adesc,
    cublasLtMatrixLayout_t Bdesc, cublasLtMatrixLayout_t Cdesc, cublasLtMatrixLayout_t Ddesc,
    cublasLtMatmulPreference_t preference, int requestedAlgoCount,
    cublasLtMatmulHeuristicResult_t heuristicResultsArray[], int *returnAlgoCount)
{
    check_scales((const operation *)operationDesc, (const matrix *)Adesc, (const matrix *)Bdesc,
                 (const matrix *)Ddesc);
    REQUIRE(lightHandle && operationDesc && Adesc && Bdesc && Cdesc && Ddesc && preference &&
            requestedAlgoCount > 0);
    heuristicResultsArray[0] = (cublasLtMatmulHeuristicResult_t){.algo.data[7] = ALGORITHM};
    *returnAlgoCount = 1;
    return CUBLAS_STATUS_SUCCESS;
}

static float from_e4m3(int code)
{
    const int exponent = code >> 3 & 15, fraction = code & 7;
    const float size =
        exponent ? ldexpf((float)(8 + fraction), exponent - 10) : ldexpf((float)fraction, -9);
    return (code & 127) == 127 ? NAN : (code & 128 ? -size : size);
}

static float at(const matrix *m, int32_t turn, size_t which, size_t row, size_t column)
{
    const float value =
        rap_get(m->data, m->type,
                which * m->stride +
                    (turn == CUBLAS_OP_T ? row * m->leading + column : column * m->leading + row));
    return m->type == RAP_U8 ? from_e4m3((int)value) : value;
}

static float element(const call *p, size_t which, size_t row, size_t column)
{
    double sum = 0.0;
    for (size_t k = 0; k < (p->op.transposed[0] == CUBLAS_OP_T ? p->a.rows : p->a.columns); k++)
        sum += (double)at(&p->a, p->op.transposed[0], which, row, k) *
               at(&p->b, p->op.transposed[1], which, k, column);
    if (p->a.type == RAP_U8)
        sum *= (double)p->op.scales[0][row] * p->op.scales[1][column];
    float value = p->alpha * (float)sum +
                  (p->beta != 0.0F ? p->beta * at(&p->c, CUBLAS_OP_N, which, row, column) : 0.0F);
    if (p->op.epilogue & CUBLASLT_EPILOGUE_BIAS)
        value += rap_get(p->op.bias, p->d.type, row);
    return p->op.epilogue & CUBLASLT_EPILOGUE_RELU && value < 0.0F ? 0.0F : value;
}

static void run_product(const void *data)
{
    const call *p = data;
    for (size_t which = 0; which < (size_t)p->d.count; which++)
        for (size_t column = 0; column < p->d.columns; column++)
            for (size_t row = 0; row < p->d.rows; row++)
                rap_put((void *)p->d.data, p->d.type,
                        which * p->d.stride + column * p->d.leading + row,
                        element(p, which, row, column));
}

/* The heuristic's default is to assume 256-byte alignment. */
static matrix bind(cublasLtMatrixLayout_t layout, const void *data)
{
    matrix m;
    memcpy(&m, layout, sizeof m);
    m.data = data;
    REQUIRE(
        (uintptr_t)data % 256 == 0 &&
        standin_on_device(data, ((m.count - 1) * m.stride + (m.columns - 1) * m.leading + m.rows) *
                                    rap_type_size(m.type)));
    return m;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t computeDesc,
                              const void *alpha, const void *A, cublasLtMatrixLayout_t Adesc,
                              const void *B, cublasLtMatrixLayout_t Bdesc, const void *beta,
                              const void *C, cublasLtMatrixLayout_t Cdesc, void *D,
                              cublasLtMatrixLayout_t Ddesc, const cublasLtMatmulAlgo_t *algo,
                              void *workspace, size_t workspaceSizeInBytes, cudaStream_t stream)
{
    call p = {.a = bind(Adesc, A),
              .b = bind(Bdesc, B),
              .c = bind(Cdesc, C),
              .d = bind(Ddesc, D),
              .alpha = *(const float *)alpha,
              .beta = *(const float *)beta};
    memcpy(&p.op, computeDesc, sizeof p.op);
    const bool transposed = p.op.transposed[0] == CUBLAS_OP_T,
               second = p.op.transposed[1] == CUBLAS_OP_T;
    REQUIRE(p.a.count == p.d.count && p.b.count == p.d.count && p.c.count == p.d.count);
    REQUIRE(lightHandle && algo->data[7] == ALGORITHM &&
            standin_on_device(workspace, workspaceSizeInBytes));
    REQUIRE((transposed ? p.a.rows : p.a.columns) == (second ? p.b.columns : p.b.rows) &&
            (transposed ? p.a.columns : p.a.rows) == p.d.rows);
    REQUIRE((second ? p.b.rows : p.b.columns) == p.d.columns && p.c.rows == p.d.rows &&
            p.c.columns == p.d.columns);
    REQUIRE(!(p.op.epilogue & CUBLASLT_EPILOGUE_BIAS) ||
            standin_on_device(p.op.bias, p.d.rows * rap_type_size(p.d.type)));
    check_scales(&p.op, &p.a, &p.b, &p.d);
    standin_enqueue(stream, run_product, &p, sizeof p,
                    standin_cost(p.a.type == RAP_U8 ? "fp8" : "matmul"));
    return CUBLAS_STATUS_SUCCESS;
}
