#include "host/cpu/conv.h"

#include <oneapi/dnnl/dnnl_debug.h>
#include <stdlib.h>

#include "host/cpu/int8.h"

enum { MOST_ARGUMENTS = 8 };

typedef struct {
    int count;
    dnnl_exec_arg_t list[MOST_ARGUMENTS]; /* the workspace and the input come first */
    rap_view rounded; /* the input, if it is rounded to bytes in the workspace */
    float scale;      /* of those */
} arguments;

struct rap_cpu_conv {
    dnnl_primitive_desc_t description;
    dnnl_primitive_t primitive;
    uint64_t filter_key;
    void *weights;
    float *bias, *scales;
    bool non_negative;
    size_t scratch_bytes;
    rap_cpu_conv *next;
    int lane_count;
    arguments lanes[];
};

/* What is needed only while a convolution is described. */
typedef struct {
    dnnl_memory_desc_t input, output, weights, bias;
    dnnl_post_ops_t post_ops;
    dnnl_primitive_attr_t attributes;
} draft;

bool rap_dnnl_ok(dnnl_status_t status, const char *doing, rap_error *error)
{
    return status == dnnl_success ||
           rap_fail(error, RAP_SYSTEM, "oneDNN cannot %s: %s", doing, dnnl_status2str(status));
}

#define TRY(call)                                                                                  \
    do {                                                                                           \
        const dnnl_status_t status = (call);                                                       \
        if (status != dnnl_success)                                                                \
            return status;                                                                         \
    } while (0)

static dnnl_data_type_t data_type(const rap_step *step)
{
    return step->args.out[0].type == RAP_BF16 ? dnnl_bf16 : dnnl_f32;
}

static dnnl_data_type_t operand_type(const rap_step *step, bool non_negative)
{
    return rap_int8_applies(step) ? (non_negative ? dnnl_u8 : dnnl_s8) : data_type(step);
}

static dnnl_dim_t pixels_of(const rap_view *view)
{
    return (dnnl_dim_t)view->n * view->h * view->w;
}

/* With AVX2, oneDNN's matrix product beats its 1x1 convolution on few pixels, and on long rows by
 * up to a factor of two. */
static bool runs_as_product(const rap_cpu *cpu, const rap_step *step)
{
    const rap_window single = {.height = 1, .width = 1, .stride = 1};
    const rap_view *input = &step->args.in[RAP_IN_X];
    return !cpu->has_avx512 && step->kind == RAP_STEP_CONV && step->filter.groups == 1 &&
           memcmp(&step->args.params.window, &single, sizeof single) == 0 &&
           operand_type(step, false) == dnnl_f32 && (input->c >= 2048 || pixels_of(input) <= 32);
}

/* oneDNN reads the weights anew for each image. A window of one row never reaches the next image,
 * so there the micro-batch can go as one tall image. */
static bool can_stack(const rap_step *step)
{
    const rap_window *w = &step->args.params.window;
    const int in = step->args.in[RAP_IN_X].h, out = step->args.out[0].h;
    return w->height == 1 && w->top == 0 && w->bottom == 0 &&
           (step->kind == RAP_STEP_CONV ? in == out * w->stride : out == in * w->stride);
}

static dnnl_status_t describe_view(dnnl_data_type_t type, const rap_view *view, bool stacked,
                                   dnnl_memory_desc_t *layout)
{
    const dnnl_dim_t stack = stacked ? view->n : 1;
    const dnnl_dims_t dims = {view->n / stack, view->c, stack * view->h, view->w};
    return dnnl_memory_desc_create_with_tag(layout, 4, dims, type, dnnl_nhwc);
}

/* A backward step is oneDNN's deconvolution, which unlike its backward pass takes post-ops. That
 * calls our inputs its outputs. */
