#include "host/attack/classifier.h"

#include <math.h>
#include <stdlib.h>

#include "host/attack/proof.h"
#include "host/attack/settings.h"
#include "host/graph/device.h"
#include "host/graph/ops.h"
#include "host/graph/passes.h"

static size_t image_elements(const rap_classifier *classifier)
{
    return rap_tensor_bytes(classifier->image) / sizeof(float);
}

static size_t output_elements(const rap_classifier *classifier)
{
    return rap_tensor_bytes(classifier->logits) / sizeof(float);
}

static bool write_bytes(rap_classifier *classifier, size_t count, const uint8_t *pixels,
                        rap_error *error)
{
    return rap_engine_write(&classifier->engine, classifier->bytes, count, pixels, error) &&
           rap_engine_run(&classifier->engine, classifier->load, count, (rap_cursor){0}, error);
}

static bool build(rap_classifier *c, const rap_classifier_spec *spec, rap_model *const *models,
                  size_t model_count, rap_error *error)
{
    const rap_precision precision = spec->precision ? spec->precision : RAP_PRECISION_FP32;
    if (!rap_engine_start(&c->engine, rap_device_open(spec->device, error), precision, error))
        return false;
    rap_graph *graph = &c->engine.graph;
    c->program = rap_graph_program(graph);
    c->image = rap_keep(rap_scratch(graph, RAP_F32, spec->height, spec->width, 3));
    c->logits = rap_keep(rap_mean_logits(graph, models, model_count, spec->shares, c->image));
    if (spec->gradients) {
        c->weights = rap_keep(rap_scratch_like(graph, c->logits));
        c->gradient = rap_keep(rap_gradient(graph, c->logits, c->weights, c->image));
    }
    c->load = rap_graph_program(graph);
    c->bytes = rap_keep(rap_scratch(graph, RAP_U8, spec->height, spec->width, 3));
    rap_widen(graph, c->bytes, c->image);
    return rap_engine_compile(&c->engine, image_elements(c) / 3, spec->most_images, error) &&
           (c->staging =
                rap_alloc(rap_engine_capacity(&c->engine), rap_tensor_bytes(c->image), error));
}

static bool prove(rap_classifier *c, const double *shares, rap_model *const *models,
                  size_t model_count, rap_error *error)
{
    const rap_classifier_spec spec = {"cpu", .height = c->image->h, .width = c->image->w,
                                      .most_images = 1, .shares = shares};
    rap_classifier *cpu = rap_classifier_create(&spec, models, model_count, error);
    uint8_t *pixels = cpu ? rap_alloc(image_elements(c), 1, error) : NULL;
    if (pixels)
        rap_synthetic_image(0, spec.height, spec.width, pixels);
    const bool ok = pixels && write_bytes(c, 1, pixels, error) &&
                    write_bytes(cpu, 1, pixels, error) &&
                    rap_engine_run(&c->engine, c->program, 1, (rap_cursor){0}, error) &&
                    rap_engine_run(&cpu->engine, cpu->program, 1, (rap_cursor){0}, error) &&
                    rap_prove((rap_engine *const[]){&c->engine, &cpu->engine},
                              (const rap_tensor *const[]){c->logits, cpu->logits},
                              c->engine.precision != RAP_PRECISION_FP32 ? 0.2 : 1e-4, error);
    free(pixels);
    rap_classifier_free(cpu);
    return ok;
}

rap_classifier *rap_classifier_create(const rap_classifier_spec *spec, rap_model *const *models,
                                      size_t model_count, rap_error *error)
{
    rap_classifier *c = rap_alloc(1, sizeof *c, error);
    if (c && build(c, spec, models, model_count, error) &&
        (!c->engine.backend->needs_proof || prove(c, spec->shares, models, model_count, error)))
        return c;
    rap_classifier_free(c);
    return NULL;
}

rap_classifier *rap_classifier_new(const rap_settings *settings, rap_model *const *models,
                                   size_t model_count, int height, int width, bool gradients,
                                   rap_error *error)
{
    rap_config config;
    if (!rap_config_resolve(settings, &config, error) ||
        !rap_check_image_size(height, width, error))
        return NULL;
    rap_classifier_spec spec = {
        config.device, (rap_precision)config.precision, height, width, gradients, config.batch,
        NULL};
    return rap_config_shares(&config, model_count, &spec.shares, error)
               ? rap_classifier_create(&spec, models, model_count, error)
               : NULL;
}

/* Runs the images that have been written, and reads their logits. */
static bool classify(rap_classifier *c, size_t count, float *logits, rap_error *error)
{
    if (!rap_engine_run(&c->engine, c->program, count, (rap_cursor){0}, error) ||
        !rap_engine_read(&c->engine, c->logits, count, logits, error))
        return false;
    for (size_t i = 0; i < count * output_elements(c); i++)
        if (!isfinite(logits[i]))
            return rap_fail(
                error, RAP_SYSTEM,
                "the model's logits are not finite; check its weights and normalisation");
    return true;
}

bool rap_classifier_run(rap_classifier *classifier, size_t count, const float *levels,
                        float *outputs, rap_error *error)
{
    rap_classifier *c = classifier;
    const size_t capacity = rap_engine_capacity(&c->engine);
    for (size_t at = 0; at < count; at += capacity) {
        const size_t block = rap_min(capacity, count - at);
        if (!rap_engine_write(&c->engine, c->image, block, levels + at * image_elements(c),
                              error) ||
            !classify(c, block, outputs + at * output_elements(c), error))
            return false;
    }
    return true;
}

bool rap_classifier_logits(rap_classifier *classifier, size_t count, const uint8_t *pixels,
                           float *logits, rap_error *error)
{
    const size_t capacity = rap_engine_capacity(&classifier->engine);
    for (size_t at = 0; at < count; at += capacity) {
        const size_t block = rap_min(capacity, count - at);
        if (!write_bytes(classifier, block, pixels + at * image_elements(classifier), error) ||
            !classify(classifier, block, logits + at * output_elements(classifier), error))
            return false;
    }
    return true;
}

bool rap_classifier_gradient(rap_classifier *classifier, size_t count, const float *pixels,
                             const float *weights, float *logits, float *gradient, rap_error *error)
{
    rap_classifier *c = classifier;
    if (weights && !c->gradient)
        return rap_fail(error, RAP_INPUT, "this classifier was compiled without gradients");
    const size_t capacity = rap_engine_capacity(&c->engine), elements = image_elements(c);
    for (size_t at = 0; at < count; at += capacity) {
        const size_t block = rap_min(capacity, count - at);
        for (size_t i = 0; i < block * elements; i++)
            c->staging[i] = 255.0F * pixels[at * elements + i];
        if (!rap_engine_write(&c->engine, c->image, block, c->staging, error) ||
            (weights && !rap_engine_write(&c->engine, c->weights, block,
                                          weights + at * output_elements(c), error)) ||
            !classify(c, block, logits + at * output_elements(c), error) ||
            (weights && !rap_engine_read(&c->engine, c->gradient, block, c->staging, error)))
            return false;
        for (size_t i = 0; weights && i < block * elements; i++)
            gradient[at * elements + i] = 255.0F * c->staging[i];
    }
    return true;
}

size_t rap_classifier_batch(const rap_classifier *classifier)
{
    return rap_engine_capacity(&classifier->engine);
}

void rap_classifier_free(rap_classifier *classifier)
{
    if (!classifier)
        return;
    rap_engine_close(&classifier->engine);
    free(classifier->staging);
    free(classifier);
}
