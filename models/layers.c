#include "models/layers.h"

#include <stdarg.h>
#include <stdio.h>

const char *rap_name(rap_builder *b, const char *format, ...)
{
    enum { LONGEST = 128 };
    char *name = rap_graph_alloc(b->graph, LONGEST, 1);
    if (!name)
        return "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, LONGEST, format, arguments);
    va_end(arguments);
    return name;
}

rap_tensor *rap_name_layer(rap_builder *b, const char *name, rap_tensor *input, rap_tensor *output)
{
    rap_network *network = b->network;
    const size_t length = strlen(name);
    rap_layer *layer = rap_graph_alloc(b->graph, 1, sizeof *layer);
    if (!layer)
        return output;
    /* The prefix of a block's parameters serves as its name. */
    name = length && name[length - 1] == '.' ? rap_name(b, "%.*s", (int)length - 1, name) : name;
    *layer = (rap_layer){name, .input = input, .output = output};
    *(network->layers ? &network->last_layer->next : &network->layers) = layer;
    network->last_layer = layer;
    return output;
}

void rap_note_skip(rap_builder *b, rap_tensor *branch, rap_node *sum, bool opens_stage)
{
    if (!rap_graph_ok(b->graph))
        return;
    rap_layer *layer = b->network->last_layer;
    layer->branch = branch;
    layer->sum = sum;
    layer->opens_stage = opens_stage;
}

rap_tensor *rap_end_block(rap_builder *b, const char *name, rap_tensor *input, rap_tensor *branch,
                          rap_tensor *shortcut, rap_activator *activate, bool opens_stage)
{
    rap_tensor *x = rap_add(b->graph, branch, shortcut);
    rap_node *sum = b->graph->program->last;
    x = rap_name_layer(b, name, input, activate ? activate(b->graph, x) : x);
    rap_note_skip(b, branch, sum, opens_stage);
    return x;
}

const float *rap_parameter_of(rap_builder *b, const char *module, const char *kind, int d0, int d1,
                              int d2, int d3)
{
    const char *name = rap_name(b, "%s.%s", module, kind);
    const int64_t shape[4] = {d0, d1, d2, d3};
    return rap_graph_ok(b->graph)
               ? rap_weights_get(&b->model->weights, name, shape, &b->graph->error)
               : NULL;
}

static const float *vector_of(rap_builder *b, const char *module, const char *kind, int length)
{
    return rap_parameter_of(b, module, kind, length, 1, 1, 1);
}

rap_tensor *rap_conv_layer(rap_builder *b, const char *module, rap_tensor *x, int outputs,
                           rap_window window, bool bias)
{
    const float *weights =
        rap_parameter_of(b, module, "weight", outputs, x->c, window.height, window.width);
    return rap_conv(b->graph, x, outputs, 1, window, weights,
                    bias ? vector_of(b, module, "bias", outputs) : NULL);
}

rap_tensor *rap_grouped_conv(rap_builder *b, const char *module, rap_tensor *x, int outputs,
                             int groups, rap_window window)
{
    const float *weights =
        rap_parameter_of(b, module, "weight", outputs, x->c / groups, window.height, window.width);
    return rap_conv(b->graph, x, outputs, groups, window, weights, NULL);
}

rap_tensor *rap_linear(rap_builder *b, const char *module, rap_tensor *x, int outputs)
{
    return rap_conv_layer(b, module, x, outputs, rap_square_window(1, 1, 0), true);
}

rap_tensor *rap_layer_norm_of(rap_builder *b, const char *module, rap_tensor *x)
{
    const float *scale = vector_of(b, module, "weight", x->c);
    return rap_normalise_channels(b->graph, x, scale, vector_of(b, module, "bias", x->c),
                                  b->epsilon);
}

rap_tensor *rap_batch_norm(rap_builder *b, const char *module, rap_tensor *x)
{
    static const char *const kinds[] = {"weight", "bias", "running_mean", "running_var"};
    const float *vectors[RAP_COUNT(kinds)];
    for (size_t i = 0; i < RAP_COUNT(kinds); i++)
        vectors[i] = vector_of(b, module, kinds[i], x->c);
    return rap_standardise(b->graph, x, vectors, b->epsilon);
}

rap_tensor *rap_classifier_head(rap_builder *b, const char *module, rap_tensor *x)
{
    return rap_linear(b, module, rap_global_pool(b->graph, x), b->model->outputs);
}
