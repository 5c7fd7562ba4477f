/* With enough images, each thread takes one through a whole program and meets no barrier until its
 * end. With few, all threads share each step of one image. Both run the same primitives, so both
 * give the same bytes. */
#include "host/cpu/cpu.h"

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#ifdef __x86_64__
#include <cpuid.h>
#include <xmmintrin.h>
#endif

#include "host/base/clock.h"
#include "host/cpu/conv.h"
#include "host/cpu/kernels.h"
#include "host/cpu/winograd.h"

typedef struct {
    rap_step_kind kind;
    bool of_network;
    rap_args args;
    rap_cpu_conv *conv;
    const rap_winograd *winograd;
} cpu_step;

typedef struct {
    size_t count, workspace_bytes;
    char *workspace; /* one for each lane */
    cpu_step steps[];
} cpu_program;

/* Dead channels of pretrained networks give subnormal products, which are slow on Intel
 * processors, so all threads flush them to zero for the length of a run. */
#ifdef __x86_64__
enum { FLUSH_SUBNORMALS = 0x8040 };
#define get_float_mode _mm_getcsr

static void set_float_mode(unsigned mode)
{
#pragma omp parallel
    _mm_setcsr(mode);
}
#else
enum { FLUSH_SUBNORMALS = 0 };
#define get_float_mode() 0U
#define set_float_mode(mode) (void)(mode)
#endif

static dnnl_status_t run_step(const rap_cpu *cpu, const cpu_step *step, int lane, char *workspace,
                              const rap_cursor *cursor, bool alone)
{
    if (step->conv)
        return rap_cpu_conv_run(cpu, step->conv, lane, workspace, alone);
    const rap_args args = rap_lane_args(&step->args, lane, cursor);
    if (step->winograd)
        return rap_winograd_run(cpu, step->winograd, &args, lane, workspace, alone);
    if (alone) {
        rap_cpu_kernel(step->kind, &args, 0, 1);
    } else {
#pragma omp parallel
        rap_cpu_kernel(step->kind, &args, omp_get_thread_num(), omp_get_num_threads());
    }
    return dnnl_success;
}

static dnnl_status_t run_lane(rap_cpu *cpu, const cpu_program *program, int lane,
                              const rap_cursor *cursor, bool alone)
{
    char *workspace = program->workspace + lane * program->workspace_bytes;
    double *seconds = lane == 0 ? cpu->host.base.seconds : NULL;
    dnnl_status_t status = dnnl_success;
    for (size_t i = 0; i < program->count && status == dnnl_success; i++) {
        const double began = seconds ? rap_seconds() : 0.0;
        status = run_step(cpu, &program->steps[i], lane, workspace, cursor, alone);
        if (seconds)
            seconds[program->steps[i].of_network] += rap_seconds() - began;
        if (!alone)
            rap_spin_tick(&cpu->spin_watch);
    }
    return status;
}

static bool run(rap_backend *backend, void *prepared, int lanes, int last, rap_cursor cursor,
                rap_error *error)
{
    (void)last;
    rap_cpu *cpu = (rap_cpu *)backend;
    rap_spin_resume(&cpu->spin_watch);
    const unsigned mode = get_float_mode();
    set_float_mode(mode | FLUSH_SUBNORMALS);

    /* Sharing an image is about half as efficient on many cores, so that is where the two meet. */
    int worst = dnnl_success;
    if (2 * lanes > backend->lanes) {
#pragma omp parallel for reduction(max : worst)
        for (int lane = 0; lane < lanes; lane++)
            worst = (int)rap_max(worst, run_lane(cpu, prepared, lane, &cursor, true));
    } else {
        for (int lane = 0; lane < lanes; lane++)
            worst = (int)rap_max(worst, run_lane(cpu, prepared, lane, &cursor, false));
    }

    set_float_mode(mode);
    rap_spin_tick(&cpu->spin_watch);
    return rap_dnnl_ok((dnnl_status_t)worst, "run a convolution", error);
}

/* A flat region of an image ties in a max pool, whose gradient then goes to the first pixel, as in
 * PyTorch. Winograd's rounding differs from pixel to pixel and would break those ties. */
static size_t count_before_ties(const rap_step *steps, size_t count)
{
    while (count > 0 &&
           !(steps[count - 1].kind == RAP_STEP_MAX_POOL && steps[count - 1].args.out[1].data))
        count--;
    return count;
}

static bool prepare_step(rap_cpu *cpu, const rap_step *step, bool direct, int lanes,
                         cpu_step *prepared, rap_error *error)
{
    *prepared = (cpu_step){.kind = step->kind, .of_network = step->member, .args = step->args};
    if (!direct && rap_winograd_applies(step))
        return (prepared->winograd = rap_winograd_prepare(cpu, step, lanes, error));
    return !rap_step_needs_library(step->kind) ||
           (prepared->conv = rap_cpu_conv_prepare(cpu, step, lanes, error));
}

