#include "host/sweep/eval_inputs.h"

bool rap_eval_inputs_read(const void *source, rap_version version, size_t first, size_t count,
                          uint8_t *pixels, rap_error *error)
{
    const rap_eval_inputs *f = source;
    const rap_dataset *dataset = &f->datasets[version];
    if (version == RAP_ADVERSARIAL && f->arrays.file_count)
        return rap_arrays_read(&f->arrays, first, count, pixels, error);
    return rap_dataset_read(dataset, dataset->entries + first, count, pixels, error);
}

/* Leaves in the clean data set only the adversarial images' twins, in their order. */
static bool pair_up(rap_eval_inputs *f, const char *clean_name, rap_error *error)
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

/* Arrays hold no names, so their images are the data set's first ones, in order. */
static bool open_arrays(rap_eval_inputs *f, const rap_job *job, const rap_config *config,
                        rap_error *error)
{
    rap_dataset *clean = &f->datasets[RAP_CLEAN];
    rap_arrays *arrays = &f->arrays;
    f->labelled = clean;
    if (!config->clean)
        return rap_fail(error, RAP_INPUT,
                        "a .npy file holds no labels; give its data set with --clean");
    if (!rap_arrays_open(&f->datasets[RAP_ADVERSARIAL].pool, job->inputs, job->input_count,
                         config->scale, arrays, error))
        return false;
    const size_t count = config->limit ? rap_min(config->limit, arrays->count) : arrays->count;
    const rap_dataset_spec spec = {&config->clean, 1, config->labels, count, (int)config->size, 1.0,
                                   job->clean,     0, false};
    return rap_dataset_open(clean, &spec, job->monitor, error) &&
           ((clean->count == count && clean->height == arrays->height &&
             clean->width == arrays->width) ||
            rap_fail(error, RAP_INPUT,
                     "the arrays hold %zu images of %dx%d pixels, but %s has %zu of %dx%d; see "
                     "--size and --limit",
                     count, arrays->width, arrays->height, config->clean, clean->count,
                     clean->width, clean->height));
}

/* Labels beside the adversarial images win, since an export's targets may not be the data set's. */
static bool open_folders(rap_eval_inputs *f, const rap_job *job, const rap_config *config,
                         rap_error *error)
{
    const rap_dataset_spec adversarial = {job->inputs,
                                          job->input_count,
                                          config->clean ? NULL : config->labels,
                                          config->limit,
                                          (int)config->size,
                                          1.0,
                                          job->images,
                                          0,
                                          false};
    const rap_dataset_spec clean = {&config->clean, 1, config->labels, 1, (int)config->size, 1.0,
                                    job->clean,     0, false};
    if (!rap_dataset_open(&f->datasets[RAP_ADVERSARIAL], &adversarial, job->monitor, error) ||
        (config->clean &&
         (!rap_dataset_open(&f->datasets[RAP_CLEAN], &clean, job->monitor, error) ||
          !pair_up(f, config->clean, error))))
        return false;
    const bool from_clean =
        config->clean && (config->labels || !f->datasets[RAP_ADVERSARIAL].label_file);
    f->labelled = &f->datasets[from_clean ? RAP_CLEAN : RAP_ADVERSARIAL];
    return true;
}

bool rap_eval_inputs_open(rap_eval_inputs *f, const rap_job *job, const rap_config *config,
                          int classes, rap_error *error)
{
    (void)classes;
    *f = (rap_eval_inputs){.targeted = config->targeted};
    return !job->images && rap_is_array_name(job->inputs[0]) ? open_arrays(f, job, config, error)
                                                             : open_folders(f, job, config, error);
}

void rap_eval_inputs_close(rap_eval_inputs *f)
{
    rap_dataset_close(&f->datasets[RAP_ADVERSARIAL]);
    rap_dataset_close(&f->datasets[RAP_CLEAN]);
}
