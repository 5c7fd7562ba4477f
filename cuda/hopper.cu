#define RAP_GPU

#include "cuda/hopper.h"

#include "kernels/hopper/chain.h"
#include "kernels/hopper/dense.h"
#include "kernels/hopper/stem.h"

template <class F>
static __global__ void __launch_bounds__(RAP_RING_THREADS, 1)
    tile_kernel(const __grid_constant__ rap_tile_args args)
{
    rap_tiled_conv<F>(args);
}

template <class Linked, class Args>
static __global__ void __launch_bounds__(RAP_RING_THREADS, 1)
    linked_kernel(const __grid_constant__ Args args)
{
    Linked::run(args);
}

template <class Stem>
static __global__ void __launch_bounds__(RAP_GROUP_THREADS, Stem::BLOCKS)
    stem_kernel(const __grid_constant__ rap_stem_args args)
{
    const int band = (int)blockIdx.x % args.bands, rows = Stem::rows(args);
    Stem::run(args, (int)blockIdx.x / args.bands, rows * band / args.bands,
              rows * (band + 1) / args.bands);
}

/* A round holds all or none of a place's phases. */
template <class F> static int count_blocks(const rap_tiling &tiling, int multiprocessors)
{
    const int phases = tiling.phase_count;
    return rap_lesser(rap_count_tiles<F>(tiling),
                      rap_greater(multiprocessors / phases, 1) * phases);
}

template <class F>
static cudaError_t start_tiles(const rap_tile_args *args, int multiprocessors, cudaStream_t stream)
{
    return rap_start(tile_kernel<F>, count_blocks<F>(args->tiling, multiprocessors),
                     RAP_RING_THREADS, F::BYTES, *args, stream);
}

cudaError_t rap_launch_tiles(int form, const rap_tile_args *args, int multiprocessors,
                             cudaStream_t stream)
{
#define STARTER(rows, columns, shared) start_tiles<rap_form<rows, columns, shared>>,
    using starter = cudaError_t (*)(const rap_tile_args *, int, cudaStream_t);
    static constexpr starter starters[] = {RAP_TILE_FORMS(STARTER)};
    return starters[form](args, multiprocessors, stream);
}

template <class Linked, class Args>
static cudaError_t start_linked(const Args &args, const rap_tiling &tiling, int multiprocessors,
                                cudaStream_t stream)
{
    using form = typename Linked::form;
    static_assert(form::ROWS == RAP_LINKED_ROWS);
    return rap_start(linked_kernel<Linked, Args>, count_blocks<form>(tiling, multiprocessors),
                     RAP_RING_THREADS, form::BYTES, args, stream);
}

cudaError_t rap_launch_dense(const rap_dense_args *args, int multiprocessors, cudaStream_t stream)
{
    return start_linked<rap_dense_layer>(*args, args->conv.tiling, multiprocessors, stream);
}

cudaError_t rap_launch_chain(const rap_chain_args *args, int multiprocessors, cudaStream_t stream)
{
#define START_IF(FIRST, LAST)                                                                      \
    if (args->first.ending.c == (FIRST) && args->last.c == (LAST))                                 \
        return start_linked<rap_chain<FIRST, LAST>>(*args, args->first.tiling, multiprocessors,    \
                                                    stream);
    RAP_CHAINS(START_IF)
    return cudaErrorInvalidValue;
}

/* As many bands as fill the GPU once. */
template <class Stem>
static cudaError_t start_stem(rap_stem_args args, int multiprocessors, cudaStream_t stream)
{
    const int strips = rap_ceil_div(args.pooled.n * rap_stem_width(args), RAP_STRIP_PACE);
    args.bands =
        rap_lesser(rap_greater(Stem::BLOCKS * multiprocessors / strips, 1), Stem::rows(args));
    return rap_start(stem_kernel<Stem>, strips * args.bands, RAP_GROUP_THREADS, Stem::BYTES, args,
                     stream);
}

cudaError_t rap_launch_stem(const rap_stem_args *args, int multiprocessors, cudaStream_t stream)
{
    return args->bias ? start_stem<rap_stem_forward>(*args, multiprocessors, stream)
                      : start_stem<rap_stem_backward>(*args, multiprocessors, stream);
}
