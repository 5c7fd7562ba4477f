#include "models/files/identity.h"

#include <stdio.h>
#include <stdlib.h>

#include "weights/digest.h"

/* Tensors that only training uses are left out. They are hashed one by one, on all cores. */
static bool hash_parameters(const rap_weights *weights, rap_digest *digest, rap_error *error)
{
    rap_digest *digests = rap_alloc(weights->count + 1, sizeof *digests, error);
    if (!digests)
        return false;
    size_t failures = 0;
#pragma omp parallel for schedule(dynamic) reduction(+ : failures)
    for (size_t i = 0; i < weights->count; i++) {
        const rap_parameter *p = &weights->entries[i].parameter;
        const size_t count = (size_t)(p->shape[0] * p->shape[1] * p->shape[2] * p->shape[3]);
        rap_error cause;
        if (weights->entries[i].used && !strstr(p->name, "num_batches_tracked"))
            failures += !rap_digest_of(p->values, count * sizeof(float), &digests[i], &cause);
    }
    size_t kept = 0;
    for (size_t i = 0; i < weights->count; i++)
        if (*digests[i].hex)
            digests[kept++] = digests[i];
    const bool ok = failures ? rap_fail(error, RAP_SYSTEM, "OpenSSL cannot compute a hash")
                             : rap_digest_of(digests, kept * sizeof *digests, digest, error);
    free(digests);
    return ok;
}

bool rap_model_identify(rap_model *model, rap_error *error)
{
    /* Random weights follow from the architecture, and an ONNX graph holds its own. */
    rap_digest parameters = {""}, identity;
    if (!model->weights.random && !hash_parameters(&model->weights, &parameters, error))
        return false;
    int height = 0, width = 0;
    rap_model_fixed_shape(model, &height, &width);
    const char *channels = model->grey ? "L" : (model->bgr ? "BGR" : "RGB");
    char facts[1024];
    /* Adding 0 makes one number of -0 and 0. */
    snprintf(facts, sizeof facts,
             "%s %s %s outputs=%d resize=%dx%d %s eps=%a mean=%a,%a,%a std=%a,%a,%a",
             model->architecture->name, parameters.hex, model->graph_sha256, model->outputs, height,
             width, channels, model->epsilon, model->mean[0] + 0.0F, model->mean[1] + 0.0F,
             model->mean[2] + 0.0F, model->std[0], model->std[1], model->std[2]);
    for (size_t i = 0; i < RAP_MOST_PROVED_SIZES && model->proved_sizes[i][0]; i++) {
        const size_t used = strlen(facts);
        snprintf(facts + used, sizeof facts - used, " proved=%dx%d", model->proved_sizes[i][0],
                 model->proved_sizes[i][1]);
    }
    if (!rap_digest_of(facts, strlen(facts), &identity, error))
        return false;
    memcpy(model->identity, identity.hex, sizeof model->identity);
    return true;
}
