#include "models/onnx/import.h"

#include <stdlib.h>

#include "models/files/config.h"
#include "models/layers.h"
#include "models/onnx/constants.h"

enum { MOST_OPERANDS = 256, USUAL_SIZE = 224 };

typedef struct {
    const char *name;
    onnx_value constant; /* an initializer's */
} symbol;

typedef struct {
    rap_architecture architecture;
    const Onnx__Graph *graph;
    int64_t opset;
    symbol *symbols; /* sorted by name */
    size_t symbol_count;
    const onnx_operator **operators; /* by node */
    onnx_value *attached; /* by node: its attribute `value`, which becomes a last input */
    const char *input, *output;
} network;

static int by_name(const void *a, const void *b)
{
    return strcmp(((const symbol *)a)->name, ((const symbol *)b)->name);
}

static symbol *find_symbol(const network *net, const char *name)
{
    return bsearch(&(symbol){.name = name}, net->symbols, net->symbol_count, sizeof(symbol),
                   by_name);
}

static bool import_node(const network *net, size_t index, onnx_value *values, onnx_node node)
{
    const Onnx__Node *proto = node.proto = net->graph->node[index];
    const onnx_operator *op = net->operators[index];
    onnx_value *in[MOST_OPERANDS + 1], *out[MOST_OPERANDS], attached = net->attached[index],
                                                            unnamed;
    for (; node.input_count < proto->n_input; node.input_count++) {
        const char *name = proto->input[node.input_count];
        const symbol *s = find_symbol(net, name);
        in[node.input_count] = *name && s ? &values[s - net->symbols] : NULL;
        if (*name && (!in[node.input_count] || !onnx_is_defined(in[node.input_count])))
            return node_fail(&node, "its input '%s' is not available", name);
    }
    if (onnx_is_defined(&attached))
        in[node.input_count++] = &attached;
    for (size_t i = 0; i < op->least_inputs; i++)
        if (i >= node.input_count || !in[i])
            return node_fail(&node, "an input is missing");
    for (; node.output_count < proto->n_output; node.output_count++) {
        const char *name = proto->output[node.output_count];
        out[node.output_count] = *name ? &values[find_symbol(net, name) - net->symbols] : &unnamed;
    }
    node.in = in;
    node.out = out;
    node.variant = op->variant;
    node.is_last = strcmp(proto->output[0], net->output) == 0;
    return op->import(&node) && rap_graph_ok(node.graph) &&
           (onnx_count(&out[0]->shape) >= 0 || node_fail(&node, "its result is too large"));
}

static rap_tensor *build(rap_builder *b, const void *variant, rap_tensor *x)
{
    const network *net = variant;
    rap_graph *graph = b->graph;
    onnx_space space = {.graph = graph};
    onnx_value *values = rap_graph_ok(graph) ? rap_pool_alloc(&space.scratch, net->symbol_count,
                                                              sizeof *values, &graph->error)
                                             : NULL;
    if (!values)
        return x;
    for (size_t i = 0; i < net->symbol_count; i++)
        values[i] = net->symbols[i].constant;
    values[find_symbol(net, net->input) - net->symbols] =
        onnx_of_tensor((onnx_shape){4, {1, 3, x->h, x->w}}, 1, x);

    const onnx_node common = {.space = &space,
                              .graph = graph,
                              .opset = net->opset,
                              .model_pool = &b->model->weights.pool};
    for (size_t i = 0; i < net->graph->n_node && rap_graph_ok(graph); i++) {
        const Onnx__Node *node = net->graph->node[i];
        const char *name = node->name ? node->name : node->output[0];
        const rap_node *before = graph->program->last;
        if (!import_node(net, i, values, common))
            rap_error_prefix(&graph->error, "node '%s' (%s)", name, node->op_type);
        else if (before->next)
            rap_name_layer(b, name, before->next->in[0], graph->program->last->out[0]);
    }
    onnx_value *logits = &values[find_symbol(net, net->output) - net->symbols];
    if (!logits->tensor || logits->shape.rank < 2 ||
        onnx_count(&logits->shape) != logits->shape.dims[1])
        rap_graph_fail(graph, "its first output is not one row of logits for each image");
    else
        x = rap_convert(graph, onnx_tensor(&space, logits, 1), RAP_F32);
    if (!b->model->outputs && rap_graph_ok(graph))
        rap_model_set_outputs(b->model, x->c);
    rap_pool_free(&space.scratch);
    return x;
}