static dnnl_status_t describe_weights(const rap_cpu *cpu, const rap_step *step, bool as_packed,
                                      dnnl_memory_desc_t *layout)
{
    const rap_filter_shape shape = rap_filter_packed_shape(&step->filter);
    if (runs_as_product(cpu, step))
        return dnnl_memory_desc_create_with_tag(
            layout, 2, (dnnl_dims_t){shape.inputs, shape.outputs}, dnnl_f32,
            as_packed ? dnnl_ba : dnnl_format_tag_any);
    const bool backward = step->kind == RAP_STEP_CONV_BACKWARD;
    const dnnl_dim_t groups = step->filter.groups, members = shape.outputs / groups;
    const dnnl_dim_t row = (dnnl_dim_t)shape.width * shape.inputs, member = shape.height * row;
    const dnnl_dims_t dims = {groups, backward ? shape.inputs : members,
                              backward ? members : shape.inputs, shape.height, shape.width};
    const dnnl_dims_t strides = {members * member, backward ? 1 : member, backward ? member : 1,
                                 row, shape.inputs};
    const int skip = groups == 1;
    return as_packed
               ? dnnl_memory_desc_create_with_strides(layout, 5 - skip, dims + skip,
                                                      operand_type(step, false), strides + skip)
               : dnnl_memory_desc_create_with_tag(layout, 5 - skip, dims + skip,
                                                  operand_type(step, false), dnnl_format_tag_any);
}

static dnnl_status_t describe_matrices(const rap_step *step, const rap_view *view, bool transposed,
                                       dnnl_memory_desc_t *layout)
{
    const dnnl_dims_t dims = {view->n, view->h, transposed ? view->c : view->w,
                              transposed ? view->w : view->c};
    return dnnl_memory_desc_create_with_tag(layout, 4, dims, data_type(step),
                                            transposed ? dnnl_abdc : dnnl_abcd);
}

static bool adds_in_place(const rap_args *args)
{
    return args->in[RAP_IN_ADD].data == args->out[0].data;
}

static dnnl_status_t describe_parts(draft *d, const rap_args *args)
{
    const unsigned parts = args->params.parts;
    TRY(dnnl_post_ops_create(&d->post_ops));
    if (parts & RAP_PART_ADD)
        TRY(adds_in_place(args)
                ? dnnl_post_ops_append_sum(d->post_ops, 1.0F, 0, dnnl_data_type_undef)
                : dnnl_post_ops_append_binary(d->post_ops, dnnl_binary_add, d->output));
    if (parts & RAP_PART_RELU)
        TRY(dnnl_post_ops_append_eltwise(d->post_ops, dnnl_eltwise_relu, 0.0F, 0.0F));
    TRY(dnnl_primitive_attr_create(&d->attributes));
    TRY(dnnl_primitive_attr_set_post_ops(d->attributes, d->post_ops));
    /* Lanes run one primitive at the same time, so each brings its own workspace. */
    TRY(dnnl_primitive_attr_set_scratchpad_mode(d->attributes, dnnl_scratchpad_mode_user));
    TRY(dnnl_primitive_attr_set_fpmath_mode(d->attributes, dnnl_fpmath_mode_strict));
    return dnnl_primitive_attr_set_deterministic(d->attributes, 1);
}

static dnnl_status_t describe_matmul(const rap_cpu *cpu, const rap_step *step, draft *d,
                                     rap_cpu_conv *conv)
{
    const rap_args *args = &step->args;
    TRY(describe_matrices(step, &args->in[RAP_IN_X], args->params.transposed[0], &d->input));
    TRY(describe_matrices(step, &args->in[RAP_IN_MATRIX], args->params.transposed[1], &d->weights));
    TRY(describe_matrices(step, &args->out[0], false, &d->output));
    TRY(describe_parts(d, args));
    return dnnl_matmul_primitive_desc_create(&conv->description, cpu->engine, d->input, d->weights,
                                             NULL, d->output, d->attributes);
}

static dnnl_status_t describe_rows(dnnl_dim_t rows, int columns, dnnl_memory_desc_t *layout)
{
    return dnnl_memory_desc_create_with_tag(layout, 2, (dnnl_dims_t){rows, columns}, dnnl_f32,
                                            dnnl_ab);
}

