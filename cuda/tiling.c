#include "cuda/tiling.h"

#include "kernels/kernel.h"

/* The copy engine's limits, with room to spare for a walk's far corner. */
enum { LONGEST_PACE = 8, LARGEST_OFFSET = 32, WIDEST_TILE = 256 };

int rap_tiling_depth(const rap_conv_shape *s)
{
    const int row = s->window.width * s->in.c;
    const bool whole =
        s->kind == RAP_STEP_CONV && row <= RAP_TILE_DEPTH && !s->window.left && !s->window.right;
    return whole ? row : s->in.c;
}

/* With few output channels, one row of the product is several pixels, under a wider filter. */
static int pixels_in_row(const rap_conv_shape *s)
{
    const int pixels = RAP_TILE_DEPTH / s->out.c;
    const bool spread = pixels > 1 && pixels * s->window.stride <= LONGEST_PACE &&
                        s->window.width > 1 && rap_tiling_depth(s) == s->in.c &&
                        !(s->parts & ~(RAP_PART_AFFINE | RAP_PART_RELU));
    return spread ? pixels : 1;
}

static bool add_tap(rap_tiling *t, rap_tile_phase *phase, int y, int x)
{
    const int tap = phase->first_tap + phase->taps++;
    if (tap < RAP_TILE_MOST_TAPS)
        t->taps[tap] = (rap_offset){y, x};
    return tap < RAP_TILE_MOST_TAPS;
}

static bool walk_forward(const rap_conv_shape *s, rap_tiling *t)
{
    const rap_window *w = &s->window;
    const int pixels = pixels_in_row(s);
    const int width = rap_tiling_depth(s) > s->in.c ? 1 : w->width + (pixels - 1) * w->stride;
    t->columns = pixels * s->out.c;
    t->first = (rap_offset){-w->top, -w->left};
    t->pace = (rap_offset){w->stride, pixels * w->stride};
    t->output_pace = (rap_offset){1, pixels};
    t->phase_count = 1;
    bool ok = w->stride <= LONGEST_PACE;
    for (int tap = 0; ok && tap < w->height * width; tap++)
        ok = add_tap(t, t->phases, tap / width, tap % width);
    return ok;
}

/* The filter's row (or column) that joins an output pixel to the input pixel at an offset. */
static int backward_tap(int phase, int padding, int stride, int offset)
{
    return phase + padding - offset * stride;
}

static bool walk_backward(const rap_conv_shape *s, rap_tiling *t)
{
    const rap_window *w = &s->window;
    const int stride = w->stride;
    t->columns = s->out.c;
    t->first = (rap_offset){-rap_greater(w->height - 1 - w->top, 0) / stride,
                            -rap_greater(w->width - 1 - w->left, 0) / stride};
    t->pace = (rap_offset){1, 1};
    t->output_pace = (rap_offset){stride, stride};
    t->phase_count = stride * stride;
    bool ok = t->phase_count <= RAP_TILE_MOST_PHASES;
    for (int p = 0, taps = 0; ok && p < t->phase_count; taps += t->phases[p++].taps) {
        rap_tile_phase *phase = &t->phases[p];
        *phase = (rap_tile_phase){.at = {p / stride, p % stride}, .first_tap = taps};
        for (int y = 0, r; (r = backward_tap(phase->at.y, w->top, stride, t->first.y + y)) >= 0;
             y++)
            for (int x = 0, q;
                 (q = backward_tap(phase->at.x, w->left, stride, t->first.x + x)) >= 0; x++)
                ok = ok && (r >= w->height || q >= w->width || add_tap(t, phase, y, x));
    }
    return ok;
}

