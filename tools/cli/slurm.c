/* rap sweep --slurm. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/cli/cluster.h"

enum { MOST_EXTRAS = 64, USUAL_TASKS = 8, MAX_SCRIPTS = 10000 };

/* As one word of the shell. No line of it can be an #SBATCH line: those end at the first command.
 */
static void quote(FILE *file, const char *text)
{
    fputc('\'', file);
    for (; *text; text++)
        fprintf(file, *text == '\'' ? "'\\''" : "%c", *text);
    fputs("' ", file);
}

/* A task that is preempted is requeued by Slurm. One that nears its time limit requeues itself,
 * unless the sweep has not moved on since it started. It names itself by its index, because one
 * task's SLURM_JOB_ID is also that of the whole array. */
static void write_script(FILE *file, const rap_sweep *sweep, const cli_words *words,
                         const char *here, size_t tasks)
{
    const rap_config *config = &sweep->cells[0].cell.config;
    const bool automatic = strcasecmp(config->device, "auto") == 0;
    fprintf(file,
            "#!/bin/bash\n#SBATCH --job-name=rap\n#SBATCH --array=0-%zu\n#SBATCH --requeue\n"
            "#SBATCH --signal=B:USR1@60\n#SBATCH --open-mode=append\n%s",
            tasks - 1,
            automatic || strncasecmp(config->device, "cuda", 4) == 0
                ? "#SBATCH --gres=gpu:1\n#SBATCH --cpus-per-task=4\n"
                : "");
    /* Not every cluster keeps a task to its own processors. */
    fputs("export OMP_NUM_THREADS=${OMP_NUM_THREADS:-$SLURM_CPUS_ON_NODE}\nstarted=$(date +%s)\n"
          "trap 'find \"$folder/cells\" -name \"*.h5\" -newermt \"@$started\" | grep -q . &&\n"
          "    scontrol requeue \"${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID\"' USR1\ncd ",
          file);
    quote(file, here);
    fputs("|| exit\nfolder=", file);
    quote(file, sweep->folder);
    fputc('\n', file);
    for (size_t i = 0; i < words->count; i++)
        quote(file, words->words[i]);
    fprintf(file, "--shard=\"$SLURM_ARRAY_TASK_ID/%zu\" &\n", tasks);
    fputs("task=$!\nwhile :; do\n    wait $task\n    status=$?\n"
          "    kill -0 $task 2>/dev/null || exit $status\ndone\n",
          file);
}

static bool holds(rap_pool *pool, const char *path, const char *text)
{
    rap_error ignored;
    struct stat status;
    size_t size = 0;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    const char *data = rap_file_read(pool, path, strlen(text), &size, &ignored);
    return data && strcmp(data, text) == 0;
}

/* As job.sh, or as job-2.sh and so on if that holds anything else: it may be the user's. */
static bool save_script(rap_sweep *sweep, const char *folder, const char *text, rap_path *path,
                        rap_error *error)
{
    for (int number = 1; number <= MAX_SCRIPTS; number++) {
        if (!rap_path_format(path, error, number == 1 ? "%s/job.sh" : "%s/job-%d.sh", folder,
                             number))
            return false;
        if (!rap_exists(path->text) && !rap_file_publish(path->text, text, strlen(text), error))
            return false;
        if (holds(&sweep->pool, path->text, text))
            return true;
    }
    return rap_fail(error, RAP_INPUT, "%s has over %d job scripts; delete some", folder,
                    MAX_SCRIPTS);
}

/* The text, for free(). */
static char *make_script(rap_sweep *sweep, const cli_arguments *arguments, size_t tasks,
                         rap_error *error)
{
    cli_words words;
    rap_path here;
    rap_draft draft;
    /* A node with no GPU should fail rather than spend days on its CPU. */
    if (strcasecmp(sweep->cells[0].cell.config.device, "auto") == 0 &&
        !rap_settings_set(arguments->settings, "device", "cuda", error))
        return NULL;
    if (!getcwd(here.text, sizeof here.text)) {
        rap_error_errno(error, "the working folder");
        return NULL;
    }
    if (!cli_sweep_words(sweep, arguments, &words, error) || !rap_draft_open(&draft, error))
        return NULL;
    write_script(draft.file, sweep, &words, here.text, tasks);
    return rap_draft_close(&draft, true, error);
}

