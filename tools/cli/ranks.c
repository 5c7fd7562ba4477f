#include "tools/cli/ranks.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_SHARDS = 100000 };

/* Each launcher's variables. A batch script also has SLURM_PROCID and SLURM_NTASKS, but it is one
 * process: only a step of srun has SLURM_STEP_NUM_TASKS. */
static const struct {
    const char *rank, *size, *local_rank, *local_size;
} launchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", NULL},
};

/* -1 if it is not set to a number. */
static long number_in(const char *variable)
{
    const char *text = variable ? rap_environment(variable) : NULL;
    return text ? rap_class_number(text) : -1;
}

static bool is_share(long index, long count, rap_share *share)
{
    const bool valid = index >= 0 && index < count && count <= MAX_SHARDS;
    if (valid)
        *share = (rap_share){.index = index, .count = count};
    return valid;
}

bool cli_parse_share(const char *text, rap_share *share)
{
    char index[16];
    const char *slash = strchr(text, '/');
    snprintf(index, sizeof index, "%.*s", slash ? (int)(slash - text) : 0, text);
    return slash && is_share(rap_class_number(index), rap_class_number(slash + 1), share);
}

/* A file in /proc about the process that Slurm started, which is this one or an ancestor. */
static size_t read_about_task(const char *name, char *text, size_t room)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%ld/%s", number_in("SLURM_TASK_PID"), name);
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t size = file < 0 ? 0 : read(file, text, room - 1);
    if (file >= 0)
        close(file);
    text[size > 0 ? size : 0] = '\0';
    return size > 0 ? (size_t)size : 0;
}

static bool task_is_batch_script(void)
{
    static const char ending[] = "/slurm_script";
    char words[2 * PATH_MAX];
    const size_t size = read_about_task("cmdline", words, sizeof words);
    return memmem(words, size, ending, sizeof ending) != NULL;
}

/* After the name come the state, the parent, the group, the session and the terminal. */
static bool task_lacks_terminal(void)
{
    char status[1024], terminal[16] = "";
    read_about_task("stat", status, sizeof status);
    const char *fields = strrchr(status, ')');
    return fields && sscanf(fields, ") %*s %*s %*s %*s %15s", terminal) == 1 &&
           strcmp(terminal, "0") == 0;
}

/* The shell of `srun -n 4 --pty` is rank 0 of 4, but no other rank runs what is typed there. A
 * batch script that it submits inherits those variables. So does a new step, which has real ranks.
 */
static bool is_alone_in_slurm(void)
{
    if (number_in("SLURM_PROCID") != 0)
        return false;
    return task_is_batch_script() || (rap_environment("SLURM_PTY_PORT") && !task_lacks_terminal());
}

/* srun may set PMI_RANK too, but only mpirun sets a local size. */
static bool has_other_ranks(size_t launcher)
{
    return number_in(launchers[launcher].local_size) > 0 || !is_alone_in_slurm();
}

bool cli_find_shard(const char *text, rap_share *shard, rap_error *error)
{
    *shard = (rap_share){.count = 1};
    if (text)
        return cli_parse_share(text, shard) ||
               rap_fail(error, RAP_INPUT, "--shard takes I/N, with I from 0 to N - 1, not '%s'",
                        text);
    for (size_t i = 0; i < RAP_COUNT(launchers); i++)
        if (has_other_ranks(i) &&
            is_share(number_in(launchers[i].rank), number_in(launchers[i].size), shard))
            break;
    return true;
}

/* From a list such as "4(x2),3". */
static long slurm_tasks_here(void)
{
    const char *at = rap_environment("SLURM_STEP_TASKS_PER_NODE");
    for (long node = number_in("SLURM_NODEID"); at && node >= 0;) {
        char *end = NULL;
        const long tasks = strtol(at, &end, 10);
        node -= *end == '(' && end[1] ? strtol(end + 2, NULL, 10) : 1;
        if (node < 0)
            return tasks;
        at = strchr(end, ',') ? strchr(end, ',') + 1 : NULL;
    }
    return -1;
}

/* From a list of [TYPE:]NUMBER. */
static long slurm_gpus_per_task(void)
{
    long sum = 0;
    for (const char *at = rap_environment("SLURM_GPUS_PER_TASK"); at && *at; at += *at != '\0') {
        const char *field = at;
        at += strcspn(at, ":,");
        sum += *at == ':' ? 0 : strtol(field, NULL, 10);
    }
    return sum;
}

/* Slurm hides other tasks' GPUs only if it binds them, and --gpu-bind=none turns that off. So what
 * tells is whether this task sees more than its share. */
static bool has_own_gpus(long gpus, long tasks)
{
    return gpus <= slurm_gpus_per_task() || gpus * tasks <= number_in("SLURM_GPUS_ON_NODE");
}

rap_share cli_find_neighbours(size_t gpus)
{
    rap_share local = {.count = 1};
    for (size_t i = 0; i < RAP_COUNT(launchers); i++) {
        const bool slurm = !launchers[i].local_size;
        const long size = slurm ? slurm_tasks_here() : number_in(launchers[i].local_size);
        if (!has_other_ranks(i) || (slurm && has_own_gpus((long)gpus, size)))
            continue;
        if (is_share(number_in(launchers[i].local_rank), size, &local))
            break;
    }
    return local;
}
