#include "models/onnx/import.h"

#include "models/layers.h"
#include "models/onnx/input.h"

/* What a symbol stands for while one program is built. */
typedef struct {
    onnx_value value;
    bool probabilities; /* it is made of softmaxes' results alone, with no layer after them */
} slot;

static slot *slot_of(const onnx_network *net, slot *slots, const char *name)
{
    const onnx_symbol *symbol = onnx_find_symbol(net, name);
    return symbol ? &slots[symbol - net->symbols] : NULL;
}

static bool gives_probabilities(const onnx_network *net, const onnx_step *step, slot *slots)
{
    if (strcmp(step->op->name, "Softmax") == 0)
        return !step->is_final;
    for (size_t i = 0; i < step->proto->n_input; i++) {
        const slot *input = slot_of(net, slots, step->proto->input[i]);
        if (input && input->value.tensor && !input->probabilities)
            return false;
    }
    return !onnx_is_among(step->op->name, "Conv Gemm MatMul Einsum");
}

static bool import_node(const onnx_network *net, const onnx_step *step, slot *slots, onnx_node node)
{
    const Onnx__Node *proto = node.proto = step->proto;
    onnx_value *in[ONNX_MAX_OPERANDS + 1], *out[ONNX_MAX_OPERANDS];
    onnx_value attached = step->attached, unnamed = {0};
    for (; node.input_count < proto->n_input; node.input_count++) {
        const char *name = proto->input[node.input_count];
        slot *input = slot_of(net, slots, name);
        if (input && !onnx_is_defined(&input->value))
            return node_fail(&node, "its input '%s' is not available", name);
        in[node.input_count] = input ? &input->value : NULL;
    }
    if (onnx_is_defined(&attached))
        in[node.input_count++] = &attached;
    for (size_t i = 0; i < step->op->least_inputs; i++)
        if (i >= node.input_count || !in[i])
            return node_fail(&node, "an input is missing");
    const bool probabilities = gives_probabilities(net, step, slots);
    out[0] = &unnamed;
    for (; node.output_count < proto->n_output; node.output_count++) {
        slot *output = slot_of(net, slots, proto->output[node.output_count]);
        out[node.output_count] = output ? &output->value : &unnamed;
        if (output)
            output->probabilities = probabilities;
    }
    node.in = in;
    node.out = out;
    node.variant = step->op->variant;
    node.is_last = strcmp(proto->output[0], net->output) == 0;
    node.is_final = step->is_final;
    return step->op->import(&node) && rap_graph_ok(node.graph) &&
           (onnx_count(&out[0]->shape) >= 0 || node_fail(&node, "its result is too large"));
}

static rap_tensor *read_logits(onnx_space *space, rap_model *model, slot *output)
{
    rap_graph *graph = space->graph;
    onnx_value *logits = &output->value;
    const int64_t count = onnx_count(&logits->shape);
    int axis = logits->shape.rank - 1;
    while (axis > 0 && logits->shape.dims[axis] != count)
        axis--;
    if (!logits->tensor || axis < 0 || logits->shape.dims[axis] != count)
        rap_graph_fail(graph, "its output is not one row of logits for each image");
    else if (output->probabilities)
        rap_graph_fail(graph, "its output is computed from a softmax's probabilities, on which "
                              "attacks stall; export a model that returns logits");
    else if (model->outputs && count != model->outputs)
        rap_graph_fail(graph, "it has %ld outputs at this size of image, and %d at another",
                       (long)count, model->outputs);
    if (!rap_graph_ok(graph))
        return NULL;
    if (!model->outputs)
        rap_model_set_outputs(model, (int)count);
    return rap_convert(graph, onnx_tensor(space, logits, axis), RAP_F32);
}

