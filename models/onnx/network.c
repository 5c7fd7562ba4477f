#include "models/onnx/network.h"

#include <stdlib.h>

static int by_name(const void *a, const void *b)
{
    return strcmp(((const onnx_symbol *)a)->name, ((const onnx_symbol *)b)->name);
}

onnx_symbol *onnx_find_symbol(const onnx_network *net, const char *name)
{
    if (!name || !*name)
        return NULL;
    return bsearch(&(onnx_symbol){.name = name}, net->symbols, net->symbol_count,
                   sizeof *net->symbols, by_name);
}

/* The image is the one input that is no initializer. */
static bool find_input(onnx_network *net, rap_error *error)
{
    size_t count = 0;
    qsort(net->symbols, net->symbol_count, sizeof *net->symbols, by_name);
    for (size_t i = 0; i < net->graph->n_input; i++) {
        const Onnx__Port *port = net->graph->input[i];
        if (port->name && *port->name && !onnx_find_symbol(net, port->name) && count++ == 0)
            net->input = port;
    }
    if (count != 1)
        return rap_fail(error, RAP_INPUT, "it must have one input, the image, and has %zu", count);
    net->symbols[net->symbol_count++].name = net->input->name;
    return true;
}

static bool list_symbols(onnx_network *net, rap_pool *pool, rap_error *error)
{
    const Onnx__Graph *graph = net->graph;
    size_t names = graph->n_initializer + 1;
    for (size_t i = 0; i < graph->n_node; i++)
        names += graph->node[i]->n_output;
    net->symbols = rap_pool_alloc(pool, names, sizeof *net->symbols, error);
    if (!net->symbols)
        return false;
    for (size_t i = 0; i < graph->n_initializer; i++) {
        const Onnx__Tensor *tensor = graph->initializer[i];
        net->symbols[net->symbol_count++] =
            (onnx_symbol){.name = tensor->name ? tensor->name : "", .initializer = tensor};
    }
    if (!find_input(net, error))
        return false;
    for (size_t i = 0; i < graph->n_node; i++) {
        const Onnx__Node *node = net->steps[i].proto = graph->node[i];
        for (size_t k = 0; k < node->n_output; k++)
            if (*node->output[k])
                net->symbols[net->symbol_count++] =
                    (onnx_symbol){.name = node->output[k], .producer = &net->steps[i]};
    }
    qsort(net->symbols, net->symbol_count, sizeof *net->symbols, by_name);
    for (size_t i = 1; i < net->symbol_count; i++)
        if (by_name(&net->symbols[i - 1], &net->symbols[i]) == 0)
            return rap_fail(error, RAP_INPUT, "'%s' is defined twice", net->symbols[i].name);
    return true;
}

/* The output that is named "logits", or else the first. */
static bool find_output(onnx_network *net, rap_error *error)
{
    for (size_t i = 0; i < net->graph->n_output; i++) {
        const char *name = net->graph->output[i]->name;
        if (i == 0 || onnx_is_among(name, "logits"))
            net->output = name;
    }
    onnx_symbol *logits = onnx_find_symbol(net, net->output);
    if (!logits)
        return rap_fail(error, RAP_INPUT, "it has no output");
    logits->needed = true;
    return true;
}

static const onnx_operator *find_operator(const Onnx__Node *node)
{
    static const onnx_operator *const tables[] = {
        onnx_movements, onnx_arithmetic, onnx_activations, onnx_reductions,
        onnx_windows,   onnx_norms,      onnx_products,    onnx_resizes};
    if (!node->op_type || (node->domain && *node->domain && strcmp(node->domain, "ai.onnx") != 0))
        return NULL;
    for (size_t i = 0; i < RAP_COUNT(tables); i++)
        for (const onnx_operator *op = tables[i]; op->name; op++)
            if (strcmp(op->name, node->op_type) == 0)
                return op;
    return NULL;
}

/* What an operator that is not supported says about the model. */
static const char *explain(const char *type)
{
    if (strstr(type, "Sequence") || strcmp(type, "Loop") == 0)
        return "; try exporting with dynamo=False";
    if (strstr(type, "Random") || onnx_is_among(type, "Bernoulli Multinomial"))
        return ": the model draws random numbers, which cannot be reproduced";
    if (strstr(type, "Quantize") || strstr(type, "QLinear") ||
        onnx_is_among(type, "QGemm ConvInteger MatMulInteger"))
        return ": the file is quantised and has no gradient; use the model's file in floats";
    return strcmp(type, "If") == 0 ? ": the model branches while it runs" : "";
}

