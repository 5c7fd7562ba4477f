/* A kernel's body takes any type, alignment and window, and spends most of its instructions on
 * finding out which. So it is compiled a second time, with its usual arguments as constants. */
#pragma once

#include "kernels/kernel.h"

/* A letter for each of the inputs and outputs: h, f or b for aligned, whole spans of bf16, fp32 or
 * bytes; H or F for the type alone; a dot for anything. */
struct rap_usual {
    rap_step_kind kind;
    char in[RAP_INPUTS + 1], out[RAP_OUTPUTS + 1];
    int window; /* the side of a pooling window with a stride of 2, or 0 */
};

/* A kernel has at most two rows. */
static constexpr rap_usual rap_usuals[] = {
    {RAP_STEP_VIEW, "......", "..", 0},
    {RAP_STEP_POINTWISE, "hhhff.", "h.", 0},
    {RAP_STEP_POINTWISE, "fffff.", "f.", 0},
    {RAP_STEP_MASK, "h.....", "..", 0},
    {RAP_STEP_UNMASK, "h.....", "h.", 0},
    {RAP_STEP_ACTIVATION, "h.....", "hh", 0},
    {RAP_STEP_PRODUCT, "hh....", "h.", 0},
    {RAP_STEP_SPARSE, "h.....", "h.", 0},
    {RAP_STEP_LAYER_NORM, "h..ff.", "h.", 0},
    {RAP_STEP_LAYER_NORM_BACKWARD, "hh.f..", "h.", 0},
    {RAP_STEP_FP8, "h.....", "b.", 0},
    {RAP_STEP_MAX_POOL, "h.....", "hb", 3},
    {RAP_STEP_MAX_POOL, "h.....", "hb", 2},
    {RAP_STEP_MAX_POOL_BACKWARD, "hb....", "h.", 3},
    {RAP_STEP_MAX_POOL_BACKWARD, "hb....", "h.", 2},
    {RAP_STEP_MEAN_POOL, "h.....", "f.", 0},
    {RAP_STEP_PRESENT, "......", "h.", 0},
    {RAP_STEP_PRESENT_BACKWARD, "H.....", "F.", 0},
    {RAP_STEP_SUM, "F.....", "..", 0},
};
enum { RAP_UNUSUAL };

/* The index of the kernel's first (0) or second (1) row, or RAP_UNUSUAL. */
static constexpr int rap_variant(rap_step_kind kind, int which)
{
    for (size_t i = 0; i < sizeof rap_usuals / sizeof *rap_usuals; i++)
        if (rap_usuals[i].kind == kind && which-- == 0)
            return (int)i;
    return RAP_UNUSUAL;
}

RAP_INLINE rap_view rap_usual_view(rap_view view, char letter)
{
    if (letter != '.')
        view.type = letter == 'b' ? RAP_U8 : (letter == 'h' || letter == 'H' ? RAP_BF16 : RAP_F32);
    if (letter >= 'a') {
        view.c &= ~7;
        view.pitch &= ~7;
#ifdef __CUDA_ARCH__
        view.data = __builtin_assume_aligned(view.data, 16);
#endif
    }
    return view;
}

template <int VARIANT> RAP_INLINE rap_args rap_usual_args(rap_args args)
{
    constexpr rap_usual usual = rap_usuals[VARIANT];
    RAP_UNROLL
    for (int i = 0; i < RAP_INPUTS; i++)
        args.in[i] = rap_usual_view(args.in[i], usual.in[i]);
    RAP_UNROLL
    for (int i = 0; i < RAP_OUTPUTS; i++)
        args.out[i] = rap_usual_view(args.out[i], usual.out[i]);
    if (usual.window) {
        args.params.window.height = args.params.window.width = usual.window;
        args.params.window.stride = 2;
    }
    return args;
}

static inline bool rap_view_is_usual(const rap_view &view, char letter)
{
    const rap_view usual = rap_usual_view(view, letter);
    return !view.data ||
           (view.type == usual.type && view.c == usual.c && view.pitch == usual.pitch &&
            (letter < 'a' || (uintptr_t)view.data % 16 == 0));
}

template <int VARIANT> static bool rap_args_are_usual(const rap_args &args)
{
    constexpr rap_usual usual = rap_usuals[VARIANT];
    const rap_window window = rap_usual_args<VARIANT>(args).params.window;
    bool same = memcmp(&window, &args.params.window, sizeof window) == 0;
    for (int i = 0; i < RAP_INPUTS; i++)
        same = same && rap_view_is_usual(args.in[i], usual.in[i]);
    for (int i = 0; i < RAP_OUTPUTS; i++)
        same = same && rap_view_is_usual(args.out[i], usual.out[i]);
    return same;
}
