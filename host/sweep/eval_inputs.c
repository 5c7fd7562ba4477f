#include "host/sweep/eval_inputs.h"

#include <stdlib.h>
#include <string.h>

#include "host/base/files.h"
#include "host/io/walk.h"
#include "host/sweep/subjects.h"
#include "host/sweep/twins.h"
#include "weights/json.h"

enum { LARGEST_RECORD = 1 << 20 };

bool rap_eval_inputs_read(const void *source, rap_version version, size_t first, size_t count,
                          uint8_t *pixels, rap_error *error)
{
    const rap_eval_inputs *f = source;
    const rap_dataset *dataset = &f->datasets[version];
    if (version == RAP_ADVERSARIAL && f->arrays.file_count)
        return rap_arrays_read(&f->arrays, first, count, pixels, error);
    return rap_dataset_read(dataset, dataset->entries + first, count, pixels, error);
}

static bool open_clean(rap_eval_inputs *f, rap_dataset_spec spec, rap_dataset_role role,
                       const rap_job *job, const rap_config *config, rap_error *error)
{
    spec.inputs = &config->clean;
    spec.input_count = 1;
    spec.images = job->clean;
    return rap_dataset_open_as(&f->datasets[RAP_CLEAN], &spec, role, job->monitor, error);
}

/* Resampling would wipe out much of a perturbation, so the adversarial images' size is binding. */
static bool check_size(const rap_eval_inputs *f, const rap_config *config, int height, int width,
                       rap_error *error)
{
    const rap_dataset *clean = &f->datasets[RAP_CLEAN];
    if (config->size && (height != config->size || width != config->size))
        return rap_fail(error, RAP_INPUT,
                        "the adversarial images are %dx%d pixels and are never resized, but %s "
                        "asks for %ldx%ld; give --size as the attack had it",
                        width, height,
                        rap_settings_get(config->settings, "size") ? "--size" : "the protocol",
                        config->size, config->size);
    if (config->clean && (height != clean->height || width != clean->width))
        return rap_fail(error, RAP_INPUT,
                        "the clean images are %dx%d pixels but the adversarial ones %dx%d pixels; "
                        "prepare the clean ones as the attack did, with --size and --crop",
                        clean->width, clean->height, width, height);
    return true;
}

static bool open_arrays(rap_eval_inputs *f, const rap_job *job, const rap_config *config,
                        int classes, rap_error *error)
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
    rap_dataset_spec spec = rap_dataset_spec_of(config, classes);
    spec.limit = config->limit ? rap_min(config->limit, arrays->count) : arrays->count;
    if (!open_clean(f, spec, RAP_ROLE_CLEAN, job, config, error) ||
        !check_size(f, config, arrays->height, arrays->width, error))
        return false;
    if (clean->count != spec.limit)
        return rap_fail(error, RAP_INPUT, "the arrays hold %zu images, but %s has %zu; see --limit",
                        spec.limit, config->clean, clean->count);
    f->missing = clean->total - rap_min(arrays->count, clean->total);
    if (f->missing)
        rap_notice(job->monitor, "the arrays hold only the first %zu of the %zu images of %s",
                   arrays->count, clean->total, config->clean);
    return rap_twins_by_order(arrays, clean, config->clean, error);
}

typedef struct {
    const char *folder; /* NULL if the images are not an export of ours */
    bool targeted;
    double eps;
} export_facts;

/* Named files belong to an export if the first one's folder is one. */
static bool find_export(rap_pool *pool, const rap_job *job, export_facts *found, rap_error *error)
{
    if (job->images)
        return true;
    const char *input = job->inputs[0];
    const char *folder =
        rap_is_folder(input)
            ? input
            : rap_pool_printf(pool, error, "%.*s.", (int)(basename(input) - input), input);
    rap_path path;
    if (!folder || !rap_path_format(&path, error, "%s/" RAP_EXPORT_RECORD, folder))
        return false;
    if (!rap_exists(path.text))
        return true;
    json_t *record = rap_json_read(path.text, LARGEST_RECORD, error);
    if (!record)
        return false;
    json_t *targeted = json_object_get(record, "targeted");
    *found = (export_facts){.folder = folder,
                            .targeted = json_is_true(targeted),
                            .eps = json_number_value(json_object_get(record, "levels")) / 255};
    const bool ok = json_is_boolean(targeted);
    json_decref(record);
    return ok ||
           rap_fail(error, RAP_INPUT, "%s does not say whether the attack was targeted", path.text);
}

/* An export's targets are those of its attack, whichever file gives the labels. */
static bool take_targets(rap_dataset *adversarial, const char *folder, rap_entry *labelled,
                         rap_error *error)
{
    rap_path path;
    rap_labels rows;
    if (!rap_path_format(&path, error, "%s/" RAP_EXPORT_LABELS, folder) ||
        !rap_labels_read(&adversarial->pool, path.text, &rows, error) ||
        !rap_entries_sort(rows.entries, rows.count, error))
        return false;
    for (size_t i = 0; i < adversarial->count; i++) {
        const rap_entry *image = &adversarial->entries[i];
        const rap_entry *row = rap_entries_find(rows.entries, rows.count, image->id);
        if (!row || row->target < 0)
            return rap_fail(error, RAP_INPUT, "%s has no target for %s", path.text, image->path);
        labelled[i].target = row->target;
    }
    return true;
}