static void *prepare(rap_backend *backend, const rap_step *steps, size_t count, int lanes,
                     rap_error *error)
{
    rap_cpu *cpu = (rap_cpu *)backend;
    cpu_program *program =
        rap_pool_alloc(&cpu->host.pool, 1, sizeof *program + count * sizeof *program->steps, error);
    if (!program)
        return NULL;
    program->count = count;
    cpu->workspace_bytes = 0;
    const size_t direct = count_before_ties(steps, count);
    bool ok = true;
    rap_spin_suspend(&cpu->spin_watch);
    for (size_t i = 0; ok && i < count; i++)
        ok = prepare_step(cpu, &steps[i], i < direct, lanes, &program->steps[i], error);
    rap_spin_restore(&cpu->spin_watch);
    if (!ok)
        return NULL;
    program->workspace_bytes = rap_round_up(cpu->workspace_bytes, 4096);
    /* Sized for all threads, of which a lane touches one share: so no huge pages here. */
    program->workspace = rap_pool_alloc(&cpu->host.pool, lanes, program->workspace_bytes, error);
    return program->workspace ? program : NULL;
}

static void amend(void *program, int lanes, size_t step, const rap_params *params)
{
    (void)lanes;
    ((cpu_program *)program)->steps[step].args.params = *params;
}

/* A gate would read a saved activation from main memory, which costs more than a pass with a mask.
 */
static bool supports(rap_step_kind kind, unsigned parts)
{
    (void)kind;
    return !(parts & (RAP_PART_AFFINE | RAP_PART_GATE));
}

static void close_cpu(rap_backend *backend)
{
    rap_cpu *cpu = (rap_cpu *)backend;
    rap_cpu_convs_destroy(cpu);
    for (int lane = 0; cpu->streams && lane < backend->lanes; lane++)
        dnnl_stream_destroy(cpu->streams[lane]);
    dnnl_engine_destroy(cpu->engine);
    rap_pool_free(&cpu->host.pool);
    free(cpu);
}

static void describe_processor(rap_backend *backend)
{
    unsigned name[13] = {0};
#ifdef __x86_64__
    for (size_t i = 0; i < 3; i++)
        __get_cpuid(0x80000002 + i, &name[4 * i], &name[4 * i + 1], &name[4 * i + 2],
                    &name[4 * i + 3]);
#endif
    const char *text = (const char *)name + strspn((const char *)name, " ");
    int length = (int)strlen(text);
    while (length > 0 && text[length - 1] == ' ')
        length--;
    snprintf(backend->device, sizeof backend->device, "cpu: %.*s, %d thread%s", length, text,
             backend->lanes, backend->lanes == 1 ? "" : "s");
    const dnnl_version_t *version = dnnl_version();
    snprintf(backend->libraries, sizeof backend->libraries, "oneDNN %d.%d.%d", version->major,
             version->minor, version->patch);
}

static bool has_instructions(unsigned set)
{
    return (dnnl_get_effective_cpu_isa() & set) == set;
}

rap_backend *rap_cpu_open(int index, rap_error *error)
{
    (void)index;
    static const rap_backend_ops ops = {rap_host_alloc, rap_host_copy, rap_host_copy, supports,
                                        prepare,        run,           close_cpu,     amend};
    rap_cpu *cpu = rap_alloc(1, sizeof *cpu, error);
    if (!cpu)
        return NULL;
    rap_backend *backend = &cpu->host.base;
    cpu->has_avx512 = has_instructions(dnnl_cpu_isa_avx512_core);

    *backend = (rap_backend){.ops = &ops,
                             .memory = rap_host_memory(),
                             .lanes = omp_get_max_threads(),
                             /* Small images share a reading of the weights, which wider vectors use
                                up faster. A lone one pays for the padding. */
                             .batch_pixels = cpu->has_avx512 ? 128 * 128 : 96 * 96,
                             .channel_multiple = 4,
                             .compact = true,
                             .has_bf16 = has_instructions(dnnl_cpu_isa_avx512_core_bf16),
                             .has_int8 = has_instructions(dnnl_cpu_isa_avx2)};
    cpu->has_vnni =
        has_instructions(dnnl_cpu_isa_avx512_core_vnni) || has_instructions(dnnl_cpu_isa_avx2_vnni);
    describe_processor(backend);

    cpu->streams = (dnnl_stream_t *)rap_pool_alloc(&cpu->host.pool, backend->lanes,
                                                   sizeof(dnnl_stream_t), error);
    bool ok =
        cpu->streams && rap_dnnl_ok(dnnl_engine_create(&cpu->engine, dnnl_cpu, 0), "start", error);
    for (int lane = 0; ok && lane < backend->lanes; lane++)
        ok = rap_dnnl_ok(
            dnnl_stream_create(&cpu->streams[lane], cpu->engine, dnnl_stream_default_flags),
            "start", error);
    if (ok && rap_spin_is_adjustable(backend->lanes)) {
        double *clocks = rap_pool_alloc(&cpu->host.pool, backend->lanes, sizeof *clocks, error);
        cpu->spin_watch = (rap_spin_watch){.threads = backend->lanes, .cpu_seconds = clocks};
        ok = clocks != NULL;
    }
    if (!ok)
        close_cpu(backend);
    return ok ? backend : NULL;
}