static const onnx_operator *find_operator(const Onnx__Node *node)
{
    static const onnx_operator *const tables[] = {onnx_movements, onnx_arithmetic, onnx_layers};
    if (!node->op_type || (node->domain && *node->domain && strcmp(node->domain, "ai.onnx") != 0))
        return NULL;
    for (size_t i = 0; i < RAP_COUNT(tables); i++)
        for (const onnx_operator *op = tables[i]; op->name; op++)
            if (strcmp(op->name, node->op_type) == 0)
                return op;
    return NULL;
}

static bool read_node(network *net, size_t index, onnx_store *store, rap_error *error)
{
    const Onnx__Node *node = net->graph->node[index];
    const char *name = node->name ? node->name : "", *type = node->op_type ? node->op_type : "";
    if (!(net->operators[index] = find_operator(node)))
        return rap_fail(error, RAP_INPUT, "node '%s' has the unsupported operator %s%s", name, type,
                        strstr(type, "Sequence") || strcmp(type, "Loop") == 0
                            ? "; try exporting with dynamo=False"
                            : "");
    if (node->n_output < 1 || node->n_output > MOST_OPERANDS || node->n_input > MOST_OPERANDS)
        return rap_fail(error, RAP_INPUT, "node '%s' has no output, or too many operands", name);
    for (size_t i = 0; i < node->n_output; i++)
        if (*node->output[i])
            net->symbols[net->symbol_count++].name = node->output[i];
    return strncmp(type, "Constant", 8) != 0 || !node->n_attribute ||
           onnx_read_attribute(store, node->attribute[0], &net->attached[index], error) ||
           rap_fail_in(error, "node '%s'", name);
}

/* The image is the one input that is no initializer. Its declared size, if any, is returned. */
static bool read_input(network *net, int *size, rap_error *error)
{
    const Onnx__Graph *graph = net->graph;
    const Onnx__Port *image = NULL;
    size_t count = 0;
    qsort(net->symbols, net->symbol_count, sizeof *net->symbols, by_name);
    for (size_t i = 0; i < graph->n_input; i++)
        if (graph->input[i]->name && !find_symbol(net, graph->input[i]->name) && count++ == 0)
            image = graph->input[i];
    const Onnx__Shape *shape =
        image && image->type && image->type->tensor_type ? image->type->tensor_type->shape : NULL;
    if (count != 1 || !shape || shape->n_dim != 4 ||
        (shape->dim[1]->has_value && shape->dim[1]->value != 3))
        return rap_fail(error, RAP_INPUT,
                        "it must have one input, of the shape [batch, 3, height, width]");
    const int64_t height = shape->dim[2]->value;
    *size = height > 0 && height <= 4096 ? (int)height : USUAL_SIZE;
    net->symbols[net->symbol_count++].name = net->input = image->name;
    return true;
}

