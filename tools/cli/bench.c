/* Times a whole attack on synthetic images. Its few iterations keep the real protocol's share of
 * inner and outer gradients. */
#include <stdlib.h>
#include <sys/resource.h>

#include "host/attack/attack.h"
#include "host/attack/proof.h"
#include "host/base/clock.h"
#include "host/graph/device.h"
#include "host/reference/ledger.h"
#include "host/sweep/score.h"
#include "tools/cli/cli.h"

typedef struct {
    bool scoring, roofline;
} bench_options;

static const rap_option own_options[] = {
    {"scoring", RAP_FLAG, offsetof(bench_options, scoring),
     .help = "time the model as a victim, in fp32, rather than an attack"},
    {"roofline", RAP_FLAG, offsetof(bench_options, roofline),
     .help = "calculate the attack's launches, traffic and least time on an H100; needs no GPU"},
    {0},
};

static bool set_default(rap_settings *settings, const char *key, const char *value,
                        rap_error *error)
{
    return rap_settings_get(settings, key) || rap_settings_set(settings, key, value, error);
}

static bool configure(rap_settings *settings, rap_config *config, rap_error *error)
{
    if (!set_default(settings, "surrogate", "random:resnet50", error) ||
        !set_default(settings, "size", "299", error) ||
        !rap_config_resolve(settings, config, error))
        return false;
    const bool late_start =
        rap_config_has_stage(config, RAP_STAGE_OFFSET) && !rap_config_inner_steps(config, 0);
    if (config->iterations > 20 && !(set_default(settings, "iterations", "8", error) &&
                                     rap_config_resolve(settings, config, error)))
        return false;
    if (!late_start)
        return true;
    char start[32];
    snprintf(start, sizeof start, "%ld", config->iterations / 4);
    return set_default(settings, "rap.start", start, error) &&
           rap_config_resolve(settings, config, error);
}

static bool make_images(rap_pool *pool, size_t count, int size, rap_images *images,
                        rap_error *error)
{
    const size_t bytes = (size_t)size * size * 3;
    uint8_t *pixels = rap_pool_alloc(pool, count, bytes, error);
    const char **ids = (const char **)rap_pool_alloc(pool, count, sizeof *ids, error);
    int32_t *classes = rap_pool_alloc(pool, count + 1, sizeof *classes, error);
    if (!pixels || !ids || !classes)
        return false;
    for (size_t i = 0; i < count; i++) {
        rap_synthetic_image(i, size, size, pixels + i * bytes);
        classes[i + 1] = !classes[i];
        if (!(ids[i] = rap_pool_printf(pool, error, "%zu", i)))
            return false;
    }
    *images = (rap_images){count, size, size, pixels, ids, classes, classes + 1};
    return true;
}

static double peak_megabytes(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (double)usage.ru_maxrss * 1024 / 1e6;
}

static void print_result(const cli_arguments *arguments, const rap_attack *attack, size_t images,
                         double start, double seconds)
{
    const rap_engine *engine = &attack->loop.engine;
    const double *timed = engine->backend->seconds, all = timed[0] + timed[1];
    const double gradients = (double)images * (double)rap_attack_gradients(attack);
    printf(
        arguments->json
            ? "{\"device\": \"%s\", \"libraries\": \"%s\", \"precision\": \"%s\", \"images\": %zu, "
              "\"micro_batch\": %d, \"gradients\": %.0f, \"seconds\": %.4f, "
              "\"gradients_per_second\": %.2f, "
              "\"start_seconds\": %.3f, \"peak_host_mb\": %.0f, \"tensors_mb\": %.0f"
            : "%s; %s; %s\n%zu images in micro-batches of %d: %.0f gradients in %.2f s\n%.1f "
              "gradients/s\n"
              "%.2f s to start, %.0f MB of host memory at the peak, %.0f MB of tensors on the "
              "device\n",
        engine->backend->device, engine->backend->libraries, rap_precision_names[engine->precision],
        images, engine->batch, gradients, seconds, gradients / seconds, start, peak_megabytes(),
        (double)engine->lane_bytes * engine->lanes / 1e6);
    if (all > 0.0)
        printf(arguments->json ? ", \"percent_outside_network\": %.1f"
                               : "%.1f%% of the steps' time is outside the network's own passes\n",
               100.0 * timed[0] / all);
    if (arguments->json)
        puts("}");
}

/* One short attack first, so that page faults and graph capture are not timed. */
static bool warm_up(rap_attack *attack, rap_images images, uint8_t *adversarial, rap_error *error)
{
    rap_config *config = &attack->loop.config;
    const long iterations = config->iterations;
    const rap_schedule *s = &config->schedule;
    config->iterations = (long)rap_min(iterations, s->samples * s->copies > 1 ? 1 : 2);
    images.count = rap_min(images.count, rap_engine_capacity(&attack->loop.engine));
    const bool ok = rap_attack_run(attack, &images, adversarial, NULL, error);
    config->iterations = iterations;
    return ok;
}

static bool measure(const cli_arguments *arguments, rap_attack *attack, double start,
                    rap_pool *pool, rap_error *error)
{
    const rap_config *config = &attack->loop.config;
    const size_t count =
        config->limit ? (size_t)config->limit : rap_engine_capacity(&attack->loop.engine);
    rap_images images;
    uint8_t *adversarial = rap_pool_alloc(pool, count, config->size * config->size * 3, error);
    if (!adversarial || !make_images(pool, count, (int)config->size, &images, error) ||
        !warm_up(attack, images, adversarial, error))
        return false;
    if (!(attack->loop.engine.backend->seconds = rap_pool_alloc(pool, 2, sizeof(double), error)))
        return false;
    const double began = rap_seconds();
    if (!rap_attack_run(attack, &images, adversarial, arguments->monitor, error))
        return false;
    print_result(arguments, attack, count, start, rap_seconds() - began);
    return true;
}