/* Slurm writes the logs, so that they hold its own messages too, such as why it ended a task. A
 * backslash anywhere turns off its patterns, and all tasks then share one log. */
static const char *output_option(rap_pool *pool, const char *folder, rap_error *error)
{
    const char special = strchr(folder, '\\') ? '\\' : '%';
    char escaped[2 * PATH_MAX], *end = escaped;
    for (; *folder; folder++) {
        *end++ = *folder;
        if (*folder == special)
            *end++ = special;
    }
    *end = '\0';
    return rap_pool_printf(pool, error, "--output=%s/%s", escaped,
                           special == '%' ? "task-%A_%a.log" : "slurm-tasks.log");
}

/* The most tasks that an array may have here. If scontrol does not say, sbatch will judge. */
static size_t largest_array(void)
{
    static const char *const keys[] = {"MaxArraySize", "max_array_tasks"};
    size_t largest = SIZE_MAX;
    /* NOLINTNEXTLINE(cert-env33-c,bugprone-command-processor): the command is a constant */
    FILE *settings = popen("scontrol show config 2>/dev/null", "re");
    if (!settings)
        return largest;
    for (char line[4096]; fgets(line, sizeof line, settings);)
        for (size_t i = 0; i < RAP_COUNT(keys); i++) {
            const char *key = strstr(line, keys[i]), *equals = key ? strchr(key, '=') : NULL;
            if (equals)
                largest = rap_min(largest, strtoul(equals + 1, NULL, 10));
        }
    pclose(settings);
    return largest;
}

static bool choose_tasks(const rap_sweep *sweep, size_t *tasks, rap_error *error)
{
    const size_t largest = largest_array();
    if (!largest)
        return rap_fail(
            error, RAP_INPUT,
            "this cluster allows no job arrays (MaxArraySize is 0); use srun rap sweep");
    if (*tasks > largest)
        return rap_fail(error, RAP_INPUT,
                        "--tasks %zu is over this cluster's limit of %zu for an array "
                        "(MaxArraySize or max_array_tasks); fewer tasks do the same work",
                        *tasks, largest);
    if (!*tasks)
        *tasks = rap_min(rap_min(rap_sweep_blocks(sweep), USUAL_TASKS), largest);
    return true;
}

static bool submit(rap_pool *pool, const char *folder, const char *script, const char *extra,
                   rap_error *error)
{
    const char *words[MOST_EXTRAS + 4] = {"sbatch", output_option(pool, folder, error)};
    size_t count = 2;
    char *rest = rap_pool_printf(pool, error, "%s", extra ? extra : "");
    if (!rest || !words[1])
        return false;
    for (const char *word = NULL; (word = strsep(&rest, " "));) {
        if (count >= MOST_EXTRAS + 2)
            return rap_fail(error, RAP_INPUT, "--sbatch has more than %d words", MOST_EXTRAS);
        words[count] = word;
        count += *word != '\0';
    }
    words[count] = script;
    pid_t child = 0;
    if (!cli_spawn(words, NULL, &child, error))
        return rap_fail_in(error, "cannot submit %s", script);
    return cli_await(child) ||
           rap_fail(error, RAP_INPUT,
                    "sbatch refused %s; see --sbatch, and without GPUs give --device cpu", script);
}

bool cli_submit(rap_sweep *sweep, const cli_arguments *arguments, size_t tasks, const char *extra,
                rap_error *error)
{
    rap_path folder, script;
    if (!realpath(sweep->folder, folder.text))
        return rap_fail_errno(error, sweep->folder);
    if (!choose_tasks(sweep, &tasks, error))
        return false;
    char *text = make_script(sweep, arguments, tasks, error);
    const bool saved = text && save_script(sweep, folder.text, text, &script, error);
    free(text);
    return saved && submit(&sweep->pool, folder.text, script.text, extra, error);
}
