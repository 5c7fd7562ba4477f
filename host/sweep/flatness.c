#include "host/sweep/flatness.h"

#include <math.h>

#include "host/attack/classifier.h"
#include "host/base/hash.h"
#include "host/base/statistics.h"
#include "host/sweep/record.h"
#include "host/sweep/units.h"
#include "host/sweep/victim.h"
#include "kernels/random.h"

enum { NORM_L2, NORM_LINF };

static const char *const norms[] = {"l2", "linf", NULL};

const rap_option rap_slice_options[] = {
    {"directions", RAP_INT, offsetof(rap_slice, directions), .preset = "20", .min = 1, .max = 1e4,
     .help = "random directions for each image"},
    {"points", RAP_ODD_INT, offsetof(rap_slice, points), .preset = "81", .min = 3, .max = 1001,
     .help = "along each direction"},
    {"range", RAP_REAL, offsetof(rap_slice, range), .preset = "20", .min = 1e-6, .max = 1e6,
     .help = "the largest distance, on the scale of 0 to 1"},
    {"norm", RAP_CHOICE, offsetof(rap_slice, norm), .preset = "l2", .choices = norms,
     .help = "of the distance: Gaussian directions, or their signs"},
    {0},
};

typedef struct {
    const rap_slice *slice;
    rap_result result;
    rap_ensemble models;
    rap_classifier *classifier;
    bool cross_entropy;
    size_t count, size, capacity; /* images, the elements of one, and points at a time */
    uint8_t *bytes;
    float *direction, *levels, *logits;
    double *losses;      /* of one image, summed over its directions */
    rap_sample *samples; /* for each point, over the images */
} survey;

static double offset_of(const rap_slice *slice, long point)
{
    return slice->range * (double)(2 * point + 1 - slice->points) / (double)(slice->points - 1);
}

/* What the attack drove down. */
static double loss_of(const survey *s, const float *logits, size_t image)
{
    const rap_images *images = &s->result.images;
    const int classes = s->models.models[0]->classes;
    const int32_t goal = images->targets ? images->targets[image] : images->labels[image];
    double score = logits[goal];
    if (s->cross_entropy) {
        const double top = logits[rap_prediction(logits, classes)];
        double total = 0.0;
        for (int c = 0; c < classes; c++)
            total += exp(logits[c] - top);
        score -= top + log(total);
    }
    return images->targets ? -score : score;
}

/* Of norm 1 on the scale of 0 to 1, in levels. Results on the same images get the same ones. */
static void draw_direction(survey *s, size_t image, long number)
{
    const rap_images *images = &s->result.images;
    uint32_t key[2];
    rap_random_key(0, rap_hash_text(images->ids[image]), key);
    memset(s->direction, 0, s->size * sizeof *s->direction);
    rap_add_noise(&(rap_defence_block){1, images->height, images->width,
                                       (const uint32_t (*)[2]) & key, (uint32_t)number,
                                       RAP_MOST_DEFENCES, s->direction, s->direction},
                  1.0F, INFINITY);
    double squares = 0.0;
    for (size_t i = 0; i < s->size; i++)
        squares += (double)s->direction[i] * s->direction[i];
    for (size_t i = 0; i < s->size; i++)
        s->direction[i] = s->slice->norm == NORM_L2
                              ? (float)(255.0 / sqrt(squares) * s->direction[i])
                              : copysignf(255.0F, s->direction[i]);
}

static bool walk(survey *s, size_t image, rap_error *error)
{
    const int classes = s->models.models[0]->classes;
    for (long first = 0; first < s->slice->points; first += (long)s->capacity) {
        const size_t count = rap_min(s->capacity, s->slice->points - first);
#pragma omp parallel for
        for (size_t k = 0; k < count; k++) {
            const float offset = (float)offset_of(s->slice, first + (long)k);
            for (size_t i = 0; i < s->size; i++)
                s->levels[k * s->size + i] = (float)s->bytes[i] + offset * s->direction[i];
        }
        if (!rap_classifier_run(s->classifier, count, s->levels, s->logits, error))
            return false;
        for (size_t k = 0; k < count; k++)
            s->losses[first + k] += loss_of(s, s->logits + k * classes, image);
    }
    return true;
}

static bool survey_images(survey *s, const rap_monitor *monitor, rap_error *error)
{
    const rap_slice *slice = s->slice;
    bool ok = true;
    for (size_t image = 0; ok && image < s->count; image++) {
        memset(s->losses, 0, slice->points * sizeof *s->losses);
        ok = rap_result_read(&s->result, RAP_ADVERSARIAL, image, 1, s->bytes, error);
        for (long d = 0; ok && d < slice->directions; d++) {
            draw_direction(s, image, d);
            ok = walk(s, image, error) &&
                 rap_progress(monitor, "surveying", "directions",
                              (double)(image * slice->directions + d + 1),
                              (double)(s->count * slice->directions), error);
        }
        for (long k = 0; k < slice->points; k++)
            rap_sample_add(&s->samples[k], (s->losses[k] - s->losses[slice->points / 2]) /
                                               (double)slice->directions);
    }
    return ok;
}

