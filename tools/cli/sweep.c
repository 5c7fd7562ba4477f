#include "host/report/tables.h"
#include "host/sweep/estimate.h"
#include "tools/cli/cluster.h"
#include "tools/cli/output.h"
#include "tools/cli/ranks.h"

typedef struct {
    const char *data, *shard, *sbatch;
    long tasks;
    bool dry_run, slurm;
} sweep_options;

static const rap_option options[] = {
    {"data", RAP_TEXT, offsetof(sweep_options, data), .placeholder = "DATASET",
     .help = "the images, if the file does not name them"},
    {"dry-run", RAP_FLAG, offsetof(sweep_options, dry_run),
     .help = "only print the cells, and the disk and time that they will take"},
    {"shard", RAP_TEXT, offsetof(sweep_options, shard), .placeholder = "I/N",
     .help = "do part I, from 0, of N; by default the rank under srun or mpirun"},
    {"slurm", RAP_FLAG, offsetof(sweep_options, slurm), .help = "submit it as a job array"},
    {"tasks", RAP_INT, offsetof(sweep_options, tasks), .min = 1, .max = 1e5,
     .help = "in that array; by default 8, or fewer for little work"},
    {"sbatch", RAP_TEXT, offsetof(sweep_options, sbatch), .placeholder = "WORDS",
     .help = "more options for sbatch, as --sbatch='-p gpu -t 4:00:00'"},
    {0},
};

static double number_at(json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static bool print_cells(json_t *list, rap_error *error)
{
    rap_study text = {0};
    rap_table table =
        rap_table_new(&text, NULL, "Cell|Gradients each|Images|To attack|Victims to score", 1);
    static const char *const keys[] = {"gradients_per_image", "images", "images_left",
                                       "victims_left"};
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *cell = json_array_get(list, i), *value = NULL;
        const char *name = "", *key = NULL;
        json_object_foreach (json_object_get(cell, "grid"), key, value)
            name = rap_say_setting(&text, name, key, json_string_value(value));
        rap_table_add(&text, &table, *name ? name : "the only one");
        for (size_t k = 0; k < RAP_COUNT(keys); k++)
            rap_table_add(&text, &table, rap_say(&text, "%.0f", number_at(cell, keys[k])));
    }
    rap_page_table(&(rap_page){stdout, RAP_AS_TEXT}, &table);
    return rap_study_close(&text, true, error);
}

/* A shard exits with 0 when its own part is done, since a launcher would otherwise end the rest. */
static void note_unfinished(json_t *state, rap_share shard, const rap_monitor *monitor)
{
    const double left = number_at(state, "cells") - number_at(state, "finished");
    if (left > 0 && shard.count > 1)
        rap_notice(monitor,
                   "this was only shard %zu/%zu, and the sweep is not finished until the other "
                   "shards are; --shard 0/1 does all that is left",
                   shard.index, shard.count);
    else if (left > 0)
        rap_notice(monitor, "the sweep is not finished; the same command completes it");
}

/* `shard` is NULL in a dry run, which is timed. */
static bool print_state(rap_sweep *sweep, const cli_arguments *arguments, const rap_share *shard,
                        rap_error *error)
{
    const bool timed = !shard;
    json_t *state = rap_sweep_estimate(sweep, timed, error);
    if (!state)
        return false;
    if (shard)
        note_unfinished(state, *shard, arguments->monitor);
    cli_end_progress();
    bool ok = true;
    if (arguments->json) {
        ok = cli_print_json(state, 6, error);
    } else if (timed) {
        const long seconds = (long)number_at(state, "seconds_left");
        ok = print_cells(json_object_get(state, "list"), error);
        printf("%.0f cells, %.0f finished\n%.0f of %.0f gradients left\n%.3g GB more on disk\n"
               "about %ld:%02ld:%02ld on %s\n",
               number_at(state, "cells"), number_at(state, "finished"),
               number_at(state, "gradients_left"), number_at(state, "gradients"),
               number_at(state, "bytes_left") / 1e9, seconds / 3600, seconds / 60 % 60,
               seconds % 60,
               json_object_get(state, "device") ? rap_text_at(state, "device") : "this device");
    } else {
        printf("%.0f of %.0f cells are finished\n", number_at(state, "finished"),
               number_at(state, "cells"));
    }
    json_decref(state);
    return ok;
}

static bool act(rap_sweep *sweep, const cli_arguments *arguments, rap_share shard, rap_error *error)
{
    const sweep_options *o = (const sweep_options *)&arguments->own;
    bool leader = true;
    if (o->dry_run)
        return print_state(sweep, arguments, NULL, error);
    if (!rap_sweep_publish(sweep, error))
        return false;
    if (o->slurm)
        return cli_submit(sweep, arguments, (size_t)o->tasks, o->sbatch, error);
    return cli_run_shard(sweep, arguments, shard, &leader, error) &&
           (!leader || print_state(sweep, arguments, &shard, error));
}

static bool run(const cli_arguments *arguments, rap_error *error)
{
    const sweep_options *o = (const sweep_options *)&arguments->own;
    if (o->dry_run + o->slurm + (o->shard != NULL) > 1)
        return rap_fail(error, RAP_INPUT, "give only one of --dry-run, --slurm and --shard");
    if (!o->slurm && (o->tasks || o->sbatch))
        return rap_fail(error, RAP_INPUT, "--tasks and --sbatch go with --slurm");
    rap_share shard;
    if (!cli_find_shard(o->shard, &shard, error))
        return false;
    rap_sweep sweep;
    const bool ok = rap_sweep_open(&sweep, arguments->inputs[0], o->data, arguments->output,
                                   arguments->settings, arguments->monitor, error) &&
                    act(&sweep, arguments, shard, error);
    rap_sweep_close(&sweep);
    if (!ok && error->status == RAP_CANCELLED)
        rap_error_set(error, RAP_CANCELLED, "interrupted; the same command resumes");
    return ok;
}

const cli_command cli_sweep = {
    .name = "sweep",
    .operands = "SWEEP.yaml -o FOLDER [--data DATASET] [options]",
    .summary = "Run every cell of a grid; an attack's options replace the file's",
    .options = RAP_FOR_ATTACK | CLI_OUTPUT | CLI_SET | CLI_JSON,
    .own = options,
    .most_inputs = 1,
    .run = run,
};
