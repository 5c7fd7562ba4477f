/* A 6x6 patch of the input and a filter are each taken to 36 points. There the convolution is one
 * matrix product over the channels for each point, and its result gives a 4x4 tile of the output.
 * Tiles go through in blocks, so that the points stay in the cache. */
#include "host/cpu/winograd.h"

#include <stdlib.h>

#include "host/cpu/clones.h"
#include "kernels/kernel.h"

enum {
    TILE = 4,
    PATCH = 6,
    POINTS = PATCH * PATCH,
    RUN = 64, /* the most channels at a time */
    LEAST_CHANNELS = 32,
    LEAST_TILES = 16, /* with fewer, reading four times the weights costs what is saved */
    MOST_TILES = 32,  /* in a block */
    SCRATCH_BYTES = 8 << 20
};

/* The points of one dimension are 0, NEAR, -NEAR, FAR, -FAR and infinity. These round less than the
 * usual 1 and 2 do, and their powers are exact. */
#define NEAR 0.75F
#define FAR 1.5F

struct rap_winograd {
    uint64_t filter_key;
    int panel;      /* outputs in one product */
    float *weights; /* [point][panel][input][output in the panel] */
    float *bias;
    int tiles, block;
    /* For a block: [point][tile][input] and [point][panel][tile][output in the panel]. */
    rap_args product;
    rap_cpu_conv *multiply;
    rap_winograd *next;
};

static const float zeros[RUN];

static int count_tiles(const rap_view *output)
{
    return output->n * rap_ceil_div(output->h, TILE) * rap_ceil_div(output->w, TILE);
}

static int tiles_that_fit(const rap_args *args)
{
    return SCRATCH_BYTES / (POINTS * (int)sizeof(float)) / (args->in[RAP_IN_X].c + args->out[0].c);
}

bool rap_winograd_applies(const rap_step *step)
{
    const rap_view *input = &step->args.in[RAP_IN_X], *output = &step->args.out[0];
    const rap_window *window = &step->args.params.window;
    return step->kind == RAP_STEP_CONV && output->type == RAP_F32 && step->filter.groups == 1 &&
           window->height == 3 && window->width == 3 && window->stride == 1 &&
           output->c % 16 == 0 && rap_lesser(input->c, output->c) >= LEAST_CHANNELS &&
           rap_lesser(count_tiles(output), tiles_that_fit(&step->args)) >= LEAST_TILES;
}

/* Takes the filters of one panel, as rap_filter_pack() wrote them, to the points. */
RAP_FOR_EACH_PROCESSOR static void transform_panel(const rap_winograd *conv, const float *packed,
                                                   rap_filter_shape shape, int first)
{
    const double points[PATCH - 1] = {0.0, NEAR, -NEAR, FAR, -FAR};
    double factors[PATCH][3] = {[PATCH - 1] = {0.0, 0.0, 1.0}};
    for (int i = 0; i < PATCH - 1; i++) {
        double power = 1.0;
        for (int j = 0; j < PATCH - 1; j++)
            power /= i == j ? 1.0 : points[i] - points[j];
        for (int tap = 0; tap < 3; tap++, power *= points[i])
            factors[i][tap] = power;
    }
    const size_t inputs = shape.inputs, panel = conv->panel;
    for (size_t c = 0; c < inputs; c++) {
        double taps[9][RUN], half[3][RUN];
        for (size_t k = 0; k < panel; k++)
            for (size_t tap = 0; tap < 9; tap++)
                taps[tap][k] = packed[((first + k) * 9 + tap) * inputs + c];
        for (size_t y = 0; y < PATCH; y++) {
            const double *down = factors[y];
            for (size_t x = 0; x < 3; x++)
                for (size_t k = 0; k < panel; k++)
                    half[x][k] =
                        down[0] * taps[x][k] + down[1] * taps[3 + x][k] + down[2] * taps[6 + x][k];
            for (size_t x = 0; x < PATCH; x++) {
                const double *across = factors[x];
                float *to =
                    conv->weights + ((y * PATCH + x) * shape.outputs + first) * inputs + c * panel;
                for (size_t k = 0; k < panel; k++)
                    to[k] = (float)(across[0] * half[0][k] + across[1] * half[1][k] +
                                    across[2] * half[2][k]);
            }
        }
    }
}