static bool check_classes(const survey *s, rap_error *error)
{
    const rap_images *images = &s->result.images;
    const int32_t *goals = images->targets ? images->targets : images->labels;
    for (size_t i = 0; i < images->count; i++)
        if (goals[i] < 0 || goals[i] >= s->models.models[0]->classes)
            return rap_fail(error, RAP_INPUT, "%s has a class that its surrogate lacks",
                            s->result.path);
    return true;
}

/* The result's own surrogates, by their names unless `names` says where they are now. */
static bool open_models(survey *s, const char *names, double *shares, const rap_monitor *monitor,
                        rap_error *error)
{
    json_t *recorded = json_object_get(s->result.config, "surrogates");
    const size_t count = json_array_size(recorded);
    const char *list = names ? names : rap_record_surrogates(recorded, &s->result.pool, error);
    if (!list || !rap_ensemble_open(&s->models, list, monitor, error))
        return false;
    for (size_t i = 0; i < s->models.count; i++) {
        json_t *model = json_array_get(recorded, i);
        shares[i] = json_number_value(json_object_get(model, "weight"));
        if (count != s->models.count || !rap_record_has_model(model, s->models.models[i]))
            return rap_fail(error, RAP_INPUT,
                            "%s was not made with the weights and normalisation of %s, as this rap "
                            "reads them; see --surrogate",
                            s->result.path, list);
    }
    return check_classes(s, error);
}

static bool prepare(survey *s, const rap_config *config, const rap_monitor *monitor,
                    rap_error *error)
{
    const rap_images *images = &s->result.images;
    rap_pool *pool = &s->result.pool;
    const size_t points = s->slice->points;
    double shares[RAP_MOST_MODELS];
    const rap_classifier_spec spec = {
        config->device, RAP_PRECISION_FP32, images->height, images->width, false, points, shares};
    const char *loss =
        json_string_value(json_object_get(json_object_get(s->result.config, "settings"), "loss"));
    s->cross_entropy = loss && strcmp(loss, "ce") == 0;
    s->size = (size_t)images->height * images->width * 3;
    if (!open_models(s, config->surrogate, shares, monitor, error) ||
        !(s->classifier = rap_classifier_create(&spec, s->models.models, s->models.count, error)))
        return false;
    s->capacity = rap_engine_capacity(&s->classifier->engine);
    return (s->bytes = rap_pool_alloc(pool, s->size, 1, error)) &&
           (s->direction = rap_pool_alloc(pool, s->size, sizeof(float), error)) &&
           (s->levels = rap_pool_alloc(pool, s->capacity * s->size, sizeof(float), error)) &&
           (s->logits = rap_pool_alloc(pool, s->capacity, rap_tensor_bytes(s->classifier->logits),
                                       error)) &&
           (s->losses = rap_pool_alloc(pool, points, sizeof *s->losses, error)) &&
           (s->samples = rap_pool_alloc(pool, points, sizeof *s->samples, error));
}

static json_t *describe(const survey *s, json_t *settings, rap_error *error)
{
    json_t *points = json_array();
    bool ok = true;
    for (long k = 0; ok && k < s->slice->points; k++) {
        const rap_interval interval = rap_sample_interval(&s->samples[k]);
        ok = json_array_append_new(points,
                                   json_pack("{sf, sf, so*}", "offset", offset_of(s->slice, k),
                                             "rise", s->samples[k].mean, "ci95",
                                             json_pack("[ff]", interval.low, interval.high))) == 0;
    }
    json_t *curve = json_pack("{sO, so}", "settings", settings, "points", points);
    if (ok && curve)
        return curve;
    json_decref(curve);
    if (rap_json_whole(error))
        rap_error_set(error, RAP_SYSTEM, "the loss is not finite; try a smaller --range");
    return NULL;
}

static bool store(rap_result *copy, const void *curve, rap_error *error)
{
    return rap_result_set_flatness(copy, (json_t *)curve, error);
}

json_t *rap_flatness(const char *path, const rap_slice *slice, const rap_config *config,
                     const rap_monitor *monitor, rap_error *error)
{
    survey s = {.slice = slice};
    bool ok = rap_result_open(&s.result, path, false, error);
    s.count = config->limit ? rap_min(config->limit, s.result.images.count) : s.result.images.count;
    json_t *settings =
        json_pack("{sI, sI, sI, sf, ss}", "images", (json_int_t)s.count, "directions",
                  (json_int_t)slice->directions, "points", (json_int_t)slice->points, "range",
                  slice->range, "norm", norms[slice->norm]);
    json_t *curve = NULL;
    ok = ok && rap_json_made(settings, error) && rap_result_flatness(&s.result, &curve, error);
    if (ok && !json_equal(json_object_get(curve, "settings"), settings)) {
        json_decref(curve);
        curve = prepare(&s, config, monitor, error) && survey_images(&s, monitor, error)
                    ? describe(&s, settings, error)
                    : NULL;
        ok = curve && (!rap_result_is_writable(&s.result) ||
                       rap_result_amend(&s.result, store, curve, monitor, error));
    }
    json_decref(settings);
    rap_classifier_free(s.classifier);
    rap_ensemble_close(&s.models);
    if (rap_result_close(&s.result, ok, error))
        return curve;
    json_decref(curve);
    return NULL;
}
