#include "tools/cli/cluster.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/graph/device.h"
#include "tools/cli/ranks.h"

#define MEMBER_VARIABLE "RAP_MEMBER"

enum { MOST_GPUS = 64, SPARE_WORDS = 2 };

bool cli_sweep_words(rap_sweep *sweep, const cli_arguments *arguments, cli_words *words,
                     rap_error *error)
{
    rap_path self;
    size_t count = 0;
    for (const char *key = NULL; (key = rap_settings_next(arguments->settings, key));)
        count++;
    const char **list =
        (const char **)rap_pool_alloc(&sweep->pool, count + 5 + SPARE_WORDS, sizeof *list, error);
    if (!list ||
        (!realpath("/proc/self/exe", self.text) && !rap_fail_errno(error, "/proc/self/exe")))
        return false;
    const char *file = arguments->inputs[0];
    *words = (cli_words){list, 5};
    list[1] = "sweep";
    bool ok =
        (list[0] = rap_pool_printf(&sweep->pool, error, "%s", self.text)) &&
        (list[2] = rap_pool_printf(&sweep->pool, error, "%s%s", *file == '-' ? "./" : "", file)) &&
        (list[3] = rap_pool_printf(&sweep->pool, error, "--output=%s", sweep->folder)) &&
        (list[4] = rap_pool_printf(&sweep->pool, error, "--data=%s", sweep->data));
    for (const char *key = NULL; ok && (key = rap_settings_next(arguments->settings, key));)
        ok = (list[words->count++] = rap_pool_printf(&sweep->pool, error, "--set=%s=%s", key,
                                                     rap_settings_get(arguments->settings, key)));
    return ok;
}

bool cli_spawn(const char *const *words, const char *variable, pid_t *child, rap_error *error)
{
    size_t count = 0;
    while (environ[count])
        count++;
    const char **variables = (const char **)rap_alloc(count + 2, sizeof *variables, error);
    if (!variables)
        return false;
    memcpy((void *)variables, (const void *)environ, count * sizeof *variables);
    variables[count] = variable;
    fflush(stdout);
    errno =
        posix_spawnp(child, words[0], NULL, NULL, (char *const *)words, (char *const *)variables);
    const bool ok = errno == 0 || rap_fail_errno(error, words[0]);
    free((void *)variables);
    return ok;
}

bool cli_await(pid_t child)
{
    int status = 0;
    return waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

/* The GPU of one of this process's members. */
static bool name_gpu(rap_sweep *sweep, rap_share local, size_t member, size_t gpus,
                     const char **name, rap_error *error)
{
    return (*name = rap_pool_printf(&sweep->pool, error, "cuda:%zu",
                                    (local.index + member * local.count) % gpus));
}

static bool start_members(rap_sweep *sweep, const cli_arguments *arguments, rap_share shard,
                          size_t members, pid_t *children, size_t *started, rap_error *error)
{
    cli_words words;
    char option[64], variable[64];
    if (!cli_sweep_words(sweep, arguments, &words, error))
        return false;
    snprintf(option, sizeof option, "--shard=%zu/%zu", shard.index, shard.count);
    words.words[words.count] = option;
    for (; *started + 1 < members; ++*started) {
        snprintf(variable, sizeof variable, MEMBER_VARIABLE "=%zu/%zu", *started + 1, members);
        if (!cli_spawn(words.words, variable, &children[*started], error))
            return false;
    }
    return true;
}

bool cli_run_shard(rap_sweep *sweep, const cli_arguments *arguments, rap_share shard, bool *leader,
                   rap_error *error)
{
    const char *device = sweep->cells[0].cell.config.device,
               *role = rap_environment(MEMBER_VARIABLE);
    const size_t gpus = rap_min(rap_gpu_count(device), MOST_GPUS);
    const rap_share local = cli_find_neighbours(gpus);
    rap_share member = {0, local.index < gpus ? (gpus - local.index - 1) / local.count + 1 : 1};
    *leader = !role || !cli_parse_share(role, &member);
    if (!*leader) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        cli_quieten();
    }
    pid_t children[MOST_GPUS];
    size_t started = 0;
    bool ok = (!gpus || name_gpu(sweep, local, member.index, gpus, &device, error)) &&
              (!*leader ||
               start_members(sweep, arguments, shard, member.count, children, &started, error)) &&
              rap_sweep_run(sweep, shard, member, device, error);
    /* The leader has by now done all that a failed member left, or has failed itself. */
    for (size_t i = 0; i < started; i++) {
        if (!ok)
            kill(children[i], SIGKILL);
        if (!cli_await(children[i]) && ok)
            rap_notice(arguments->monitor,
                       "the process of one GPU failed, and the others did its work");
    }
    return ok;
}
