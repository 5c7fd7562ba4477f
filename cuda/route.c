#include "cuda/route.h"

#include "kernels/mask.h"

enum { POINTWISE_PARTS = RAP_PART_AFFINE | RAP_PART_ADD | RAP_PART_RELU | RAP_PART_GATE };

const rap_route rap_routes[RAP_ROUTES] = {
    {"plain", &rap_cudnn_library, 0, false},
    {"fused", &rap_cudnn_library, POINTWISE_PARTS, false},
    {"matmul", &rap_cublas_library, RAP_PART_AFFINE | RAP_PART_ADD | RAP_PART_RELU, false},
    {"tiled", &rap_tiled_library, ~0U, false},
    {"fp8", &rap_cublas_library, RAP_PART_AFFINE | RAP_PART_ADD | RAP_PART_RELU, true},
};

bool rap_conv_is_product(const rap_conv_shape *shape)
{
    const rap_window single = {.height = 1, .width = 1, .stride = 1};
    return shape->kind == RAP_STEP_CONV && shape->groups == 1 &&
           memcmp(&shape->window, &single, sizeof single) == 0;
}

static rap_conv_shape shape_of(const rap_step *step)
{
    const rap_view *in = &step->args.in[RAP_IN_X], *out = &step->args.out[0];
    const rap_params *params = &step->args.params;
    const bool product = step->kind == RAP_STEP_MATMUL;
    unsigned parts = params->parts | (step->filter.bias ? RAP_PART_AFFINE : 0) |
                     (step->args.out[1].data ? RAP_PART_MASK : 0);
    if (step->projection.weights)
        parts ^= RAP_PART_ADD | RAP_PART_PROJECT;
    if (parts & RAP_PART_GATE && step->args.in[RAP_IN_GATE].type == RAP_U8)
        parts ^= RAP_PART_GATE | RAP_PART_UNMASK;
    rap_conv_shape shape = {
        .kind = step->kind,
        .type = out->type,
        .n = out->n,
        .in = {in->h, in->w, in->c},
        .out = {out->h, out->w, out->c},
        .window = product ? (rap_window){0} : params->window,
        .groups = step->filter.groups,
        .transposed = {product && params->transposed[0], product && params->transposed[1]},
        .projected = step->projection.weights ? step->args.in[RAP_IN_ADD].c : 0,
        .joined_pitch = parts & RAP_PART_JOIN ? step->args.in[RAP_IN_ADD].pitch : 0,
        .parts = parts};
    /* In fp8, rows must be whole multiples of 16 bytes. */
    shape.coarse = step->coarse && rap_conv_is_product(&shape) && (in->c | out->c) % 16 == 0;
    return shape;
}

rap_cuda_conv rap_cuda_conv_of(const rap_step *step)
{
    const rap_args *args = &step->args;
    return (rap_cuda_conv){.shape = shape_of(step),
                           .operands = {[RAP_CONV_X] = args->in[RAP_IN_X].data,
                                        [RAP_CONV_WEIGHTS] = args->in[RAP_IN_MATRIX].data,
                                        [RAP_CONV_ADD] = args->in[RAP_IN_ADD].data,
                                        [RAP_CONV_GATE] = args->in[RAP_IN_GATE].data,
                                        [RAP_CONV_Y] = args->out[0].data,
                                        [RAP_CONV_MASK] = args->out[1].data}};
}

rap_conv_shape rap_route_shape(const rap_route *route, const rap_conv_shape *shape)
{
    rap_conv_shape part = *shape;
    part.parts &= route->parts;
    part.coarse = route->coarse;
    return part;
}

rap_view rap_conv_output_view(const rap_conv_shape *shape, void *data)
{
    return (rap_view){data,         shape->n,     shape->out.h, shape->out.w,
                      shape->out.c, shape->out.c, shape->type,  0};
}

rap_view rap_conv_addend_view(const rap_conv_shape *shape, void *data)
{
    rap_view view = rap_conv_output_view(shape, data);
    view.c = shape->projected ? shape->projected : view.c;
    view.pitch = shape->joined_pitch ? shape->joined_pitch : view.c;
    return view;
}

rap_view rap_conv_mask_view(const rap_conv_shape *shape, void *data)
{
    const int bytes = rap_mask_bytes(shape->out.h * shape->out.w, shape->out.c);
    return (rap_view){data, shape->n, 1, 1, bytes, bytes, RAP_U8, 0};
}

/* With nothing to fuse, cuDNN's would be the plain route again. A projection must come before a
 * ReLU, so it is all of the work or none. */
bool rap_route_applies(const rap_route *route, const rap_conv_shape *shape)
{
    return route == rap_routes ||
           ((shape->coarse || !route->coarse) &&
            (route->library != rap_routes[0].library || shape->parts & route->parts) &&
            !(shape->parts & ~route->parts & RAP_PART_PROJECT));
}

bool rap_cuda_conv_enqueue(rap_cuda *cuda, const void *subject, rap_error *error)
{
    const rap_cuda_conv *conv = subject;
    rap_conv_shape shape = conv->shape;
    shape.n = rap_cuda_images(cuda, shape.n);
    const rap_conv_shape *s = &shape;
    void *const *operands = conv->operands;
    const unsigned rest = s->parts & ~conv->route->parts;
    const rap_view y = rap_conv_output_view(s, operands[RAP_CONV_Y]);
    const rap_view addend = rap_conv_addend_view(s, operands[RAP_CONV_ADD]);
    const rap_view none = {0};
    const struct {
        unsigned parts;
        rap_step_kind kind;
        rap_args args;
    } endings[] = {
        {RAP_PART_PROJECT,
         RAP_STEP_PROJECT,
         {.in = {addend,
                 {operands[RAP_CONV_PROJECTION], y.c, 1, 1, addend.c, addend.c, s->type, 0}},
          .out = {y}}},
        {POINTWISE_PARTS,
         RAP_STEP_POINTWISE,
         {.in = {y, rest & RAP_PART_ADD ? addend : none,
                 rest & RAP_PART_GATE ? rap_conv_output_view(s, operands[RAP_CONV_GATE]) : none,
                 [RAP_IN_SHIFT] = {operands[RAP_CONV_EXACT_BIAS], 1, 1, 1, y.c, y.c, RAP_F32, 0}},
          .out = {y},
          .params = {.parts = rest & POINTWISE_PARTS, .factor = 1.0F}}},
        {RAP_PART_UNMASK,
         RAP_STEP_UNMASK,
         {.in = {y, [RAP_IN_GATE] = rap_conv_mask_view(s, operands[RAP_CONV_GATE])}, .out = {y}}},
        {RAP_PART_JOIN,
         RAP_STEP_POINTWISE,
         {.in = {y, addend}, .out = {y}, .params = {.parts = RAP_PART_ADD}}},
        {RAP_PART_MASK,
         RAP_STEP_MASK,
         {.in = {y}, .out = {rap_conv_mask_view(s, operands[RAP_CONV_MASK])}}},
    };
    bool ok = conv->route->library->launch(cuda, conv->plan, operands, error);
    for (size_t i = 0; ok && i < RAP_COUNT(endings); i++)
        ok = !(rest & endings[i].parts) ||
             rap_cuda_kernel(cuda, endings[i].kind, &endings[i].args, error);
    return ok;
}
