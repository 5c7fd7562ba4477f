/* rap sweep --slurm. */
#include <stdlib.h>
#include <unistd.h>

#include "tools/cli/cluster.h"

enum { MOST_EXTRAS = 64 };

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
 * unless the sweep has not moved on since it started. */
static void write_script(FILE *file, const rap_sweep *sweep, const cli_words *words,
                         const char *here, size_t tasks)
{
    const rap_config *config = &sweep->cells[0].cell.config;
    const bool automatic = strcasecmp(config->device, "auto") == 0;
    fprintf(file,
            "#!/bin/bash\n#SBATCH --job-name=rap\n#SBATCH --array=0-%zu\n#SBATCH --requeue\n"
            "#SBATCH --signal=B:USR1@60\n#SBATCH --output=/dev/null\n%s",
            tasks - 1,
            automatic || strncasecmp(config->device, "cuda", 4) == 0
                ? "#SBATCH --gres=gpu:1\n#SBATCH --cpus-per-task=4\n"
                : "");
    /* Not every cluster keeps a task to its own processors. */
    fputs("export OMP_NUM_THREADS=${OMP_NUM_THREADS:-$SLURM_CPUS_ON_NODE}\nstarted=$(date +%s)\n"
          "trap 'find \"$folder/cells\" -name \"*.h5\" -newermt \"@$started\" | grep -q . &&\n"
          "    scontrol requeue \"$SLURM_JOB_ID\"' USR1\ncd ",
          file);
    quote(file, here);
    fputs("|| exit\nfolder=", file);
    quote(file, sweep->folder);
    fputs("\nexec >>\"$folder/task-$SLURM_ARRAY_TASK_ID.log\" 2>&1\n", file);
    for (size_t i = 0; i < words->count; i++)
        quote(file, words->words[i]);
    fprintf(file, "--shard=\"$SLURM_ARRAY_TASK_ID/%zu\" &\n", tasks);
    fputs("task=$!\nwhile :; do\n    wait $task\n    status=$?\n"
          "    kill -0 $task 2>/dev/null || exit $status\ndone\n",
          file);
}

static bool save_script(rap_sweep *sweep, const cli_arguments *arguments, size_t tasks,
                        const char *path, rap_error *error)
{
    cli_words words;
    rap_path here;
    rap_draft draft;
    /* A node with no GPU should fail rather than spend days on its CPU. */
    if ((strcasecmp(sweep->cells[0].cell.config.device, "auto") == 0 &&
         !rap_settings_set(arguments->settings, "device", "cuda", error)) ||
        !cli_sweep_words(sweep, arguments, &words, error))
        return false;
    if (!getcwd(here.text, sizeof here.text))
        return rap_fail_errno(error, "the working folder");
    if (!rap_draft_open(&draft, error))
        return false;
    write_script(draft.file, sweep, &words, here.text, tasks);
    char *text = rap_draft_close(&draft, true, error);
    const bool ok = text && rap_file_replace(path, text, strlen(text), error);
    free(text);
    return ok;
}

bool cli_submit(rap_sweep *sweep, const cli_arguments *arguments, size_t tasks, const char *extra,
                rap_error *error)
{
    const char *words[MOST_EXTRAS + 3] = {"sbatch"};
    size_t count = 1;
    char *rest = rap_pool_printf(&sweep->pool, error, "%s", extra ? extra : "");
    const char *path = rap_pool_printf(&sweep->pool, error, "%s%s/job.sh",
                                       *sweep->folder == '-' ? "./" : "", sweep->folder);
    if (!rest || !path)
        return false;
    for (const char *word = NULL; (word = strsep(&rest, " "));) {
        if (count > MOST_EXTRAS)
            return rap_fail(error, RAP_INPUT, "--sbatch has more than %d words", MOST_EXTRAS);
        words[count] = word;
        count += *word != '\0';
    }
    words[count] = path;
    pid_t child = 0;
    return save_script(sweep, arguments, tasks, path, error) &&
           (cli_spawn(words, NULL, &child, error) ||
            rap_fail_in(error, "cannot submit %s", path)) &&
           (cli_await(child) ||
            rap_fail(error, RAP_INPUT,
                     "sbatch refused %s; see --sbatch, and without GPUs give --device cpu", path));
}
