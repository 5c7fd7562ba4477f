/* rap eval: a result, or another tool's images with or without the clean ones. */
#include "host/sweep/eval_job.h"

#include <stdlib.h>

#include "host/attack/protocol.h"
#include "host/base/files.h"
#include "host/sweep/eval_inputs.h"
#include "host/sweep/responses.h"
#include "host/sweep/subjects.h"
#include "host/sweep/summary.h"

/* Adds the victims and the responses, and takes the summary over. */
static json_t *complete(json_t *summary, const rap_images *images, const rap_scored *scored,
                        const rap_config *config, bool per_image, const rap_monitor *monitor,
                        rap_error *error)
{
    bool ok = summary != NULL;
    for (size_t i = 0; ok && i < scored->count; i++)
        ok = rap_summary_add(summary, images, &scored->scores[i], per_image, error);
    if (ok && config->responses)
        ok = rap_score_responses(summary, images, config->responses, config->synonyms, per_image,
                                 monitor, error);
    if (ok) {
        rap_summary_notify(summary, monitor);
        return summary;
    }
    json_decref(summary);
    return NULL;
}

static json_t *summarise_stored(const rap_result *result, bool with_victims, bool per_image,
                                rap_error *error)
{
    const rap_images *images = &result->images;
    json_t *eps = json_object_get(json_object_get(result->config, "settings"), "eps");
    rap_pool pool = {0};
    double seconds = 0.0;
    float *distortions =
        rap_pool_alloc(&pool, images->count, sizeof(float[RAP_DISTORTIONS]), error);
    json_t *summary = NULL;
    if (distortions && rap_result_read_cost(result, &seconds, distortions, error))
        summary = rap_summary_new(images, result->config, error);
    bool ok = summary && rap_summary_audit(summary, distortions + RAP_LINF * images->count,
                                           images->count, json_number_value(eps), error);
    for (size_t i = 0; ok && with_victims && i < rap_result_victim_count(result); i++) {
        rap_scores scores;
        ok = rap_result_read_scores(result, i, &pool, &scores, error) &&
             rap_summary_add(summary, images, &scores, per_image, error);
    }
    rap_pool_free(&pool);
    if (ok)
        return summary;
    json_decref(summary);
    return NULL;
}

json_t *rap_evaluate_result(const rap_result *result, const rap_scoring *scoring,
                            const rap_config *config, bool per_image, rap_error *error)
{
    const bool all_stored = !scoring->victims.count && !config->responses;
    rap_scored scored = {0};
    json_t *summary = NULL;
    if (all_stored || rap_score_finished(scoring, result, &scored, error))
        summary = complete(summarise_stored(result, all_stored, per_image, error), &result->images,
                           &scored, config, per_image, scoring->monitor, error);
    rap_pool_free(&scored.pool);
    return summary;
}

/* Victims' names mean what they meant in the attack, unless the user names another protocol. */
static bool open_victims_of(const rap_result *result, const rap_config *config,
                            rap_victim_cache *cache, rap_scoring *scoring, rap_error *error)
{
    const char *protocol =
        json_string_value(json_object_get(json_object_get(result->config, "settings"), "protocol"));
    if (!config->victims || !protocol || rap_settings_get(config->settings, "protocol"))
        return rap_victims_open(cache, config->victims, &scoring->victims, scoring->monitor, error);
    rap_settings *settings = rap_settings_new(error);
    rap_config recorded;
    const bool ok =
        settings && rap_settings_set(settings, "protocol", protocol, error) &&
        rap_settings_set(settings, "victims", config->victims, error) &&
        rap_config_resolve(settings, &recorded, error) &&
        rap_victims_open(cache, recorded.victims, &scoring->victims, scoring->monitor, error);
    rap_settings_free(settings);
    return ok;
}

static bool victims_fit(const rap_result *result, rap_victim_list victims, rap_error *error)
{
    json_t *surrogate = json_array_get(json_object_get(result->config, "surrogates"), 0);
    const int classes = (int)json_integer_value(json_object_get(surrogate, "classes"));
    return rap_victims_have_classes(victims, classes, "the surrogate", error) &&
           rap_victims_accept(victims, result->images.height, result->images.width, error);
}

