#include "cuda/route.h"

const rap_route rap_routes[RAP_ROUTES] = {
    {"plain", &rap_cudnn_library, 0},
    {"fused", &rap_cudnn_library, RAP_PART_AFFINE | RAP_PART_ADD | RAP_PART_RELU | RAP_PART_GATE},
    {"matmul", &rap_cublas_library, RAP_PART_AFFINE | RAP_PART_ADD | RAP_PART_RELU},
};

rap_conv_shape rap_conv_shape_of(const rap_step *step)
{
    const rap_view *in = &step->args.in[RAP_IN_X], *out = &step->args.out[0];
    const rap_params *params = &step->args.params;
    const bool product = step->kind == RAP_STEP_MATMUL;
    return (rap_conv_shape){
        .kind = step->kind,
        .type = out->type,
        .n = out->n,
        .in = {in->h, in->w, in->c},
        .out = {out->h, out->w, out->c},
        .window = product ? (rap_window){0} : params->window,
        .groups = step->filter.groups,
        .transposed = {product && params->transposed[0], product && params->transposed[1]},
        .parts = step->args.params.parts | (step->filter.bias ? RAP_PART_AFFINE : 0)};
}

rap_conv_shape rap_route_shape(const rap_route *route, const rap_conv_shape *shape)
{
    rap_conv_shape part = *shape;
    part.parts &= route->parts;
    return part;
}

rap_view rap_conv_output_view(const rap_conv_shape *shape, void *data)
{
    return (rap_view){data,         shape->n,     shape->out.h, shape->out.w,
                      shape->out.c, shape->out.c, shape->type,  0};
}

bool rap_cuda_conv_enqueue(rap_cuda *cuda, const void *subject, rap_error *error)
{
    const rap_cuda_conv *conv = subject;
    const rap_conv_shape *shape = &conv->shape;
    if (!conv->route->library->launch(cuda, conv->plan, conv->operands, error))
        return false;
    rap_args rest = {.params = {.parts = shape->parts & ~conv->route->parts, .factor = 1.0F}};
    rest.in[RAP_IN_X] = rest.out[0] = rap_conv_output_view(shape, conv->operands[RAP_CONV_Y]);
    rest.in[RAP_IN_ADD] = rap_conv_output_view(shape, conv->operands[RAP_CONV_ADD]);
    rest.in[RAP_IN_GATE] = rap_conv_output_view(shape, conv->operands[RAP_CONV_GATE]);
    rest.in[RAP_IN_SHIFT] =
        (rap_view){conv->exact_bias, 1, 1, 1, shape->out.c, shape->out.c, RAP_F32, 0};
    return !rest.params.parts || rap_cuda_kernel(cuda, RAP_STEP_POINTWISE, &rest, error);
}
