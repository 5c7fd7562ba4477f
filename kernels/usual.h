/* A kernel's body takes any type, alignment and window, and spends most of its instructions on
 * finding out which. So it is compiled a second time, with its usual arguments as constants. */
#pragma once

#include "kernels/span.h"

/* A letter for each of the inputs and outputs: h, f or b for aligned, whole spans of bf16, fp32 or
 * bytes; H or F for the type alone; a dot for anything. */
typedef struct {
    char in[RAP_INPUTS + 1], out[RAP_OUTPUTS + 1];
    int window; /* the side of a pooling window with a stride of 2, or 0 */
} rap_usual;

/* A kernel, as in RAP_KERNELS, and a rap_usual. A kernel has at most two rows. */
#define RAP_USUALS(X)                                                                              \
    X(POINTWISE, pointwise, "hhhff.", "h.", 0)                                                     \
    X(POINTWISE, pointwise, "fffff.", "f.", 0)                                                     \
    X(MASK, mask, "h.....", "..", 0)                                                               \
    X(UNMASK, unmask, "h.....", "h.", 0)                                                           \
    X(ACTIVATION, activation, "h.....", "hh", 0)                                                   \
    X(PRODUCT, product, "hh....", "h.", 0)                                                         \
    X(SPARSE, sparse, "h.....", "h.", 0)                                                           \
    X(LAYER_NORM, layer_norm, "h..ff.", "h.", 0)                                                   \
    X(LAYER_NORM_BACKWARD, layer_norm_backward, "hh.f..", "h.", 0)                                 \
    X(FP8, fp8, "h.....", "b.", 0)                                                                 \
    X(MAX_POOL, max_pool, "h.....", "hb", 3)                                                       \
    X(MAX_POOL, max_pool, "h.....", "hb", 2)                                                       \
    X(MAX_POOL_BACKWARD, max_pool_backward, "hb....", "h.", 3)                                     \
    X(MAX_POOL_BACKWARD, max_pool_backward, "hb....", "h.", 2)                                     \
    X(MEAN_POOL, mean_pool, "h.....", "f.", 0)                                                     \
    X(PRESENT, present, "......", "h.", 0)                                                         \
    X(PRESENT_BACKWARD, present_backward, "H.....", "F.", 0)                                       \
    X(SUM, sum, "F.....", "..", 0)

RAP_INLINE rap_view rap_usual_view(rap_view view, char letter)
{
    if (letter != '.')
        view.type = letter == 'b' ? RAP_U8 : (letter == 'h' || letter == 'H' ? RAP_BF16 : RAP_F32);
    if (letter >= 'a') {
        view.c &= ~(RAP_SPAN - 1);
        view.pitch &= ~(RAP_SPAN - 1);
#ifdef __CUDA_ARCH__
        view.data = __builtin_assume_aligned(view.data, 16);
#endif
    }
    return view;
}

RAP_INLINE rap_args rap_usual_args(rap_args args, rap_usual usual)
{
    RAP_TIMES (i, RAP_INPUTS)
        args.in[i] = rap_usual_view(args.in[i], usual.in[i]);
    RAP_TIMES (i, RAP_OUTPUTS)
        args.out[i] = rap_usual_view(args.out[i], usual.out[i]);
    if (usual.window) {
        args.params.window.height = args.params.window.width = usual.window;
        args.params.window.stride = 2;
    }
    return args;
}

static inline bool rap_view_is_usual(const rap_view *view, char letter)
{
    const rap_view usual = rap_usual_view(*view, letter);
    return !view->data ||
           (view->type == usual.type && view->c == usual.c && view->pitch == usual.pitch &&
            (letter < 'a' || (uintptr_t)view->data % 16 == 0));
}

static inline bool rap_args_are_usual(const rap_args *args, rap_usual usual)
{
    const rap_window *w = &args->params.window;
    bool same =
        !usual.window || (w->height == usual.window && w->width == usual.window && w->stride == 2);
    for (int i = 0; i < RAP_INPUTS; i++)
        same = same && rap_view_is_usual(&args->in[i], usual.in[i]);
    for (int i = 0; i < RAP_OUTPUTS; i++)
        same = same && rap_view_is_usual(&args->out[i], usual.out[i]);
    return same;
}
