#include "host/cpu/kernels.h"

#include "host/cpu/clones.h"
#include "kernels/all.h"

/* Items never depend on each other, which a compiler cannot see through the views' pointers. */
#ifdef __clang__
#define INDEPENDENT
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

/* The local copies tell the compiler that no store changes the arguments. */
#define DEFINE_LOOP(NAME, name, runner)                                                            \
    RAP_FOR_EACH_PROCESSOR static void name##_loop(const rap_args *shared, int part, int parts)    \
    {                                                                                              \
        const rap_cursor cursor = *shared->cursor;                                                 \
        rap_args args = *shared;                                                                   \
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
    }
RAP_KERNELS(DEFINE_LOOP)

void rap_cpu_kernel(rap_step_kind kind, const rap_args *args, int part, int parts)
{
#define LOOP_NAME(NAME, name, runner) name##_loop,
    static void (*const loops[])(const rap_args *, int, int) = {RAP_KERNELS(LOOP_NAME)};
    loops[kind](args, part, parts);
}
