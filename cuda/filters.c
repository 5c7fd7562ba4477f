#include "cuda/filters.h"

#include "cuda/tiling.h"
#include "host/base/hash.h"

struct rap_cuda_filter {
    uint64_t key;
    void *operands[RAP_CONV_OPERANDS];
    struct rap_cuda_filter *next;
};

typedef struct {
    rap_pool pool;
    void *host[RAP_CONV_OPERANDS];
    size_t sizes[RAP_CONV_OPERANDS];
    rap_error *error;
} staging;

static void *stage(staging *s, int operand, size_t count, size_t size)
{
    s->sizes[operand] = count * size;
    return s->host[operand] = rap_pool_alloc(&s->pool, count, size, s->error);
}

static bool stage_weights(staging *s, int operand, const rap_filter *filter, rap_type type)
{
    if (filter->weights && stage(s, operand, rap_filter_count(filter), rap_type_size(type)))
        rap_filter_pack(filter, type, s->host[operand]);
    return !filter->weights || s->host[operand];
}

static bool stage_bias(staging *s, int operand, const rap_filter *filter, rap_type type)
{
    if (filter->bias && stage(s, operand, filter->outputs, rap_type_size(type)))
        for (int c = 0; c < filter->outputs; c++)
            rap_put(s->host[operand], type, c, filter->bias[c]);
    return !filter->bias || s->host[operand];
}

static bool upload(rap_backend *backend, const rap_step *step, const rap_conv_shape *shape,
                   const rap_tiling *tiling, void **operands, rap_error *error)
{
    staging s = {.error = error};
    bool ok = stage_weights(&s, RAP_CONV_WEIGHTS, &step->filter, shape->type) &&
              stage_weights(&s, RAP_CONV_PROJECTION, &step->projection, shape->type) &&
              stage_bias(&s, RAP_CONV_BIAS, &step->filter, shape->type) &&
              stage_bias(&s, RAP_CONV_EXACT_BIAS, &step->filter, RAP_F32) &&
              (!tiling || stage(&s, RAP_CONV_TILED, rap_tiling_bytes(tiling), 1));
    if (ok && tiling)
        rap_tiling_pack(shape, tiling, s.host[RAP_CONV_WEIGHTS], s.host[RAP_CONV_PROJECTION],
                        step->filter.bias, s.host[RAP_CONV_TILED]);
    for (int i = 0; ok && i < RAP_CONV_OPERANDS; i++)
        ok =
            !s.host[i] || ((operands[i] = backend->ops->alloc(backend, s.sizes[i], error)) &&
                           backend->ops->write(backend, operands[i], s.host[i], s.sizes[i], error));
    rap_pool_free(&s.pool);
    return ok;
}

bool rap_cuda_bind_filters(rap_cuda *cuda, const rap_step *step, rap_cuda_conv *conv,
                           rap_error *error)
{
    const rap_conv_shape *shape = &conv->shape;
    rap_tiling tiling;
    const bool tiled = cuda->base.tiles && rap_tiling_of(shape, &tiling);
    const uint64_t recipe[] = {rap_filter_key(&step->filter), rap_filter_key(&step->projection),
                               shape->type};
    uint64_t key = rap_hash(RAP_HASH_START, recipe, sizeof recipe);
    if (tiled) /* its weights depend on how it walks, but not on how far */
        key = rap_hash(key, &tiling.columns, sizeof tiling - offsetof(rap_tiling, columns));

    struct rap_cuda_filter *filter = cuda->filters;
    while (filter && filter->key != key)
        filter = filter->next;
    if (!filter) {
        filter = rap_pool_alloc(&cuda->pool, 1, sizeof *filter, error);
        if (!filter ||
            !upload(&cuda->base, step, shape, tiled ? &tiling : NULL, filter->operands, error))
            return false;
        filter->key = key;
        filter->next = cuda->filters;
        cuda->filters = filter;
    }
    void **rounded = &filter->operands[RAP_CONV_FP8];
    if (shape->coarse && !*rounded &&
        !((*rounded = cuda->base.ops->alloc(&cuda->base,
                                            rap_rounded_size(shape->out.c, shape->in.c), error)) &&
          rap_cuda_round_rows(cuda, filter->operands[RAP_CONV_WEIGHTS], shape->out.c, shape->in.c,
                              *rounded, error)))
        return false;
    for (int i = 0; i < RAP_CONV_OPERANDS; i++)
        if (filter->operands[i])
            conv->operands[i] = filter->operands[i];
    return true;
}