static json_t *eval_result(const rap_job *job, const rap_config *config, rap_victim_cache *cache,
                           rap_scoring scoring, rap_error *error)
{
    static const char *const for_folders[] = {"clean", "labels", "class-order", "size",
                                              "crop",  "limit",  "targeted",    "target"};
    for (size_t i = 0; i < RAP_COUNT(for_folders); i++)
        if (job->clean || rap_settings_get(job->settings, for_folders[i])) {
            rap_error_set(error, RAP_INPUT,
                          "--%s is for folders of images; a result is scored as it was made",
                          for_folders[i]);
            return NULL;
        }
    rap_result result;
    json_t *summary = NULL;
    if (rap_result_open(&result, job->inputs[0], false, error) &&
        open_victims_of(&result, config, cache, &scoring, error) &&
        victims_fit(&result, scoring.victims, error)) {
        const rap_image_source source = rap_result_source(&result);
        scoring.clean = &(rap_clean_images){
            .source = &source,
            .count = result.images.count,
            .enabled = config->label_check,
            .labels = result.path,
            .confirmed = json_is_true(json_object_get(result.config, "labels_confirmed"))};
        summary = rap_evaluate_result(&result, &scoring, config, job->per_image, error);
    }
    if (rap_result_close(&result, summary != NULL, error))
        return summary;
    json_decref(summary);
    return NULL;
}

/* How far the images are from the clean ones. Those over the budget are scored all the same. */
static bool audit_budget(const rap_image_source *source, double eps, json_t *summary,
                         const rap_monitor *monitor, rap_error *error)
{
    const rap_images *images = &source->images;
    const size_t size = (size_t)images->height * images->width * 3;
    rap_pool pool = {0};
    uint8_t *pixels = rap_pool_alloc(&pool, 2, size, error);
    float *linf = rap_pool_alloc(&pool, images->count, sizeof *linf, error);
    bool ok = pixels && linf;
    for (size_t n = 0; ok && n < images->count; n++) {
        ok = source->read(source->source, RAP_ADVERSARIAL, n, 1, pixels, error) &&
             source->read(source->source, RAP_CLEAN, n, 1, pixels + size, error) &&
             rap_progress(monitor, "auditing", "images", (double)n + 1, (double)images->count,
                          error);
        size_t distance = 0;
        for (size_t i = 0; i < size; i++)
            distance = rap_max(distance, abs(pixels[i] - pixels[size + i]));
        linf[n] = (float)distance;
    }
    ok = ok && rap_summary_audit(summary, linf, images->count, eps, error);
    rap_pool_free(&pool);
    return ok;
}

static bool open_inputs(rap_eval_inputs *inputs, const rap_job *job, const rap_config *config,
                        rap_victim_list victims, rap_images *images, rap_error *error)
{
    const int classes = victims.count ? victims.items[0]->classes : 0;
    if (!rap_victims_have_classes(victims, classes, victims.count ? victims.items[0]->asked : "",
                                  error) ||
        !rap_eval_inputs_open(inputs, job, config, classes, error))
        return false;
    const rap_dataset *labelled = inputs->labelled;
    if (!labelled->label_file)
        return rap_fail(error, RAP_INPUT, "%s has no labels; give --labels FILE or --clean DATASET",
                        job->images ? "the array" : job->inputs[0]);
    return rap_check_image_size(labelled->height, labelled->width, error) &&
           rap_victims_accept(victims, labelled->height, labelled->width, error) &&
           rap_dataset_check_classes(labelled, classes ? classes : INT32_MAX, inputs->targeted,
                                     error) &&
           rap_entries_as_images(&inputs->datasets[RAP_ADVERSARIAL].pool, labelled,
                                 labelled->entries, labelled->count, inputs->targeted, images,
                                 error);
}

