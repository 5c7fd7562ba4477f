/* kernels/hopper/conv.h as a library. A stored plan is the number of a form. */
#include "cuda/tiled.h"

#include <cudaTypedefs.h>
#include <stdlib.h>

#include "cuda/hopper.h"
#include "kernels/mask.h"

#define FORM(rows, columns, shared) {(shared) ? 2 * (rows) : (rows), columns},
static const struct {
    int rows, columns;
} forms[] = {RAP_TILE_FORMS(FORM)};

typedef struct {
    uint8_t form;
    rap_conv_shape shape;
    rap_tiling tiling;
} tiled_plan;

static size_t offer(rap_cuda *cuda, const rap_conv_shape *shape, rap_pool *pool, rap_offer *offers)
{
    _Static_assert(RAP_COUNT(forms) <= RAP_MOST_OFFERS, "every form may be offered");
    rap_tiling tiling;
    rap_error ignored;
    uint8_t *numbers = cuda->base.tiles && rap_tiling_of(shape, &tiling)
                           ? rap_pool_alloc(pool, RAP_COUNT(forms), 1, &ignored)
                           : NULL;
    size_t count = 0;
    for (size_t i = 0; numbers && i < RAP_COUNT(forms); i++) {
        numbers[i] = (uint8_t)i;
        if (forms[i].columns <= tiling.padded_columns)
            offers[count++] = (rap_offer){&numbers[i], 1, false};
    }
    return count;
}

static void *load(rap_cuda *cuda, const rap_conv_shape *shape, const rap_offer *stored,
                  rap_error *error)
{
    (void)cuda;
    tiled_plan plan = {.form = *(const uint8_t *)stored->data, .shape = *shape};
    if (plan.form >= RAP_COUNT(forms) || !rap_tiling_of(shape, &plan.tiling)) {
        rap_error_set(error, RAP_SYSTEM, "the plan is not for this layer");
        return NULL;
    }
    tiled_plan *copy = rap_alloc(1, sizeof plan, error);
    return copy ? memcpy(copy, &plan, sizeof plan) : NULL;
}

/* `depth` channels from each pixel may run on into its neighbours. The box is the walk's. */
static bool map_walk(const rap_view *v, int depth, int rows, rap_offset first, rap_offset pace,
                     rap_offset stops, CUtensorMap *map, rap_error *error)
{
    PFN_cuTensorMapEncodeIm2col_v12000 encode = NULL;
    if (!rap_cuda_ok(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeIm2col", (void **)&encode,
                                                      12000, cudaEnableDefault, NULL),
                     "find the driver's tensor maps", error))
        return false;
    const int width = v->w - (depth / v->c - 1);
    const cuuint64_t pixel = v->pitch * sizeof(uint16_t);
    const CUresult status =
        encode(map, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 4, v->data,
               (const cuuint64_t[]){depth, width, v->h, v->n},
               (const cuuint64_t[]){pixel, pixel * v->w, pixel * v->w * v->h},
               (const int[]){first.x, first.y},
               (const int[]){first.x + (stops.x - 1) * pace.x - (width - 1),
                             first.y + (stops.y - 1) * pace.y - (v->h - 1)},
               RAP_TILE_DEPTH, rows, (const cuuint32_t[]){1, pace.x, pace.y, 1},
               CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
               CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    return status == CUDA_SUCCESS ||
           rap_fail(error, RAP_SYSTEM, "CUDA cannot map a tensor (error %d)", (int)status);
}

uint8_t *rap_tiled_mask(const rap_cuda *cuda, const rap_conv_shape *s, void *mask)
{
    const size_t pixel = (size_t)cuda->lane->first * s->out.h * s->out.w;
    return mask ? (uint8_t *)mask + pixel * (RAP_MASK_PLANE / 8) : NULL;
}

rap_tile_ending rap_tiled_ending(const rap_cuda *cuda, const rap_conv_shape *s, const rap_tiling *t,
                                 void *const operands[RAP_CONV_OPERANDS])
{
    const float *bias = operands[RAP_CONV_TILED];
    void *gate = s->parts & RAP_PART_UNMASK ? operands[RAP_CONV_GATE] : NULL;
    void *mask = s->parts & RAP_PART_MASK ? operands[RAP_CONV_MASK] : NULL;
    const rap_view output = rap_cuda_slice(cuda, rap_conv_output_view(s, operands[RAP_CONV_Y]));
    return (rap_tile_ending){.bias = bias,
                             .weights = (const uint16_t *)(bias + t->padded_columns),
                             .gate = rap_tiled_mask(cuda, s, gate),
                             .mask = rap_tiled_mask(cuda, s, mask),
                             .output = output.data,
                             .c = s->out.c,
                             .relu = s->parts & RAP_PART_RELU};
}

bool rap_tiled_addend(const rap_cuda *cuda, const rap_conv_shape *s, void *addend, int rows,
                      rap_tile_args *args, rap_error *error)
{
    const rap_view view = rap_cuda_slice(cuda, rap_conv_addend_view(s, addend));
    return map_walk(&view, view.c, rows, (rap_offset){0}, args->tiling.output_pace,
                    args->tiling.stops, &args->addend, error);
}

bool rap_tiled_args(rap_cuda *cuda, const rap_conv_shape *s, const rap_tiling *t, int rows,
                    void *const operands[RAP_CONV_OPERANDS], rap_tile_args *args, rap_error *error)
{
    /* Each layer starts where the one before ended, since that part is still in the cache. */
    cuda->lane->ended_low = !cuda->lane->ended_low;
    *args = (rap_tile_args){.backwards = cuda->lane->ended_low,
                            .tiling = *t,
                            .ending = rap_tiled_ending(cuda, s, t, operands),
                            .add = s->parts & RAP_PART_ADD,
                            .join = s->parts & RAP_PART_JOIN};
    const int pitch = s->input_pitch ? s->input_pitch : s->in.c;
    const rap_view input = rap_cuda_slice(
        cuda, (rap_view){operands[RAP_CONV_X], s->n, s->in.h, s->in.w, s->in.c, pitch, s->type, 0});
    args->tiling.n = input.n;
    args->tiling.mask_pixels = rap_cuda_images(cuda, s->n) * s->out.h * s->out.w;
    return map_walk(&input, rap_tiling_depth(s), rows, t->first, t->pace, t->stops, &args->input,
                    error) &&
           (!(s->parts & RAP_PARTS_WITH_ADDEND) ||
            rap_tiled_addend(cuda, s, operands[RAP_CONV_ADD], rows, args, error));
}

static bool launch(rap_cuda *cuda, void *plan, void *const operands[RAP_CONV_OPERANDS],
                   rap_error *error)
{
    const tiled_plan *p = plan;
    rap_tile_args args;
    return rap_tiled_args(cuda, &p->shape, &p->tiling, forms[p->form].rows, operands, &args,
                          error) &&
           rap_cuda_ok(rap_launch_tiles(p->form, &args, cuda->multiprocessors, cuda->lane->stream),
                       "launch a kernel", error);
}

const rap_conv_library rap_tiled_library = {offer, load, launch, free};
