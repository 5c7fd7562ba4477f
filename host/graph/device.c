#include "host/graph/device.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "host/base/files.h"
#include "host/cpu/cpu.h"
#include "host/reference/reference.h"

#define CUDA_MODULE "librap-cuda.so"

/* The module lies beside the file that holds this code, unless that is an installed command. */
static bool find_cuda_module(rap_path *path, rap_error *error)
{
    static const char anchor = 0;
    if (rap_environment("RAP_CUDA_MODULE"))
        return rap_path_format(path, error, "%s", rap_environment("RAP_CUDA_MODULE"));
    return rap_path_beside(path, &anchor, CUDA_MODULE, error) &&
           (rap_exists(path->text) || rap_path_beside(path, &anchor, "../lib/" CUDA_MODULE, error));
}

/* Copies the address of one of the module's functions to `function`. */
static bool find_in_module(const char *name, void *function, rap_error *error)
{
    rap_path path;
    if (!find_cuda_module(&path, error))
        return false;
    if (!rap_exists(path.text))
        return rap_fail(error, RAP_INPUT, "this build has no CUDA support (%s is missing)",
                        path.text);
    /* It stays loaded: the CUDA libraries do not support being unloaded. */
    void *module = dlopen(path.text, RTLD_NOW | RTLD_LOCAL);
    void *symbol = module ? dlsym(module, name) : NULL;
    memcpy(function, (const void *)&symbol, sizeof symbol);
    return symbol || rap_fail(error, RAP_SYSTEM, "cannot load the CUDA module: %s", dlerror());
}

static rap_backend *open_cuda(int index, rap_error *error)
{
    rap_backend_open *open = NULL;
    return find_in_module("rap_cuda_open", (void *)&open, error) ? open(index, error) : NULL;
}

static bool has_driver(void)
{
    return dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL) != NULL;
}

int rap_gpu_count(const char *name)
{
    int (*count)(void) = NULL;
    rap_error ignored; /* opening the device will say it */
    const bool any =
        strcasecmp(name, "cuda") == 0 || (strcasecmp(name, "auto") == 0 && has_driver());
    return any && find_in_module("rap_cuda_count", (void *)&count, &ignored) ? count() : 0;
}

/* The core build has no oneDNN. */
static rap_backend *open_cpu(rap_error *error)
{
#ifndef RAP_CORE_ONLY
    return rap_cpu_open(0, error);
#else
    return rap_reference_open(0, error);
#endif
}

/* With no GPU to use, the back end fails with RAP_INPUT. Any other failure is reported: running a
 * sweep on the CPU by surprise would waste days. Without a driver the module is not even loaded. */
static rap_backend *open_best(rap_error *error)
{
    if (!has_driver())
        return open_cpu(error);
    rap_error cause = {0};
    rap_backend *backend = open_cuda(0, &cause);
    if (backend || cause.status == RAP_INPUT)
        return backend ? backend : open_cpu(error);
    rap_error_set(error, cause.status, "%s; --device cpu runs without the GPU", cause.message);
    return NULL;
}

/* The N of "cuda" or "cuda:N"; -1 for any other name. */
static int cuda_index(const char *name)
{
    if (strcasecmp(name, "cuda") == 0)
        return 0;
    if (strncasecmp(name, "cuda:", 5) != 0)
        return -1;
    const size_t digits = strspn(name + 5, "0123456789");
    return digits >= 1 && digits <= 4 && !name[5 + digits] ? (int)strtol(name + 5, NULL, 10) : -1;
}

bool rap_device_check(const char *name, rap_error *error)
{
    return strcasecmp(name, "auto") == 0 || strcasecmp(name, "cpu") == 0 ||
           strcasecmp(name, "reference") == 0 || cuda_index(name) >= 0 ||
           rap_fail(error, RAP_INPUT,
                    "device must be auto, cpu, cuda, cuda:N or reference, not '%s'", name);
}

rap_backend *rap_device_open(const char *name, rap_error *error)
{
    if (!rap_device_check(name, error))
        return NULL;
    if (strcasecmp(name, "auto") == 0)
        return open_best(error);
    if (strcasecmp(name, "cpu") == 0)
        return open_cpu(error);
    if (strcasecmp(name, "reference") == 0)
        return rap_reference_open(0, error);
    return open_cuda(cuda_index(name), error);
}