static bool count_costs(const cli_arguments *arguments, rap_attack *attack, rap_pool *pool,
                        rap_error *error)
{
    const size_t count = rap_engine_capacity(&attack->loop.engine), size = attack->loop.config.size;
    rap_images images;
    uint8_t *adversarial = rap_pool_alloc(pool, count, size * size * 3, error);
    if (!adversarial || !make_images(pool, count, (int)size, &images, error) ||
        !rap_attack_run(attack, &images, adversarial, NULL, error))
        return false;
    const rap_costs costs = rap_ledger_costs(attack->loop.engine.backend);
    const double passes = (double)rap_attack_gradients(attack), gradients = passes * (double)count;
    printf(arguments->json
               ? "{\"micro_batch\": %zu, \"launches\": %.1f, \"mb\": %.1f, \"gflop\": %.1f, "
                 "\"gradients_per_second_at_most\": %.0f}\n"
               : "calculated for an H100, not measured, in micro-batches of %zu\n"
                 "each gradient takes %.1f launches, moves %.1f MB and computes %.1f GFLOP\n"
                 "launch by launch, with nothing kept in the cache, that allows %.0f gradients/s\n",
           count, costs.launches / passes, costs.bytes / gradients / 1e6,
           costs.flops / gradients / 1e9, gradients / costs.seconds);
    return true;
}

static bool read_synthetic(const void *source, rap_version version, size_t first, size_t count,
                           uint8_t *pixels, rap_error *error)
{
    (void)version, (void)error;
    const rap_images *images = source;
    const size_t bytes = (size_t)images->height * images->width * 3;
    memcpy(pixels, images->pixels + first * bytes, count * bytes);
    return true;
}

/* Through the loop that scores results, with the images in memory. */
static bool time_victim(const cli_arguments *arguments, const rap_config *config,
                        rap_victim *victim, rap_pool *pool, rap_error *error)
{
    enum { PASSES = 4 };
    const int size = (int)config->size;
    if (!rap_victim_compile(victim, config->device, size, size, config->limit, error))
        return false;
    const size_t count = config->limit ? (size_t)config->limit : victim->capacity;
    rap_image_source source = {.versions = 1, .read = read_synthetic, .source = &source.images};
    if (!make_images(pool, count, size, &source.images, error))
        return false;
    double began = 0.0;
    for (int pass = -2; pass < PASSES; pass++) { /* two warm it up */
        rap_scores scores;
        began = pass == 0 ? rap_seconds() : began;
        if (!rap_score(&source, victim, NULL, pool, &scores, NULL, error))
            return false;
    }
    const rap_backend *backend = victim->classifier->engine.backend;
    printf(arguments->json
               ? "{\"device\": \"%s\", \"libraries\": \"%s\", \"precision\": \"fp32\", "
                 "\"images\": %zu, \"images_per_second\": %.2f, \"peak_host_mb\": %.0f}\n"
               : "%s; %s; fp32\n%zu images at a time: %.1f images/s\n%.0f MB of host memory at "
                 "the peak\n",
           backend->device, backend->libraries, count,
           PASSES * (double)count / (rap_seconds() - began), peak_megabytes());
    return true;
}

static bool measure_scoring(const cli_arguments *arguments, const rap_config *config,
                            rap_pool *pool, rap_error *error)
{
    const char *names[RAP_MOST_MODELS];
    size_t count = 0;
    bool ok = rap_model_names(pool, config->surrogate, names, &count, error);
    for (size_t i = 0; ok && i < count; i++) {
        rap_victim victim;
        ok = rap_victim_open(&victim, names[i], arguments->monitor, error) &&
             time_victim(arguments, config, &victim, pool, error);
        rap_victim_close(&victim);
    }
    return ok;
}

static bool measure_attack(const cli_arguments *arguments, const rap_config *config, double began,
                           rap_pool *pool, rap_error *error)
{
    const bool roofline = ((const bench_options *)&arguments->own)->roofline;
    rap_ensemble surrogates = {0};
    rap_images partners;
    rap_attack *attack = NULL;
    if (rap_ensemble_open(&surrogates, config->surrogate, arguments->monitor, error) &&
        make_images(pool, 2, (int)config->size, &partners, error))
        attack = rap_attack_create(
            roofline ? rap_ledger_open(error) : rap_device_open(config->device, error), config,
            surrogates.models, surrogates.count, partners.height, partners.width, &partners, error);
    rap_ensemble_close(&surrogates);
    const bool ok =
        attack && (roofline ? count_costs(arguments, attack, pool, error)
                            : measure(arguments, attack, rap_seconds() - began, pool, error));
    rap_attack_free(attack);
    return ok;
}

static bool run(const cli_arguments *arguments, rap_error *error)
{
    const double began = rap_seconds();
    const bench_options *own = (const bench_options *)&arguments->own;
    if (own->roofline && own->scoring)
        return rap_fail(error, RAP_INPUT, "--roofline is for attacks, and not for --scoring");
    rap_config config;
    rap_pool pool = {0};
    const bool ok = configure(arguments->settings, &config, error) &&
                    (own->scoring ? measure_scoring(arguments, &config, &pool, error)
                                  : measure_attack(arguments, &config, began, &pool, error));
    rap_pool_free(&pool);
    return ok;
}

const cli_command cli_bench = {
    .name = "bench",
    .operands = "[options]",
    .summary = "Time an attack; by default a few iterations on random:resnet50 at 299 pixels",
    .options = RAP_FOR_BENCH | CLI_SET | CLI_JSON,
    .own = own_options,
    .run = run,
};