static rap_tensor *build(rap_builder *b, const void *variant, rap_tensor *x)
{
    const onnx_network *net = variant;
    rap_graph *graph = b->graph;
    onnx_space space = {.graph = graph};
    slot *slots = rap_graph_ok(graph) ? rap_pool_alloc(&space.scratch, net->symbol_count,
                                                       sizeof *slots, &graph->error)
                                      : NULL;
    if (!slots)
        return x;
    for (size_t i = 0; i < net->symbol_count; i++)
        slots[i].value = net->symbols[i].constant;
    onnx_input_value(&space, net, b->model, x, &slot_of(net, slots, net->input->name)->value);

    const onnx_node common = {.space = &space,
                              .graph = graph,
                              .opset = net->opset,
                              .model_pool = &b->model->weights.pool};
    for (size_t i = 0; i < net->graph->n_node && rap_graph_ok(graph); i++) {
        if (!net->steps[i].op)
            continue;
        const Onnx__Node *node = net->steps[i].proto;
        const char *name = node->name ? node->name : node->output[0];
        const rap_node *before = graph->program->last;
        if (!import_node(net, &net->steps[i], slots, common))
            rap_error_prefix(&graph->error, "node '%s' (%s)", name, node->op_type);
        else if (before->next)
            rap_name_layer(b, name, before->next->in[0], graph->program->last->out[0]);
    }
    rap_tensor *logits = read_logits(&space, b->model, slot_of(net, slots, net->output));
    rap_pool_free(&space.scratch);
    return logits ? logits : x;
}

/* Builds the graph once, which checks it and finds its classes. Where a side is symbolic, the first
 * of the usual sizes that it takes becomes the model's. */
static bool try_sizes(rap_model *model, rap_error *error)
{
    static const int usual[] = {224, 32, 28, 64, 96, 128, 256, 299, 384};
    const bool fixed = model->fixed_height && model->fixed_width;
    model->size = fixed ? rap_model_fixed_size(model) : usual[0];
    if (rap_model_accepts(model, model->size, model->size, error))
        return true;
    rap_error other = *error;
    for (size_t i = 1; i < RAP_COUNT(usual) && !fixed && other.status == RAP_INPUT; i++) {
        model->size = usual[i];
        if (rap_model_accepts(model, model->size, model->size, &other))
            return true;
    }
    if (other.status != RAP_INPUT)
        *error = other;
    return false;
}

static void *pool_alloc(void *pool, size_t size)
{
    rap_error ignored;
    return rap_pool_alloc(pool, 1, size, &ignored);
}

static void pool_free(void *pool, void *memory)
{
    (void)pool, (void)memory;
}

/* The earliest files name none, and mean the first. */
static int64_t operator_set(const Onnx__Model *file)
{
    for (size_t i = 0; i < file->n_opset_import; i++) {
        const char *domain = file->opset_import[i]->domain;
        if (!domain || !*domain || strcmp(domain, "ai.onnx") == 0)
            return file->opset_import[i]->version;
    }
    return 1;
}

static bool read_model(rap_model *model, const char *data, size_t size, const char *path,
                       rap_onnx_scaling *scaling, rap_error *error)
{
    onnx_store store = {.pool = &model->weights.pool, .path = path};
    const Onnx__Model *file = onnx__model__unpack(
        &(ProtobufCAllocator){pool_alloc, pool_free, store.pool}, size, (const uint8_t *)data);
    if (!file || !file->graph)
        return rap_fail(error, RAP_INPUT, "not an ONNX file, or a truncated one");
    onnx_network *net = rap_pool_alloc(store.pool, 1, sizeof *net, error);
    if (!net || !rap_digest_of(data, size, &store.digest, error))
        return false;
    *net = (onnx_network){.architecture = {.name = "onnx", .build = build, .variant = net},
                          .graph = file->graph,
                          .opset = operator_set(file)};
    model->architecture = &net->architecture;
    if (!onnx_read_network(net, &store, error) || !onnx_read_input(net, model, error) ||
        !try_sizes(model, error))
        return false;
    net->architecture.size = model->size;
    rap_digest graph;
    if (!onnx_read_metadata(file, net, model, scaling, error) ||
        !onnx_hash_network(net, &graph, error))
        return false;
    memcpy(model->sha256, store.digest.hex, sizeof model->sha256);
    memcpy(model->graph_sha256, graph.hex, sizeof model->graph_sha256);
    return true;
}

rap_model *rap_onnx_parse(const char *name, const char *data, size_t size, const char *path,
                          rap_onnx_scaling *scaling, rap_error *error)
{
    rap_model *model = rap_model_of(name, &(rap_architecture){0}, error);
    if (model)
        rap_model_set_outputs(model, 0);
    if (model && read_model(model, data, size, path, scaling, error))
        return model;
    rap_model_free(model);
    return NULL;
}
