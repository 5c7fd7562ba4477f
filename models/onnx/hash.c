/* An ONNX graph's hash. Each value's is made of its operator's and its operands', so that names and
 * the order of nodes never enter. */
#include <inttypes.h>
#include <stdlib.h>

#include "host/base/files.h"
#include "models/onnx/network.h"

/* Hashes the draft's text, and closes it. */
static bool hash_draft(rap_draft *draft, rap_digest *digest, rap_error *error)
{
    char *text = rap_draft_close(draft, true, error);
    const bool ok = text && rap_digest_of(text, strlen(text), digest, error);
    free(text);
    return ok;
}

static bool hash_constant(const onnx_value *value, rap_digest *digest, rap_error *error)
{
    const size_t count = (size_t)onnx_count(&value->shape);
    rap_digest numbers;
    rap_draft draft;
    const bool ok = value->floats
                        ? rap_digest_of(value->floats, count * sizeof(float), &numbers, error)
                        : rap_digest_of(value->integers, count * sizeof(double), &numbers, error);
    if (!ok || !rap_draft_open(&draft, error))
        return false;
    fprintf(draft.file, "%s %s", value->floats ? "floats" : "integers", numbers.hex);
    for (int axis = 0; axis < value->shape.rank; axis++)
        fprintf(draft.file, " %" PRId64, value->shape.dims[axis]);
    return hash_draft(&draft, digest, error);
}

/* In the order of the operator's own list, and not of the file. */
static void write_attributes(FILE *file, const onnx_step *step)
{
    for (const char *next = step->op->attributes; *next; next += *next == ' ') {
        char name[64];
        const int length = (int)strcspn(next, " ");
        snprintf(name, sizeof name, "%.*s", length, next);
        next += length;
        const Onnx__Attribute *a = onnx_attribute(step->proto, name);
        if (!a)
            continue;
        const char *text = a->s ? a->s : "";
        fprintf(file, "\n%s %a %" PRId64 " %zu:%s", name, a->f, a->i, strlen(text), text);
        for (size_t i = 0; i < a->n_ints; i++)
            fprintf(file, " %" PRId64, a->ints[i]);
    }
}

/* `digests` has one for each symbol. */
static bool hash_step(const onnx_network *net, const onnx_step *step, rap_digest *digests,
                      rap_digest *digest, rap_error *error)
{
    const Onnx__Node *node = step->proto;
    const onnx_symbol *first = node->n_input ? onnx_find_symbol(net, node->input[0]) : NULL;
    if (first && onnx_passes_on(step)) {
        *digest = digests[first - net->symbols];
        return true;
    }
    rap_digest attached = {""};
    if (onnx_is_defined(&step->attached) && !hash_constant(&step->attached, &attached, error))
        return false;
    if (strcmp(step->op->name, "Constant") == 0 && !node->n_input) { /* as if an initializer */
        *digest = attached;
        return true;
    }
    rap_draft draft;
    if (!rap_draft_open(&draft, error))
        return false;
    fprintf(draft.file, "%s %zu %s", step->op->name, node->n_output, attached.hex);
    for (size_t i = 0; i < node->n_input; i++) {
        const onnx_symbol *input = onnx_find_symbol(net, node->input[i]);
        fprintf(draft.file, ",%s", input ? digests[input - net->symbols].hex : "");
    }
    write_attributes(draft.file, step);
    return hash_draft(&draft, digest, error);
}

static bool hash_steps(const onnx_network *net, rap_digest *digests, rap_error *error)
{
    for (const onnx_step *step = net->steps; step < net->steps + net->graph->n_node; step++) {
        rap_digest whole = {""};
        if (step->op && !hash_step(net, step, digests, &whole, error))
            return false;
        for (size_t i = 0; step->op && i < step->proto->n_output; i++) {
            const onnx_symbol *output = onnx_find_symbol(net, step->proto->output[i]);
            if (output)
                digests[output - net->symbols] = whole;
            const rap_digest before = whole; /* each further output is the hash of the last */
            if (!rap_digest_of(before.hex, strlen(before.hex), &whole, error))
                return false;
        }
    }
    return true;
}

static bool hash_initializers(const onnx_network *net, rap_digest *digests, rap_error *error)
{
    bool ok = true;
#pragma omp parallel for schedule(dynamic)
    for (size_t i = 0; i < net->symbol_count; i++) {
        const onnx_value *constant = &net->symbols[i].constant;
        rap_error cause;
        if (onnx_is_defined(constant) && !hash_constant(constant, &digests[i], &cause)) {
#pragma omp critical
            {
                *error = cause;
                ok = false;
            }
        }
    }
    return ok;
}

bool onnx_hash_network(const onnx_network *net, rap_digest *digest, rap_error *error)
{
    rap_digest *digests = rap_alloc(net->symbol_count, sizeof *digests, error);
    if (!digests)
        return false;
    snprintf(digests[onnx_find_symbol(net, net->input->name) - net->symbols].hex,
             sizeof digests->hex, "image layout=%d opset=%" PRId64, (int)net->layout, net->opset);
    const bool ok = hash_initializers(net, digests, error) && hash_steps(net, digests, error);
    *digest = digests[onnx_find_symbol(net, net->output) - net->symbols];
    free(digests);
    return ok;
}
