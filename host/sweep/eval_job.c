/* rap eval: a result, or a folder of adversarial images with or without the clean ones. */
#include "host/base/files.h"
#include "host/sweep/job.h"
#include "host/sweep/score.h"
#include "host/sweep/subjects.h"
#include "host/sweep/summary.h"

typedef struct {
    rap_dataset datasets[2]; /* by rap_version; the same images in the same order */
    const rap_dataset *labelled;
} folders;

static bool read_folder(const void *source, rap_version version, size_t first, size_t count,
                        uint8_t *pixels, rap_error *error)
{
    const rap_dataset *dataset = &((const folders *)source)->datasets[version];
    return rap_dataset_read(dataset, dataset->entries + first, count, pixels, error);
}

/* Leaves in the clean data set only the adversarial images' twins, in their order. */
static bool pair_up(folders *f, const char *clean_name, rap_error *error)
{
    const rap_dataset *adversarial = &f->datasets[RAP_ADVERSARIAL];
    rap_dataset *clean = &f->datasets[RAP_CLEAN];
    if (clean->height != adversarial->height || clean->width != adversarial->width)
        return rap_fail(
            error, RAP_INPUT,
            "the clean images are %dx%d pixels but the adversarial ones %dx%d; use --size",
            clean->width, clean->height, adversarial->width, adversarial->height);
    rap_entry *twins = rap_pool_alloc(&clean->pool, adversarial->count, sizeof *twins, error);
    if (!twins || !rap_entries_sort(clean->entries, clean->total, error))
        return false;
    for (size_t i = 0; i < adversarial->count; i++) {
        const rap_entry *twin =
            rap_entries_find(clean->entries, clean->total, adversarial->entries[i].id);
        if (!twin)
            return rap_fail(error, RAP_INPUT, "%s has no image named %s", clean_name,
                            adversarial->entries[i].id);
        twins[i] = *twin;
    }
    clean->entries = twins;
    clean->count = clean->total = adversarial->count;
    return true;
}

/* Labels beside the adversarial images win, since an export's targets may not be the data set's. */
static bool open_folders(folders *f, const rap_job *job, const rap_config *config, rap_error *error)
{
    const rap_dataset_spec adversarial = {job->inputs, job->input_count,
                                          config->clean ? NULL : config->labels, config->limit,
                                          (int)config->size};
    const rap_dataset_spec clean = {&config->clean, 1, config->labels, 1, (int)config->size};
    if (!rap_dataset_open(&f->datasets[RAP_ADVERSARIAL], &adversarial, job->monitor, error) ||
        (config->clean &&
         (!rap_dataset_open(&f->datasets[RAP_CLEAN], &clean, job->monitor, error) ||
          !pair_up(f, config->clean, error))))
        return false;
    const bool from_clean =
        config->clean && (config->labels || !f->datasets[RAP_ADVERSARIAL].label_file);
    f->labelled = &f->datasets[from_clean ? RAP_CLEAN : RAP_ADVERSARIAL];
    return rap_check_image_size(f->labelled->height, f->labelled->width, error) &&
           (f->labelled->label_file ||
            rap_fail(error, RAP_INPUT, "%s has no labels; give --labels FILE or --clean DATASET",
                     job->inputs[0]));
}

static bool score_folder(const rap_exam *exam, const char *name, const rap_job *job,
                         const rap_config *config, json_t *summary, rap_error *error)
{
    const rap_dataset *labelled = ((const folders *)exam->source)->labelled;
    rap_pool pool = {0};
    rap_scores scores;
    rap_model *victim = rap_model_open(name, job->monitor, error);
    const bool ok = victim &&
                    rap_dataset_check_classes(labelled, victim->classes, config->targeted, error) &&
                    rap_score(exam, victim, config->device, &pool, &scores, job->monitor, error) &&
                    (!exam->has_clean || !config->label_check ||
                     rap_check_accuracy(labelled, exam->images.labels, scores.clean_prediction,
                                        exam->images.count, victim, error)) &&
                    rap_summary_add(summary, &exam->images, &scores, job->per_image, error);
    rap_model_free(victim);
    rap_pool_free(&pool);
    return ok;
}

static json_t *eval_folder(const rap_job *job, const rap_config *config, rap_error *error)
{
    folders f = {0};
    rap_pool *pool = &f.datasets[RAP_ADVERSARIAL].pool;
    rap_exam exam = {.has_clean = config->clean != NULL, .read = read_folder, .source = &f};
    const char *names[RAP_MOST_MODELS];
    size_t count = 0;
    json_t *summary = NULL;
    bool ok = open_folders(&f, job, config, error) &&
              (config->victims ||
               rap_fail(error, RAP_INPUT, "name the models to score with --victims")) &&
              rap_model_names(pool, config->victims, names, &count, error) &&
              rap_entries_as_images(pool, f.labelled, f.labelled->entries, f.labelled->count,
                                    config->targeted, &exam.images, error) &&
              (summary = rap_summary_new(&exam.images, NULL, error));
    for (size_t i = 0; ok && i < count; i++)
        ok = score_folder(&exam, names[i], job, config, summary, error);
    rap_dataset_close(&f.datasets[RAP_ADVERSARIAL]);
    rap_dataset_close(&f.datasets[RAP_CLEAN]);
    if (!ok)
        json_decref(summary);
    return ok ? summary : NULL;
}

json_t *rap_job_eval(const rap_job *job, rap_error *error)
{
    static const char *const for_folders[] = {"clean", "labels", "label-check",
                                              "size",  "limit",  "targeted"};
    rap_config config;
    if (!rap_config_resolve(job->settings, &config, error))
        return NULL;
    const char *input = job->inputs[0];
    if (job->input_count > 1 || rap_is_folder(input) || rap_is_image_name(input))
        return eval_folder(job, &config, error);
    for (size_t i = 0; i < RAP_COUNT(for_folders); i++)
        if (rap_settings_get(job->settings, for_folders[i])) {
            rap_error_set(error, RAP_INPUT,
                          "--%s is for folders of images; a result is scored as it was made",
                          for_folders[i]);
            return NULL;
        }
    return rap_score_result(input, config.victims, config.device, job->per_image, job->monitor,
                            error);
}