static dnnl_status_t describe_product(const rap_cpu *cpu, const rap_step *step, draft *d,
                                      rap_cpu_conv *conv)
{
    const rap_view *output = &step->args.out[0];
    const dnnl_dim_t pixels = pixels_of(output);
    TRY(describe_rows(pixels, step->args.in[RAP_IN_X].c, &d->input));
    TRY(describe_rows(pixels, output->c, &d->output));
    TRY(describe_weights(cpu, step, false, &d->weights));
    if (step->filter.bias)
        TRY(describe_rows(1, output->c, &d->bias));
    TRY(describe_parts(d, &step->args));
    return dnnl_matmul_primitive_desc_create(&conv->description, cpu->engine, d->input, d->weights,
                                             d->bias, d->output, d->attributes);
}

static dnnl_status_t describe(const rap_cpu *cpu, const rap_step *step, draft *d,
                              rap_cpu_conv *conv)
{
    const rap_view *input = &step->args.in[RAP_IN_X], *output = &step->args.out[0];
    const bool stacked = can_stack(step);
    TRY(describe_view(operand_type(step, step->non_negative), input, stacked, &d->input));
    TRY(describe_view(data_type(step), output, stacked, &d->output));
    TRY(describe_weights(cpu, step, false, &d->weights));
    if (step->filter.bias)
        TRY(dnnl_memory_desc_create_with_tag(&d->bias, 1, (dnnl_dims_t){output->c}, dnnl_f32,
                                             dnnl_a));
    TRY(describe_parts(d, &step->args));
    if (rap_int8_applies(step)) {
        TRY(dnnl_primitive_attr_set_scales_mask(d->attributes, DNNL_ARG_SRC, 0));
        TRY(dnnl_primitive_attr_set_scales_mask(d->attributes, DNNL_ARG_WEIGHTS, 1));
    }

    const rap_window *w = &step->args.params.window;
    const dnnl_dims_t strides = {w->stride, w->stride}, dilation = {0, 0};
    const dnnl_dims_t before = {w->top, w->left}, after = {w->bottom, w->right};
    if (step->kind == RAP_STEP_CONV)
        return dnnl_convolution_forward_primitive_desc_create(
            &conv->description, cpu->engine, dnnl_forward_inference, dnnl_convolution_direct,
            d->input, d->weights, d->bias, d->output, strides, dilation, before, after,
            d->attributes);
    return dnnl_deconvolution_forward_primitive_desc_create(
        &conv->description, cpu->engine, dnnl_forward_inference, dnnl_deconvolution_direct,
        d->input, d->weights, d->bias, d->output, strides, dilation, before, after, d->attributes);
}

static dnnl_status_t create_primitive(const rap_cpu *cpu, const rap_step *step, rap_cpu_conv *conv)
{
    draft d = {0};
    const dnnl_status_t status =
        (step->kind == RAP_STEP_MATMUL
             ? describe_matmul
             : (runs_as_product(cpu, step) ? describe_product : describe))(cpu, step, &d, conv);
    dnnl_primitive_attr_destroy(d.attributes);
    dnnl_post_ops_destroy(d.post_ops);
    dnnl_memory_desc_destroy(d.input);
    dnnl_memory_desc_destroy(d.output);
    dnnl_memory_desc_destroy(d.weights);
    dnnl_memory_desc_destroy(d.bias);
    return status == dnnl_success ? dnnl_primitive_create(&conv->primitive, conv->description)
                                  : status;
}

static const_dnnl_memory_desc_t layout_of(const rap_cpu_conv *conv, int argument)
{
    return dnnl_primitive_desc_query_md(conv->description, dnnl_query_exec_arg_md, argument);
}

static dnnl_status_t add_argument(const rap_cpu *cpu, arguments *to, int argument,
                                  const_dnnl_memory_desc_t layout, void *data)
{
    to->list[to->count].arg = argument;
    TRY(dnnl_memory_create(&to->list[to->count].memory, layout, cpu->engine, data));
    to->count++;
    return dnnl_success;
}