static bool load_filter(rap_cpu *cpu, const rap_filter *filter, rap_winograd *conv,
                        rap_error *error)
{
    conv->filter_key = rap_filter_key(filter);
    for (const rap_winograd *other = conv->next; other; other = other->next)
        if (other->filter_key == conv->filter_key) {
            conv->weights = other->weights;
            conv->bias = other->bias;
            return true;
        }

    const rap_filter_shape shape = rap_filter_packed_shape(filter);
    const size_t count = rap_filter_count(filter);
    conv->weights = rap_host_alloc(&cpu->host.base, count / 9 * POINTS * sizeof(float), error);
    conv->bias = rap_pool_alloc(&cpu->host.pool, shape.outputs, sizeof(float), error);
    float *packed = rap_alloc(count, sizeof(float), error);
    const bool ok = conv->weights && conv->bias && packed;
    if (ok) {
        if (filter->bias)
            memcpy(conv->bias, filter->bias, shape.outputs * sizeof(float));
        rap_filter_pack(filter, RAP_F32, packed);
#pragma omp parallel for
        for (int first = 0; first < shape.outputs; first += conv->panel)
            transform_panel(conv, packed, shape, first);
    }
    free(packed);
    return ok;
}

rap_winograd *rap_winograd_prepare(rap_cpu *cpu, const rap_step *step, int lanes, rap_error *error)
{
    if (!cpu->scratch)
        cpu->scratch =
            rap_host_alloc(&cpu->host.base, (size_t)cpu->host.base.lanes * SCRATCH_BYTES, error);
    rap_winograd *conv = rap_pool_alloc(&cpu->host.pool, 1, sizeof *conv, error);
    if (!cpu->scratch || !conv)
        return NULL;
    const int inputs = step->args.in[RAP_IN_X].c, outputs = step->args.out[0].c;
    conv->panel = RUN;
    while (outputs % conv->panel)
        conv->panel -= 16;
    conv->tiles = count_tiles(&step->args.out[0]);
    const int blocks =
        rap_ceil_div(conv->tiles, rap_lesser(MOST_TILES, tiles_that_fit(&step->args)));
    conv->block = rap_ceil_div(conv->tiles, blocks);
    conv->next = cpu->winograds;
    if (!load_filter(cpu, &step->filter, conv, error))
        return NULL;
    cpu->winograds = conv;

    const int block = conv->block, panel = conv->panel, panels = outputs / panel;
    float *sums = cpu->scratch + POINTS * block * inputs;
    conv->product = (rap_args){
        .in = {[RAP_IN_X] = {cpu->scratch, POINTS, 1, block, inputs, inputs, RAP_F32,
                             SCRATCH_BYTES},
               [RAP_IN_MATRIX] = {conv->weights, POINTS, panels, inputs, panel, panel, RAP_F32, 0}},
        .out = {{sums, POINTS, panels, block, panel, panel, RAP_F32, SCRATCH_BYTES}}};
    const rap_step product = {.kind = RAP_STEP_MATMUL, .args = conv->product};
    return (conv->multiply = rap_cpu_conv_prepare(cpu, &product, lanes, error)) ? conv : NULL;
}

/* One dimension of a patch, for `count` channels. */
RAP_INLINE void to_points(const float *const from[PATCH], float *to, size_t stride, int count)
{
    const float near2 = NEAR * NEAR, far2 = FAR * FAR;
    RAP_VECTOR
    for (int k = 0; k < count; k++) {
        const float d0 = from[0][k], d1 = from[1][k], d2 = from[2][k], d3 = from[3][k],
                    d4 = from[4][k], d5 = from[5][k];
        const float near_even = d4 - far2 * d2, near_odd = d3 - far2 * d1;
        const float far_even = d4 - near2 * d2, far_odd = d3 - near2 * d1;
        to[k] = near_even - near2 * (d2 - far2 * d0);
        to[stride + k] = near_even + NEAR * near_odd;
        to[2 * stride + k] = near_even - NEAR * near_odd;
        to[3 * stride + k] = far_even + FAR * far_odd;
        to[4 * stride + k] = far_even - FAR * far_odd;
        to[5 * stride + k] = d5 - far2 * d3 - near2 * near_odd;
    }
}

/* One dimension of a tile. */
RAP_INLINE void from_points(const float *from, size_t stride, float *to, size_t to_stride,
                            int count)
{
    RAP_VECTOR
    for (int k = 0; k < count; k++) {
        const float m1 = from[stride + k], m2 = from[2 * stride + k], m3 = from[3 * stride + k],
                    m4 = from[4 * stride + k];
        const float near_even = m1 + m2, near_odd = m1 - m2, far_even = m3 + m4, far_odd = m3 - m4;
        to[k] = from[k] + near_even + far_even;
        to[to_stride + k] = NEAR * near_odd + FAR * far_odd;
        to[2 * to_stride + k] = NEAR * NEAR * near_even + FAR * FAR * far_even;
        to[3 * to_stride + k] =
            NEAR * NEAR * NEAR * near_odd + FAR * FAR * FAR * far_odd + from[5 * stride + k];
    }
}

