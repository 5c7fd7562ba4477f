/* rap eval: a result, or another tool's images with or without the clean ones. */
#include <stdlib.h>

#include "host/attack/protocol.h"
#include "host/base/files.h"
#include "host/sweep/eval_inputs.h"
#include "host/sweep/responses.h"
#include "host/sweep/score.h"
#include "host/sweep/subjects.h"
#include "host/sweep/summary.h"

/* How far the images are from the clean ones. Those over the budget are scored all the same. */
static bool audit_budget(const rap_exam *exam, double eps, json_t *summary,
                         const rap_monitor *monitor, rap_error *error)
{
    const rap_images *images = &exam->images;
    const size_t size = (size_t)images->height * images->width * 3, budget = rap_budget_levels(eps);
    uint8_t *pixels = rap_alloc(2, size, error);
    size_t largest = 0, over = 0;
    bool ok = pixels != NULL;
    for (size_t n = 0; ok && n < images->count; n++) {
        ok = exam->read(exam->source, RAP_ADVERSARIAL, n, 1, pixels, error) &&
             exam->read(exam->source, RAP_CLEAN, n, 1, pixels + size, error) &&
             rap_progress(monitor, "auditing", "images", (double)n + 1, (double)images->count,
                          error);
        size_t distance = 0;
        for (size_t i = 0; i < size; i++)
            distance = rap_max(distance, abs(pixels[i] - pixels[size + i]));
        largest = rap_max(largest, distance);
        over += distance > budget;
    }
    free(pixels);
    return ok && (json_object_set_new(summary, "budget",
                                      json_pack("{sI, sI, sI}", "levels", (json_int_t)budget,
                                                "largest_change", (json_int_t)largest,
                                                "images_over", (json_int_t)over)) == 0 ||
                  rap_json_made(NULL, error));
}

static bool score_folder(const rap_exam *exam, const char *name, const rap_job *job,
                         const rap_config *config, json_t *summary, rap_error *error)
{
    const rap_dataset *labelled = ((const rap_eval_inputs *)exam->source)->labelled;
    rap_pool pool = {0};
    rap_scores scores;
    rap_victim victim;
    const bool ok =
        rap_victim_open(&victim, name, exam->images.height, exam->images.width, job->monitor,
                        error) &&
        rap_dataset_check_classes(labelled, victim.model->classes, config->targeted, error) &&
        rap_score(exam, &victim, config->device, &pool, &scores, job->monitor, error) &&
        (!config->clean || !config->label_check || victim.defence_count ||
         rap_check_accuracy(labelled, exam->images.labels, scores.prediction + exam->images.count,
                            exam->images.count, victim.model, error)) &&
        rap_summary_add(summary, &exam->images, &scores, job->per_image, error);
    rap_victim_close(&victim);
    rap_pool_free(&pool);
    return ok;
}

static json_t *eval_folder(const rap_job *job, const char *input, const rap_config *config,
                           rap_error *error)
{
    rap_eval_inputs f = {0};
    rap_pool *pool = &f.datasets[RAP_ADVERSARIAL].pool;
    rap_exam exam = {.versions = config->clean ? 2 : 1, .read = rap_eval_inputs_read, .source = &f};
    const char *names[RAP_MOST_MODELS];
    size_t count = 0;
    json_t *summary = NULL;
    bool ok = rap_eval_inputs_open(&f, job, config, 0, error) &&
              rap_check_image_size(f.labelled->height, f.labelled->width, error) &&
              (f.labelled->label_file ||
               rap_fail(error, RAP_INPUT, "%s has no labels; give --labels FILE or --clean DATASET",
                        input)) &&
              (config->victims
                   ? rap_model_names(pool, config->victims, names, &count, error)
                   : config->responses ||
                         rap_fail(error, RAP_INPUT, "name the models to score with --victims")) &&
              rap_dataset_check_classes(f.labelled, INT32_MAX, f.targeted, error) &&
              rap_entries_as_images(pool, f.labelled, f.labelled->entries, f.labelled->count,
                                    f.targeted, &exam.images, error) &&
              (count < 2 || rap_check_victims(&exam.images, names, count, job->monitor, error)) &&
              (summary = rap_summary_new(&exam.images, NULL, error)) &&
              (!config->clean || audit_budget(&exam, config->eps, summary, job->monitor, error));
    for (size_t i = 0; ok && i < count; i++)
        ok = score_folder(&exam, names[i], job, config, summary, error);
    ok = ok && (!config->responses ||
                rap_score_responses(summary, &exam.images, config->responses, config->synonyms,
                                    job->per_image, job->monitor, error));
    rap_eval_inputs_close(&f);
    if (!ok)
        json_decref(summary);
    return ok ? summary : NULL;
}

static json_t *evaluate(const rap_job *job, rap_error *error)
{
    static const char *const for_folders[] = {"clean", "labels", "label-check",
                                              "size",  "limit",  "targeted"};
    rap_config config;
    if (!rap_settings_check(job->settings, RAP_FOR_EVAL, "scoring", error) ||
        !rap_config_resolve(job->settings, &config, error) ||
        (!job->images && !job->input_count && !rap_fail(error, RAP_INPUT, "no images were given")))
        return NULL;
    const char *input = job->images ? "the array" : job->inputs[0];
    config.clean = job->clean ? "the clean array" : config.clean;
    if (!config.victims && !config.responses)
        config.victims = rap_protocol_victims(&config);
    if ((config.synonyms && !config.responses) ||
        (config.scale != 0 && !rap_is_array_name(input)) ||
        (rap_settings_get(job->settings, "eps") && !config.clean)) {
        rap_error_set(
            error, RAP_INPUT,
            "--synonyms goes with --responses, --scale with .npy files and --eps with --clean");
        return NULL;
    }
    if (job->images || job->input_count > 1 || rap_is_folder(input) || rap_is_image_name(input) ||
        rap_is_array_name(input))
        return eval_folder(job, input, &config, error);
    for (size_t i = 0; i < RAP_COUNT(for_folders); i++)
        if (job->clean || rap_settings_get(job->settings, for_folders[i])) {
            rap_error_set(error, RAP_INPUT,
                          "--%s is for folders of images; a result is scored as it was made",
                          for_folders[i]);
            return NULL;
        }
    return rap_score_result(input, &config, job->per_image, job->monitor, error);
}

char *rap_job_eval(const rap_job *job, rap_error *error)
{
    return rap_summary_text(evaluate(job, error), error);
}