static void destroy_arguments(arguments *list)
{
    while (list->count > 0)
        dnnl_memory_destroy(list->list[--list->count].memory);
}

static dnnl_status_t reorder_weights(const rap_cpu *cpu, const rap_step *step, void *packed,
                                     rap_cpu_conv *conv)
{
    const_dnnl_memory_desc_t to = layout_of(conv, DNNL_ARG_WEIGHTS);
    dnnl_memory_desc_t from = NULL;
    dnnl_primitive_desc_t description = NULL;
    dnnl_primitive_t reorder = NULL;
    arguments list = {0};
    dnnl_status_t status = describe_weights(cpu, step, true, &from);
    if (status == dnnl_success)
        status = dnnl_reorder_primitive_desc_create(&description, from, cpu->engine, to,
                                                    cpu->engine, NULL);
    if (status == dnnl_success)
        status = dnnl_primitive_create(&reorder, description);
    if (status == dnnl_success)
        status = add_argument(cpu, &list, DNNL_ARG_FROM, from, packed);
    if (status == dnnl_success)
        status = add_argument(cpu, &list, DNNL_ARG_TO, to, conv->weights);
    if (status == dnnl_success)
        status = dnnl_primitive_execute(reorder, cpu->streams[0], list.count, list.list);
    destroy_arguments(&list);
    dnnl_primitive_destroy(reorder);
    dnnl_primitive_desc_destroy(description);
    dnnl_memory_desc_destroy(from);
    return status;
}

static bool load_filter(rap_cpu *cpu, const rap_step *step, rap_cpu_conv *conv, rap_error *error)
{
    const rap_filter *filter = &step->filter;
    const_dnnl_memory_desc_t layout = layout_of(conv, DNNL_ARG_WEIGHTS);
    conv->filter_key = rap_filter_key(filter) + step->kind;
    for (const rap_cpu_conv *other = conv->next; other; other = other->next)
        if (other->filter_key == conv->filter_key &&
            dnnl_memory_desc_equal(layout, layout_of(other, DNNL_ARG_WEIGHTS))) {
            conv->weights = other->weights;
            conv->bias = other->bias;
            conv->scales = other->scales;
            return true;
        }

    if (filter->bias) {
        const size_t size = filter->outputs * sizeof *conv->bias;
        if (!(conv->bias = rap_host_alloc(&cpu->host.base, size, error)))
            return false;
        memcpy(conv->bias, filter->bias, size);
    }
    if (rap_int8_applies(step) &&
        !(conv->scales =
              rap_host_alloc(&cpu->host.base, step->args.out[0].c * sizeof *conv->scales, error)))
        return false;
    const rap_type type = conv->scales ? RAP_F32 : step->args.out[0].type;
    conv->weights = rap_host_alloc(&cpu->host.base, dnnl_memory_desc_get_size(layout), error);
    const size_t count = rap_filter_count(filter), size = rap_type_size(type);
    void *packed = rap_alloc(count, size + (conv->scales ? 1 : 0), error);
    if (!conv->weights || !packed) {
        free(packed);
        return false;
    }
    uint8_t *operand = (uint8_t *)packed + (conv->scales ? count * size : 0);
    rap_filter_pack(filter, type, packed);
    if (conv->scales)
        rap_int8_weights(step, cpu->has_vnni, packed, operand, conv->scales);
    const bool ok = rap_dnnl_ok(reorder_weights(cpu, step, operand, conv), "pack weights", error);
    free(packed);
    return ok;
}

static dnnl_status_t add_scales(const rap_cpu *cpu, arguments *to, int argument, int count,
                                float *scales)
{
    dnnl_memory_desc_t layout = NULL;
    TRY(dnnl_memory_desc_create_with_tag(&layout, 1, (dnnl_dims_t){count}, dnnl_f32, dnnl_a));
    const dnnl_status_t status =
        add_argument(cpu, to, DNNL_ARG_ATTR_SCALES | argument, layout, scales);
    dnnl_memory_desc_destroy(layout);
    return status;
}

