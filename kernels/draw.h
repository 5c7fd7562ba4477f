/* Kernels that make random draws. in[0] holds each image's rap_subject. */
#pragma once

#include "kernels/present.h"
#include "kernels/random.h"

RAP_INLINE rap_extent rap_draw_placement_extent(const rap_args *a)
{
    return rap_image_extent(&a->out[0]);
}

/* A size from the image's up to one less than the canvas's, at a position that leaves the last
 * row and column black. One draw sizes both axes, so an image keeps its proportions. */
RAP_KERNEL void rap_draw_placement(const rap_args *a, int n, int y, int x, int i)
{
    (void)y, (void)x, (void)i;
    const rap_random random = rap_draw(rap_subject_of(&a->in[0], n)->key, RAP_STREAM_PLACEMENT,
                                       a->cursor->iteration, a->cursor->copy, 0);
    const int height = a->params.placement.height, rows = a->params.placement.canvas_height;
    const int width = a->params.placement.width, columns = a->params.placement.canvas_width;
    rap_placement place;
    place.height = height + rap_below(random.word[0], rows - height);
    place.width = width + rap_below(random.word[0], columns - width);
    place.top = rap_below(random.word[1], rows - place.height);
    place.left = rap_below(random.word[2], columns - place.width);
    ((rap_placement *)a->out[0].data)[n] = place;
}

RAP_INLINE rap_extent rap_draw_partner_extent(const rap_args *a)
{
    return rap_image_extent(&a->out[0]);
}

/* The index of one of the pool's labels in[1] that differ from the image's own. */
RAP_KERNEL void rap_draw_partner(const rap_args *a, int n, int y, int x, int i)
{
    (void)y, (void)x, (void)i;
    const rap_subject *subject = rap_subject_of(&a->in[0], n);
    const int32_t *labels = (const int32_t *)a->in[1].data;
    int others = 0;
    for (int p = 0; p < a->in[1].n; p++)
        others += labels[p] != subject->label;

    const rap_random random =
        rap_draw(subject->key, RAP_STREAM_PARTNER, a->cursor->iteration, a->cursor->mix, 0);
    int rank = rap_below(random.word[0], others), partner = 0;
    for (int p = 0; p < a->in[1].n; p++)
        if (labels[p] != subject->label && rank-- == 0)
            partner = p;
    ((int32_t *)a->out[0].data)[n] = partner;
}

RAP_INLINE rap_extent rap_jitter_extent(const rap_args *a)
{
    return rap_present_extent(a);
}

/* The image in[1] plus uniform noise, clipped; before the starting iteration, a copy. With the last
 * iteration's gradient in[2], the noise also leans against its sign, within the radius. */
RAP_KERNEL void rap_jitter(const rap_args *a, int n, int y, int x, int i)
{
    (void)i;
    const rap_view *output = &a->out[0];
    const bool started = a->cursor->iteration >= a->params.jitter.start;
    const float radius = a->params.jitter.radius;
    const rap_random random = rap_draw(rap_subject_of(&a->in[0], n)->key, RAP_STREAM_JITTER,
                                       a->cursor->iteration, a->cursor->mix, y * output->w + x);
    const size_t pixel = rap_pixel(output, n, y, x);
    RAP_UNROLL
    for (int c = 0; c < 3; c++) {
        const float noise = a->params.jitter.noise * (2.0F * rap_uniform(random.word[c]) - 1.0F);
        const float guide =
            a->in[2].data && a->cursor->iteration ? rap_floats(&a->in[2])[pixel + c] : 0.0F;
        const float offset =
            noise - a->params.jitter.lean * (float)((guide > 0.0F) - (guide < 0.0F));
        const float centre = rap_floats(&a->in[1])[pixel + c];
        rap_floats(output)[pixel + c] =
            started ? rap_project_level(centre + offset, centre, radius) : centre;
    }
}