static bool read_step(onnx_step *step, onnx_store *store, rap_error *error)
{
    const Onnx__Node *node = step->proto;
    const char *name = node->name ? node->name : "", *type = node->op_type ? node->op_type : "";
    step->op = find_operator(node);
    if (!step->op)
        return rap_fail(error, RAP_INPUT, "node '%s' has the unsupported operator %s%s", name, type,
                        explain(type));
    if (node->n_output > ONNX_MAX_OPERANDS || node->n_input > ONNX_MAX_OPERANDS)
        return rap_fail(error, RAP_INPUT, "node '%s' has too many operands", name);
    for (size_t i = 0; i < node->n_attribute; i++) {
        const char *attribute = node->attribute[i]->name ? node->attribute[i]->name : "";
        /* consumed_inputs was a hint about memory. */
        if (!onnx_is_among(attribute, step->op->attributes) &&
            strcmp(attribute, "consumed_inputs") != 0)
            return rap_fail(error, RAP_INPUT, "node '%s' (%s) has the unsupported attribute '%s'",
                            name, type, attribute);
    }
    return strncmp(type, "Constant", 8) != 0 || !node->n_attribute ||
           onnx_read_attribute(store, node->attribute[0], &step->attached, error) ||
           rap_fail_in(error, "node '%s'", name);
}

static bool is_needed(const onnx_network *net, const Onnx__Node *node)
{
    for (size_t i = 0; i < node->n_output; i++) {
        const onnx_symbol *output = onnx_find_symbol(net, node->output[i]);
        if (output && output->needed)
            return true;
    }
    return false;
}

/* Other outputs, such as an ArgMax or an auxiliary head, need no support. */
static bool mark_needed(const onnx_network *net, rap_error *error)
{
    for (size_t i = net->graph->n_node; i-- > 0;) {
        const Onnx__Node *node = net->steps[i].proto;
        for (size_t k = 0, count = is_needed(net, node) ? node->n_input : 0; k < count; k++) {
            onnx_symbol *input = onnx_find_symbol(net, node->input[k]);
            if (*node->input[k] &&
                (!input || (input->producer && input->producer >= &net->steps[i])))
                return rap_fail(error, RAP_INPUT, "node '%s': its input '%s' is not available",
                                node->name ? node->name : "", node->input[k]);
            if (input)
                input->needed = true;
        }
    }
    return true;
}

/* The node that makes the first input of `step`, if any. */
static onnx_step *step_before(const onnx_network *net, const onnx_step *step)
{
    const onnx_symbol *input =
        step->proto->n_input ? onnx_find_symbol(net, step->proto->input[0]) : NULL;
    return input ? input->producer : NULL;
}

/* Follows the output back through what only rearranges it. A Log counts if it is of a Softmax. */
static void mark_final(const onnx_network *net)
{
    onnx_step *log = NULL;
    for (onnx_step *step = onnx_find_symbol(net, net->output)->producer; step;
         step = step_before(net, step)) {
        const char *type = step->op->name;
        if (strcmp(type, "Log") == 0 && !log) {
            log = step;
        } else if (onnx_is_among(type, "Softmax LogSoftmax Sigmoid")) {
            step->is_final = true;
            if (log && strcmp(type, "LogSoftmax") != 0)
                log->is_final = true;
        } else if (!onnx_is_among(type, "Identity Dropout Cast CastLike Reshape Flatten Squeeze "
                                        "Unsqueeze Transpose Expand Slice Gather")) {
            return;
        }
    }
}

bool onnx_passes_on(const onnx_step *step)
{
    return step->is_final || onnx_is_among(step->op->name, "Identity Dropout");
}

bool onnx_read_network(onnx_network *net, onnx_store *store, rap_error *error)
{
    const Onnx__Graph *graph = net->graph;
    net->steps = rap_pool_alloc(store->pool, graph->n_node, sizeof *net->steps, error);
    if (!net->steps || !list_symbols(net, store->pool, error) || !find_output(net, error) ||
        !mark_needed(net, error))
        return false;
    for (size_t i = 0; i < graph->n_initializer; i++) {
        onnx_symbol *s = onnx_find_symbol(net, graph->initializer[i]->name);
        if (s && s->needed && !onnx_read_tensor(store, s->initializer, &s->constant, error))
            return rap_fail_in(error, "tensor '%s'", s->name);
    }
    for (size_t i = 0; i < graph->n_node; i++)
        if (is_needed(net, graph->node[i]) && !read_step(&net->steps[i], store, error))
            return false;
    mark_final(net);
    return true;
}