bool rap_tiling_of(const rap_conv_shape *s, rap_tiling *t)
{
    const rap_window *w = &s->window;
    const int sides[] = {w->height, w->width, w->top, w->left, w->bottom, w->right};
    bool ok = rap_step_is_conv(s->kind) &&
              rap_conv_is_tiled(s->type, s->groups, s->in.c, s->out.c) &&
              !(s->parts & RAP_PART_GATE);
    for (size_t i = 0; i < RAP_COUNT(sides); i++)
        ok = ok && sides[i] >= 0 && sides[i] <= LARGEST_OFFSET;
    *t = (rap_tiling){.n = s->n,
                      .h = s->out.h,
                      .w = s->out.w,
                      .c = s->out.c,
                      .from_registers = s->from_registers};
    if (!ok || !(s->kind == RAP_STEP_CONV ? walk_forward(s, t) : walk_backward(s, t)))
        return false;
    t->padded_columns = (int)rap_round_up(t->columns, t->columns > 128 ? WIDEST_TILE : 64);
    t->stops =
        (rap_offset){rap_ceil_div(t->h, t->output_pace.y), rap_ceil_div(t->w, t->output_pace.x)};
    t->tap_steps = rap_ceil_div(rap_tiling_depth(s), RAP_TILE_DEPTH);
    t->projection_steps = rap_ceil_div(s->projected, RAP_TILE_DEPTH);
    for (int p = 0, steps = 0; p < t->phase_count; steps += t->phases[p++].steps) {
        t->phases[p].first_step = steps;
        t->phases[p].steps = t->projection_steps + t->phases[p].taps * t->tap_steps;
    }
    return true;
}

static size_t step_elements(const rap_tiling *t)
{
    return (size_t)t->padded_columns * RAP_TILE_DEPTH;
}

size_t rap_tiling_bytes(const rap_tiling *t)
{
    const rap_tile_phase *last = &t->phases[t->phase_count - 1];
    return t->padded_columns * sizeof(float) +
           (last->first_step + last->steps) * step_elements(t) * sizeof(uint16_t);
}

/* Within each 32 columns, the tensor cores deal pairs to four threads in turn. This order, which is
 * its own inverse, gives each thread eight neighbours. */
static int dealt(int column)
{
    return column / 32 * 32 + column % 8 / 2 * 8 + column % 32 / 8 * 2 + column % 2;
}

/* Writes one column's weights for the steps from `to` on. A row's pieces of 16 bytes are swizzled
 * as the copy engine does it. */
static void put_column(const rap_tiling *t, uint16_t *to, int column, const uint16_t *from,
                       int count, size_t stride)
{
    const int row = dealt(column);
    to += (size_t)row * RAP_TILE_DEPTH;
    for (int k = 0; k < count; k += 8) {
        uint16_t *piece =
            to + k / RAP_TILE_DEPTH * step_elements(t) + (k % RAP_TILE_DEPTH ^ row % 8 * 8);
        for (int i = 0; i < 8; i++)
            piece[i] = from[(t->from_registers ? dealt(k + i) : k + i) * stride];
    }
}

static void put_tap(const rap_conv_shape *s, const rap_tiling *t, rap_offset phase, rap_offset tap,
                    const uint16_t *weights, uint16_t *to)
{
    const rap_window *w = &s->window;
    const size_t taps = (size_t)w->height * w->width;
    for (int column = 0; column < t->columns; column++) {
        if (s->kind == RAP_STEP_CONV_BACKWARD) {
            const size_t y = backward_tap(phase.y, w->top, w->stride, t->first.y + tap.y);
            const size_t x = backward_tap(phase.x, w->left, w->stride, t->first.x + tap.x);
            put_column(t, to, column, weights + (y * w->width + x) * t->c + column, s->in.c,
                       taps * t->c);
            continue;
        }
        const int x = tap.x - column / t->c * w->stride;
        if (x >= 0 && x < w->width)
            put_column(t, to, column,
                       weights + (column % t->c * taps + (size_t)tap.y * w->width + x) * s->in.c,
                       rap_tiling_depth(s), 1);
    }
}

void rap_tiling_pack(const rap_conv_shape *s, const rap_tiling *t, const uint16_t *weights,
                     const uint16_t *projection, const float *bias, void *packed)
{
    float *biases = packed;
    for (int column = 0; bias && column < t->columns; column++)
        biases[column] = bias[column % t->c];
    uint16_t *to = (uint16_t *)(biases + t->padded_columns);
    for (const rap_tile_phase *p = t->phases; p < t->phases + t->phase_count; p++) {
        for (int column = 0; s->projected && column < t->columns; column++)
            put_column(t, to, column, projection + (size_t)column * s->projected, s->projected, 1);
        to += t->projection_steps * step_elements(t);
        for (int tap = 0; tap < p->taps; tap++, to += t->tap_steps * step_elements(t))
            put_tap(s, t, p->at, t->taps[p->first_tap + tap], weights, to);
    }
}
