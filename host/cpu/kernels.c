#include "host/cpu/kernels.h"

#include "host/cpu/clones.h"
#include "kernels/all.h"
#include "kernels/usual.h"

/* Items never depend on each other, which a compiler cannot see through the views' pointers. */
#ifdef __clang__
#define INDEPENDENT
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

/* The local copies tell the compiler that no store changes the arguments. */
#define DEFINE_LOOP(NAME, name, runner)                                                            \
    RAP_INLINE void name##_rows(rap_args args, int part, int parts)                                \
    {                                                                                              \
        const rap_cursor cursor = *args.cursor;                                                    \
        args.cursor = &cursor;                                                                     \
        const rap_extent extent = rap_##name##_extent(&args);                                      \
        const long rows = (long)extent.n * extent.h;                                               \
        for (long row = rows * part / parts; row < rows * (part + 1) / parts; row++) {             \
            const int n = (int)(row / extent.h), y = (int)(row % extent.h);                        \
            for (int x = 0; x < extent.w; x++) {                                                   \
                INDEPENDENT                                                                        \
                for (int i = 0; i < extent.depth; i++)                                             \
                    rap_##name(&args, n, y, x, i);                                                 \
            }                                                                                      \
        }                                                                                          \
    }                                                                                              \
    RAP_FOR_EACH_PROCESSOR static void name##_loop(const rap_args *args, int part, int parts)      \
    {                                                                                              \
        name##_rows(*args, part, parts);                                                           \
    }
RAP_KERNELS(DEFINE_LOOP)

RAP_FOR_EACH_PROCESSOR static bool usual_loop(rap_step_kind kind, const rap_args *args, int part,
                                              int parts)
{
#define TRY_USUAL(NAME, name, ...)                                                                 \
    if (kind == RAP_STEP_##NAME && rap_args_are_usual(args, (rap_usual){__VA_ARGS__})) {           \
        name##_rows(rap_usual_args(*args, (rap_usual){__VA_ARGS__}), part, parts);                 \
        return true;                                                                               \
    }
    RAP_USUALS(TRY_USUAL)
    return false;
}

void rap_cpu_kernel(rap_step_kind kind, const rap_args *args, int part, int parts)
{
#define LOOP_NAME(NAME, name, runner) name##_loop,
    static void (*const loops[])(const rap_args *, int, int) = {RAP_KERNELS(LOOP_NAME)};
    if (!usual_loop(kind, args, part, parts))
        loops[kind](args, part, parts);
}