typedef struct {
    int n, top, left; /* of its first output */
} tile_place;

RAP_INLINE tile_place find_tile(const rap_view *output, int tile)
{
    const int across = rap_ceil_div(output->w, TILE), down = rap_ceil_div(output->h, TILE);
    return (tile_place){tile / across / down, tile / across % down * TILE, tile % across * TILE};
}

RAP_FOR_EACH_PROCESSOR static void read_tile(const rap_winograd *conv, const rap_args *args,
                                             const rap_view *points, int tile)
{
    const rap_view *input = &args->in[RAP_IN_X];
    const tile_place at = find_tile(&args->out[0], tile);
    const int top = at.top - args->params.window.top, left = at.left - args->params.window.left;
    _Alignas(64) float half[PATCH][PATCH][RUN];
    const float *line[PATCH];
    for (int c = 0; c < input->c; c += RUN) {
        const int count = rap_lesser(RUN, input->c - c);
        for (int j = 0, x = left; j < PATCH; j++, x++) {
            for (int i = 0, y = top; i < PATCH; i++, y++)
                line[i] = y >= 0 && y < input->h && x >= 0 && x < input->w
                              ? rap_floats(input) + rap_pixel(input, at.n, y, x) + c
                              : zeros;
            to_points(line, half[0][j], PATCH * RUN, count);
        }
        for (int y = 0; y < PATCH; y++) {
            for (int x = 0; x < PATCH; x++)
                line[x] = half[y][x];
            to_points(line,
                      rap_floats(points) + rap_pixel(points, y * PATCH, 0, tile % conv->block) + c,
                      rap_pixel(points, 1, 0, 0), count);
        }
    }
}

RAP_INLINE void finish_pixel(const rap_args *args, const float *sums, const float *bias, size_t at,
                             int count)
{
    const unsigned parts = args->params.parts;
    const float *addend = parts & RAP_PART_ADD ? rap_floats(&args->in[RAP_IN_ADD]) + at : zeros;
    const float least = parts & RAP_PART_RELU ? 0.0F : -INFINITY;
    float *to = rap_floats(&args->out[0]) + at;
    RAP_VECTOR
    for (int k = 0; k < count; k++) {
        const float value = sums[k] + bias[k] + addend[k];
        to[k] = value < least ? least : value;
    }
}

RAP_FOR_EACH_PROCESSOR static void write_tile(const rap_winograd *conv, const rap_args *args,
                                              const rap_view *sums, int tile)
{
    const rap_view *output = &args->out[0];
    const tile_place at = find_tile(output, tile);
    _Alignas(64) float half[TILE][PATCH][RUN], row[TILE][RUN];
    for (int p = 0, c = 0; p < sums->h; p++, c += conv->panel) {
        for (int x = 0; x < PATCH; x++)
            from_points(rap_floats(sums) + rap_pixel(sums, x, p, tile % conv->block),
                        rap_pixel(sums, PATCH, 0, 0), half[0][x], PATCH * RUN, conv->panel);
        for (int y = 0; y < TILE && at.top + y < output->h; y++) {
            from_points(half[y][0], RUN, row[0], RUN, conv->panel);
            for (int x = 0; x < TILE && at.left + x < output->w; x++)
                finish_pixel(args, row[x], conv->bias + c,
                             rap_pixel(output, at.n, at.top + y, at.left + x) + c, conv->panel);
        }
    }
}

dnnl_status_t rap_winograd_run(const rap_cpu *cpu, const rap_winograd *conv, const rap_args *args,
                               int lane, void *workspace, bool alone)
{
    const rap_args product = rap_lane_args(&conv->product, lane, NULL);
    dnnl_status_t status = dnnl_success;
    for (int first = 0; first < conv->tiles && status == dnnl_success; first += conv->block) {
        const int last = rap_lesser(first + conv->block, conv->tiles);
#pragma omp parallel for if (!alone)
        for (int tile = first; tile < last; tile++)
            read_tile(conv, args, &product.in[RAP_IN_X], tile);
        status = rap_cpu_conv_run(cpu, conv->multiply, lane, workspace, alone);
#pragma omp parallel for if (!alone)
        for (int tile = first; tile < last; tile++)
            write_tile(conv, args, &product.out[0], tile);
    }
    return status;
}