static dnnl_status_t bind_lane(const rap_cpu *cpu, const rap_step *step, rap_cpu_conv *conv,
                               int lane)
{
    const rap_args args = rap_lane_args(&step->args, lane, NULL);
    const struct {
        int argument;
        void *data;
    } operands[] = {{DNNL_ARG_SRC, args.in[RAP_IN_X].data},
                    {DNNL_ARG_DST, args.out[0].data},
                    {DNNL_ARG_WEIGHTS, conv->weights ? conv->weights : args.in[RAP_IN_MATRIX].data},
                    {DNNL_ARG_BIAS, conv->bias},
                    {DNNL_ARG_ATTR_MULTIPLE_POST_OP(0) | DNNL_ARG_SRC_1,
                     adds_in_place(&args) ? NULL : args.in[RAP_IN_ADD].data}};
    arguments *list = &conv->lanes[lane];
    TRY(add_argument(cpu, list, DNNL_ARG_SCRATCHPAD, layout_of(conv, DNNL_ARG_SCRATCHPAD), NULL));
    for (size_t i = 0; i < RAP_COUNT(operands); i++)
        if (operands[i].data)
            TRY(add_argument(cpu, list, operands[i].argument, layout_of(conv, operands[i].argument),
                             operands[i].data));
    if (!conv->scales)
        return dnnl_success;
    list->rounded = args.in[RAP_IN_X];
    TRY(add_scales(cpu, list, DNNL_ARG_SRC, 1, &list->scale));
    return add_scales(cpu, list, DNNL_ARG_WEIGHTS, args.out[0].c, conv->scales);
}

rap_cpu_conv *rap_cpu_conv_prepare(rap_cpu *cpu, const rap_step *step, int lanes, rap_error *error)
{
    rap_cpu_conv *conv =
        rap_pool_alloc(&cpu->host.pool, 1, sizeof *conv + lanes * sizeof *conv->lanes, error);
    if (!conv)
        return NULL;
    conv->lane_count = lanes;
    conv->next = cpu->convs;
    cpu->convs = conv;
    bool ok = rap_dnnl_ok(create_primitive(cpu, step, conv), "prepare a convolution", error) &&
              (step->kind == RAP_STEP_MATMUL || load_filter(cpu, step, conv, error));
    for (int lane = 0; ok && lane < lanes; lane++)
        ok = rap_dnnl_ok(bind_lane(cpu, step, conv, lane), "bind a convolution", error);
    if (!ok)
        return NULL;
    const rap_view *input = &step->args.in[RAP_IN_X];
    conv->non_negative = step->non_negative;
    conv->scratch_bytes = dnnl_memory_desc_get_size(layout_of(conv, DNNL_ARG_SCRATCHPAD));
    cpu->workspace_bytes =
        rap_max(cpu->workspace_bytes,
                conv->scratch_bytes + (conv->scales ? rap_pixel(input, 1, 0, 0) + 64 : 0));
    return conv;
}

dnnl_status_t rap_cpu_conv_run(const rap_cpu *cpu, rap_cpu_conv *conv, int lane, void *workspace,
                               bool alone)
{
    arguments *list = &conv->lanes[lane];
    TRY(dnnl_memory_set_data_handle(list->list[0].memory, workspace));
    if (conv->scales) {
        uint8_t *bytes = (uint8_t *)workspace + conv->scratch_bytes;
        bytes += -(uintptr_t)bytes % 64;
        list->scale = rap_int8_image(&list->rounded, conv->non_negative, bytes, alone);
        TRY(dnnl_memory_set_data_handle(list->list[1].memory, bytes));
    }
    return dnnl_primitive_execute(conv->primitive, cpu->streams[lane], list->count, list->list);
}

void rap_cpu_convs_destroy(rap_cpu *cpu)
{
    for (rap_cpu_conv *conv = cpu->convs; conv; conv = conv->next) {
        for (int lane = 0; lane < conv->lane_count; lane++)
            destroy_arguments(&conv->lanes[lane]);
        dnnl_primitive_destroy(conv->primitive);
        dnnl_primitive_desc_destroy(conv->description);
    }
}