/* The whole clean data set serves, however few of its images were attacked. */
static rap_clean_images clean_side(const rap_eval_inputs *inputs, const rap_image_source *source,
                                   const rap_config *config)
{
    const rap_dataset *clean = config->clean ? &inputs->datasets[RAP_CLEAN] : NULL;
    return (rap_clean_images){.dataset = clean,
                              .source = source,
                              .count = clean ? clean->total : 0,
                              .enabled = config->label_check,
                              .labels = inputs->labelled->label_file};
}

static json_t *score_images(const rap_eval_inputs *inputs, const rap_image_source *source,
                            const rap_job *job, const rap_config *config, rap_scoring scoring,
                            rap_error *error)
{
    rap_clean_images clean = clean_side(inputs, source, config);
    scoring.clean = &clean;
    rap_scored scored = {0};
    json_t *summary = rap_summary_new(&source->images, NULL, error);
    const bool ok =
        summary &&
        (!config->clean ||
         json_object_set_new(summary, "missing", json_integer((json_int_t)inputs->missing)) == 0 ||
         rap_json_made(NULL, error)) &&
        (!config->clean || audit_budget(source, inputs->eps, summary, job->monitor, error)) &&
        rap_score_victims(&scoring, source, NULL, &scored, error);
    if (ok && !config->clean && config->label_check && scored.count)
        rap_notice(job->monitor, "without --clean, a victim that is wrong on clean images too "
                                 "cannot be told from one that was fooled");
    if (!ok)
        json_decref(summary);
    summary = complete(ok ? summary : NULL, &source->images, &scored, config, job->per_image,
                       job->monitor, error);
    rap_pool_free(&scored.pool);
    return summary;
}

static json_t *eval_images(const rap_job *job, const rap_config *config, rap_victim_cache *cache,
                           rap_scoring scoring, rap_error *error)
{
    if (!config->victims && !config->responses) {
        rap_error_set(error, RAP_INPUT, "name the models to score with --victims");
        return NULL;
    }
    rap_eval_inputs inputs = {0};
    rap_image_source source = {
        .versions = config->clean ? 2 : 1, .read = rap_eval_inputs_read, .source = &inputs};
    json_t *summary = NULL;
    if (rap_victims_open(cache, config->victims, &scoring.victims, job->monitor, error) &&
        open_inputs(&inputs, job, config, scoring.victims, &source.images, error))
        summary = score_images(&inputs, &source, job, config, scoring, error);
    rap_eval_inputs_close(&inputs);
    return summary;
}

static bool configure(const rap_job *job, rap_config *config, rap_error *error)
{
    if (!rap_settings_check(job->settings, RAP_FOR_EVAL, "scoring", error) ||
        !rap_config_resolve(job->settings, config, error))
        return false;
    if (!job->images && !job->input_count)
        return rap_fail(error, RAP_INPUT, "no images were given");
    config->clean = job->clean ? "the clean array" : config->clean;
    if (!config->victims && !config->responses)
        config->victims = rap_protocol_victims(config);
    if (config->synonyms && !config->responses)
        return rap_fail(error, RAP_INPUT, "--synonyms goes with --responses");
    if (config->scale != 0 && (job->images || !rap_is_array_name(job->inputs[0])))
        return rap_fail(error, RAP_INPUT, "--scale goes with .npy files");
    return !rap_settings_get(job->settings, "eps") || config->clean ||
           rap_fail(error, RAP_INPUT, "--eps goes with --clean; a result has its own budget");
}

char *rap_job_eval(const rap_job *job, rap_error *error)
{
    rap_config config;
    if (!configure(job, &config, error))
        return NULL;
    const bool images = job->images || job->input_count > 1 || rap_is_folder(job->inputs[0]) ||
                        rap_is_image_name(job->inputs[0]) || rap_is_array_name(job->inputs[0]);
    rap_victim_cache cache = {0};
    rap_checker checker = {.monitor = job->monitor};
    const rap_scoring scoring = {.device = config.device,
                                 .label_check = config.label_check,
                                 .checker = &checker,
                                 .monitor = job->monitor};
    json_t *summary = (images ? eval_images : eval_result)(job, &config, &cache, scoring, error);
    rap_checker_close(&checker);
    rap_victims_close(&cache);
    return rap_summary_text(summary, error);
}
