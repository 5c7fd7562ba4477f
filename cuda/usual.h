/* A kernel's body takes any type, alignment and window, and spends most of its instructions on
 * finding out which. So it is compiled a second time, with its usual arguments as constants. */
#pragma once

#include "kernels/kernel.h"

/* A letter for each of the inputs and outputs: h, f or b for aligned, whole spans of bf16, fp32 or
 * bytes; H or F for the type alone; a dot for anything. */
struct rap_usual {
    bool known;
    char in[RAP_INPUTS + 1], out[RAP_OUTPUTS + 1];
    bool pools; /* 3 x 3 windows with a stride of 2 */
};

static __host__ __device__ constexpr rap_usual rap_usual_of(rap_step_kind kind)
{
    switch (kind) {
    case RAP_STEP_POINTWISE:
        return {true, "hhhff", "h.", false};
    case RAP_STEP_MASK:
        return {true, "h....", "..", false};
    case RAP_STEP_MEAN_POOL:
        return {true, "h....", "f.", false};
    case RAP_STEP_UNMASK:
    case RAP_STEP_SPARSE:
    case RAP_STEP_ACTIVATION:
        return {true, "h....", "hh", false};
    case RAP_STEP_PRODUCT:
        return {true, "hh...", "h.", false};
    case RAP_STEP_LAYER_NORM:
    case RAP_STEP_LAYER_NORM_BACKWARD:
        return {true, "hh.ff", "h.", false};
    case RAP_STEP_MAX_POOL:
    case RAP_STEP_MAX_POOL_BACKWARD:
        return {true, "hb...", "hb", true};
    case RAP_STEP_PRESENT:
        return {true, ".....", "h.", false};
    case RAP_STEP_PRESENT_BACKWARD:
        return {true, "H....", "F.", false};
    case RAP_STEP_ABS_SUM:
        return {true, "F....", "..", false};
    default:
        return {false, ".....", "..", false};
    }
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

template <rap_step_kind KIND> RAP_INLINE rap_args rap_usual_args(rap_args args)
{
    constexpr rap_usual usual = rap_usual_of(KIND);
    RAP_UNROLL
    for (int i = 0; i < RAP_INPUTS; i++)
        args.in[i] = rap_usual_view(args.in[i], usual.in[i]);
    RAP_UNROLL
    for (int i = 0; i < RAP_OUTPUTS; i++)
        args.out[i] = rap_usual_view(args.out[i], usual.out[i]);
    if (usual.pools) {
        args.params.window.height = args.params.window.width = 3;
        args.params.window.stride = 2;
    }
    return args;
}

static bool rap_view_is_usual(const rap_view &view, char letter)
{
    const rap_view usual = rap_usual_view(view, letter);
    return !view.data || (view.type == usual.type && view.c == usual.c &&
                          view.pitch == usual.pitch && (letter < 'a' || (uintptr_t)view.data % 16 == 0));
}

template <rap_step_kind KIND> static bool rap_args_are_usual(const rap_args &args)
{
    constexpr rap_usual usual = rap_usual_of(KIND);
    const rap_window window = rap_usual_args<KIND>(args).params.window;
    bool same = memcmp(&window, &args.params.window, sizeof window) == 0;
    for (int i = 0; i < RAP_INPUTS; i++)
        same = same && rap_view_is_usual(args.in[i], usual.in[i]);
    for (int i = 0; i < RAP_OUTPUTS; i++)
        same = same && rap_view_is_usual(args.out[i], usual.out[i]);
    return same;
}