/* An export's labels are its attack's, so the clean ones give way. Otherwise one side is wrong. */
static bool reconcile_labels(const rap_dataset *adversarial, rap_dataset *clean, bool is_export,
                             rap_error *error)
{
    for (size_t i = 0; i < adversarial->count; i++) {
        const rap_entry *image = &adversarial->entries[i];
        rap_entry *twin = &clean->entries[i];
        if (twin->label == image->label)
            continue;
        if (clean->label_file && !is_export)
            return rap_fail(error, RAP_INPUT,
                            "%s is of the class %d by %s, but its clean image is of the class %d "
                            "by %s; choose with --labels",
                            image->id, image->label, adversarial->label_file, twin->label,
                            clean->label_file);
        twin->label = image->label;
        clean->total = clean->count;
    }
    return true;
}

/* TransferAttack's generators write a folder for each of ten targets, named by its class. */
static bool check_not_named_by_target(const rap_job *job, rap_error *error)
{
    static const int32_t targets[] = {24, 99, 245, 344, 471, 555, 661, 701, 802, 919};
    rap_path folder;
    if (job->images || !realpath(job->inputs[0], folder.text))
        return true;
    const int32_t number = rap_class_number(basename(folder.text));
    for (size_t i = 0; i < RAP_COUNT(targets); i++)
        if (number == targets[i])
            return rap_fail(error, RAP_INPUT,
                            "%s may be named by its target; give --target %d, or --labels FILE for "
                            "a file's targets",
                            job->inputs[0], number);
    return true;
}

/* Labels come from --labels, or else from a label file beside the adversarial images, or else from
 * the clean data set. The adversarial images' folders are the last resort: a missing one would
 * renumber the rest. */
static bool open_folders(rap_eval_inputs *f, const rap_job *job, const rap_config *config,
                         int classes, rap_error *error)
{
    rap_dataset *adversarial = &f->datasets[RAP_ADVERSARIAL], *clean = &f->datasets[RAP_CLEAN];
    rap_dataset_spec spec = rap_dataset_spec_of(config, classes);
    if (config->clean && !open_clean(f, spec, RAP_ROLE_TWINS, job, config, error))
        return false;
    spec.inputs = job->inputs;
    spec.input_count = job->input_count;
    spec.images = job->images;
    spec.labels = config->clean ? NULL : config->labels;
    const rap_dataset_role role = clean->label_file ? RAP_ROLE_UNLABELLED : RAP_ROLE_ADVERSARIAL;
    export_facts export = {0};
    if (!rap_dataset_open_as(adversarial, &spec, role, job->monitor, error) ||
        !check_size(f, config, adversarial->height, adversarial->width, error) ||
        !find_export(&adversarial->pool, job, &export, error))
        return false;
    if (config->clean &&
        !rap_twins_by_name(adversarial, clean, config->clean, &f->missing, job->monitor, error))
        return false;

    const bool from_clean = config->clean && (config->labels || !adversarial->label_file);
    f->labelled = from_clean ? clean : adversarial;
    if (config->clean && !from_clean && !reconcile_labels(adversarial, clean, export.folder, error))
        return false;
    if (export.folder && !rap_settings_get(config->settings, "eps"))
        f->eps = export.eps;
    if (config->target && export.folder)
        return rap_fail(error, RAP_INPUT, "%s is an export, with its own goal; leave out --target",
                        job->inputs[0]);
    if (config->targeted && !config->target && from_clean && !config->labels &&
        !check_not_named_by_target(job, error))
        return false;
    if (!config->target && !rap_settings_get(config->settings, "targeted")) {
        f->targeted = export.targeted;
        if (!export.folder && adversarial->label_file && adversarial->entries[0].target >= 0)
            rap_notice(job->monitor,
                       "%s has targets, but without --targeted any wrong class is a success",
                       adversarial->label_file);
    }
    if (f->targeted && export.folder && !export.targeted)
        return rap_fail(error, RAP_INPUT, "%s is from an untargeted attack; leave out --targeted",
                        job->inputs[0]);
    return !f->targeted || !export.targeted ||
           take_targets(adversarial, export.folder, f->labelled->entries, error);
}

bool rap_eval_inputs_open(rap_eval_inputs *f, const rap_job *job, const rap_config *config,
                          int classes, rap_error *error)
{
    *f = (rap_eval_inputs){.targeted = config->targeted, .eps = config->eps};
    const int32_t target = config->target ? rap_class_number(config->target) : 0;
    if (target < 0 || (classes && target >= classes))
        return rap_fail(error, RAP_INPUT, "--target must be one of the victims' classes, not '%s'",
                        config->target);
    const bool arrays = !job->images && rap_is_array_name(job->inputs[0]);
    if (!(arrays ? open_arrays : open_folders)(f, job, config, classes, error))
        return false;
    for (size_t i = 0; config->target && i < f->labelled->count; i++)
        f->labelled->entries[i].target = target;
    return true;
}

void rap_eval_inputs_close(rap_eval_inputs *f)
{
    rap_dataset_close(&f->datasets[RAP_ADVERSARIAL]);
    rap_dataset_close(&f->datasets[RAP_CLEAN]);
}
