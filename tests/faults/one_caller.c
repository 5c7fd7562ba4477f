/* For LD_PRELOAD: ends the process if two threads are in HDF5's H5Dwrite at once. */
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

typedef int write_function(int64_t, int64_t, int64_t, int64_t, int64_t, const void *);
__attribute__((visibility("default"))) write_function H5Dwrite;

/* Python loads librap, and HDF5 with it, outside the global scope. */
static write_function *find_real(const void *caller)
{
    Dl_info library;
    write_function *real = NULL;
    dladdr(caller, &library);
    *(void **)&real = dlsym(dlopen(library.dli_fname, RTLD_NOW | RTLD_NOLOAD), "H5Dwrite");
    return real;
}

int H5Dwrite(int64_t dataset, int64_t type, int64_t memory, int64_t file, int64_t transfer,
             const void *values)
{
    static atomic_int inside, calls;
    if (inside++)
        _exit(3);
    if (!calls++)
        fputs("watching for more than one caller\n", stderr);
    usleep(2000);
    const int status =
        find_real(__builtin_return_address(0))(dataset, type, memory, file, transfer, values);
    inside--;
    return status;
}