static bool read_graph(network *net, onnx_store *store, rap_error *error)
{
    const Onnx__Graph *graph = net->graph;
    size_t names = graph->n_initializer + 1;
    for (size_t i = 0; i < graph->n_node; i++)
        names += graph->node[i]->n_output;
    if (!(net->symbols = rap_pool_alloc(store->pool, names, sizeof *net->symbols, error)) ||
        !(net->operators = (const onnx_operator **)rap_pool_alloc(store->pool, graph->n_node,
                                                                  sizeof(void *), error)) ||
        !(net->attached = rap_pool_alloc(store->pool, graph->n_node, sizeof *net->attached, error)))
        return false;
    for (size_t i = 0; i < graph->n_initializer; i++) {
        symbol *s = &net->symbols[net->symbol_count++];
        s->name = graph->initializer[i]->name ? graph->initializer[i]->name : "";
        if (!onnx_read_tensor(store, graph->initializer[i], &s->constant, error))
            return rap_fail_in(error, "tensor '%s'", s->name);
    }
    if (!read_input(net, &net->architecture.size, error))
        return false;
    for (size_t i = 0; i < graph->n_node; i++)
        if (!read_node(net, i, store, error))
            return false;
    qsort(net->symbols, net->symbol_count, sizeof *net->symbols, by_name);
    for (size_t i = 1; i < net->symbol_count; i++)
        if (by_name(&net->symbols[i - 1], &net->symbols[i]) == 0)
            return rap_fail(error, RAP_INPUT, "'%s' is defined twice", net->symbols[i].name);
    net->output = graph->n_output ? graph->output[0]->name : NULL;
    return (net->output && find_symbol(net, net->output)) ||
           rap_fail(error, RAP_INPUT, "it has no output");
}

static bool read_metadata(const Onnx__Model *file, const char *key, float values[3])
{
    for (size_t i = 0; i < file->n_metadata_props; i++) {
        const Onnx__Pair *pair = file->metadata_props[i];
        if (!pair->key || !pair->value || strcasecmp(pair->key, key) != 0)
            continue;
        rap_error ignored;
        json_t *list = rap_json_parse(pair->value, strlen(pair->value), 0, &ignored);
        const bool ok = rap_read_triple(list, values);
        json_decref(list);
        return ok;
    }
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

static bool read_model(rap_model *model, const char *data, size_t size, const char *folder,
                       rap_error *error)
{
    onnx_store store = {.pool = &model->weights.pool, .folder = folder};
    const Onnx__Model *file = onnx__model__unpack(
        &(ProtobufCAllocator){pool_alloc, pool_free, store.pool}, size, (const uint8_t *)data);
    if (!file || !file->graph)
        return rap_fail(error, RAP_INPUT, "not an ONNX file, or a truncated one");
    network *net = rap_pool_alloc(store.pool, 1, sizeof *net, error);
    if (!net || !rap_digest_of(data, size, &store.digest, error))
        return false;
    *net = (network){.architecture = {.name = "onnx", .build = build, .variant = net},
                     .graph = file->graph};
    for (size_t i = 0; i < file->n_opset_import; i++)
        if (!file->opset_import[i]->domain || !*file->opset_import[i]->domain)
            net->opset = file->opset_import[i]->version;
    model->architecture = &net->architecture;
    if (!read_graph(net, &store, error))
        return false;
    model->size = net->architecture.size;
    if (!rap_model_accepts(model, model->size, model->size, error))
        return false;
    /* A declared size is only what the exporter saw. It binds if the graph takes no larger one. */
    rap_error ignored;
    net->architecture.fixed_size =
        !rap_model_accepts(model, model->size + 64, model->size + 64, &ignored);
    memcpy(model->sha256, store.digest.hex, sizeof model->sha256);
    memcpy(model->graph_sha256, store.digest.hex, sizeof model->graph_sha256);
    if (!read_metadata(file, "mean", model->mean) || !read_metadata(file, "std", model->std))
        model->std[0] = 0.0F;
    return true;
}

rap_model *rap_onnx_parse(const char *name, const char *data, size_t size, const char *folder,
                          rap_error *error)
{
    rap_model *model = rap_model_of(name, &(rap_architecture){0}, error);
    if (model)
        rap_model_set_outputs(model, 0);
    if (model && read_model(model, data, size, folder, error))
        return model;
    rap_model_free(model);
    return NULL;
}
