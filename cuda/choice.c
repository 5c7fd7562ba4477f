/* A stored choice is a text that starts with the route's name and reports every candidate, a NUL,
 * the plan, and a hash of all that. */
#include "cuda/choice.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cuda/trial.h"
#include "host/base/files.h"
#include "host/base/hash.h"

enum { LARGEST_FILE = 64 << 20 };

struct rap_cuda_choice {
    rap_conv_shape shape;
    const rap_route *route;
    void *plan;
    struct rap_cuda_choice *next;
};

typedef struct {
    rap_pool pool;
    const rap_route *route; /* the fastest so far, or NULL */
    rap_offer offer;
    float microseconds;
    const char *report;
} contest;

static bool try_route(rap_trial *trial, const rap_route *route, contest *c, rap_error *error)
{
    const rap_conv_library *library = route->library;
    const rap_conv_shape shape = rap_route_shape(route, &trial->conv.shape);
    if (!rap_route_applies(route, &trial->conv.shape))
        return true;
    rap_offer offers[RAP_MOST_OFFERS];
    const size_t count = library->offer(trial->cuda, &shape, &c->pool, offers);
    trial->conv.route = route;
    for (size_t i = 0; i < count && c->report; i++) {
        rap_error cause;
        float microseconds = 0.0F;
        trial->conv.plan = library->load(trial->cuda, &shape, &offers[i], &cause);
        const bool passed = trial->conv.plan && rap_trial_run(trial, &microseconds, &cause);
        const bool alive = rap_cuda_ok(cudaStreamSynchronize(trial->cuda->lane->stream),
                                       "finish a candidate", error);
        if (trial->conv.plan)
            library->unload(trial->conv.plan);
        if (!alive)
            return false;
        if (passed && (!c->route || microseconds < c->microseconds)) {
            c->route = route;
            c->offer = offers[i];
            c->microseconds = microseconds;
        }
        c->report = passed ? rap_pool_printf(&c->pool, error, "%s%s %zu: %.1f us\n", c->report,
                                             route->name, i, microseconds)
                           : rap_pool_printf(&c->pool, error, "%s%s %zu: dropped: %s\n", c->report,
                                             route->name, i, cause.message);
    }
    return c->report != NULL;
}

static bool store(contest *c, const char *path, rap_error *error)
{
    const char *text = rap_pool_printf(&c->pool, error, "%s\n%s", c->route->name, c->report);
    const size_t text_size = text ? strlen(text) + 1 : 0, size = text_size + c->offer.size;
    char *data = text ? rap_pool_alloc(&c->pool, size + sizeof(uint64_t), 1, error) : NULL;
    if (!data)
        return false;
    memcpy(data, text, text_size);
    memcpy(data + text_size, c->offer.data, c->offer.size);
    const uint64_t hash = rap_hash(RAP_HASH_START, data, size);
    memcpy(data + size, &hash, sizeof hash);
    return rap_file_publish(path, data, size + sizeof hash, error) ||
           rap_fail_in(error, "cannot store a tuned layer (XDG_CACHE_HOME chooses the folder)");
}

static bool tune(rap_cuda *cuda, const rap_cuda_conv *conv, const char *path, rap_error *error)
{
    const rap_conv_shape *s = &conv->shape;
    contest c = {0};
    const char *layer = c.report = rap_pool_printf(
        &c.pool, error, "%s %s %dx%d stride %d, %d x %dx%dx%d to %dx%dx%d, parts %u\n",
        s->coarse ? "bf16 or fp8" : (s->type == RAP_BF16 ? "bf16" : "fp32"),
        s->kind == RAP_STEP_CONV ? "conv"
                                 : (s->kind == RAP_STEP_MATMUL ? "product" : "conv backward"),
        s->window.height, s->window.width, s->window.stride, s->n, s->in.h, s->in.w, s->in.c,
        s->out.h, s->out.w, s->out.c, s->parts);
    rap_trial trial;
    bool ok = rap_trial_open(&trial, cuda, conv, error) && layer;
    /* Without the plain route's output, a convolution's others could not be checked. A matrix
     * product has one route, whose first plan the rest are checked against. */
    for (int r = 0;
         ok && r < RAP_ROUTES && (r == 0 || trial.has_expected || s->kind == RAP_STEP_MATMUL); r++)
        ok = try_route(&trial, &rap_routes[r], &c, error);
    rap_trial_close(&trial);
    ok = ok && (c.route ? store(&c, path, error)
                        : rap_fail(error, RAP_SYSTEM, "no plan passed its check for %s", c.report));
    rap_pool_free(&c.pool);
    return ok;
}

/* Returns NULL if the file is not a whole choice. */
static const rap_route *parse(char *data, size_t size, rap_offer *offer)
{
    uint64_t hash = 0;
    if (size <= sizeof hash)
        return NULL;
    size -= sizeof hash;
    memcpy(&hash, data + size, sizeof hash);
    data[size] = '\0';
    const size_t text_size = strlen(data) + 1;
    if (hash != rap_hash(RAP_HASH_START, data, size) || text_size > size)
        return NULL;
    *offer = (rap_offer){data + text_size, size - text_size, false};
    data[strcspn(data, "\n")] = '\0';
    for (int r = 0; r < RAP_ROUTES; r++)
        if (strcmp(rap_routes[r].name, data) == 0)
            return &rap_routes[r];
    return NULL;
}

/* Leaves the choice without a route if none is stored. A damaged file is removed. */
static bool load(rap_cuda *cuda, const char *path, struct rap_cuda_choice *choice, rap_error *error)
{
    if (!rap_exists(path))
        return true;
    rap_pool pool = {0};
    size_t size = 0;
    rap_offer offer;
    char *data = rap_file_read(&pool, path, LARGEST_FILE, &size, error);
    bool ok = data != NULL;
    if (ok && (choice->route = parse(data, size, &offer))) {
        const rap_conv_shape shape = rap_route_shape(choice->route, &choice->shape);
        choice->plan = choice->route->library->load(cuda, &shape, &offer, error);
        ok = choice->plan || rap_fail_in(error, "%s (delete it to tune again)", path);
    } else if (ok) {
        ok = unlink(path) == 0 || rap_fail_errno(error, path);
    }
    rap_pool_free(&pool);
    return ok;
}

static struct rap_cuda_choice *make_choice(rap_cuda *cuda, const rap_cuda_conv *conv,
                                           rap_error *error)
{
    char name[64];
    snprintf(name, sizeof name, "rap/plans/%016llx",
             (unsigned long long)rap_hash(cuda->signature, &conv->shape, sizeof conv->shape));
    rap_path path;
    struct rap_cuda_choice *choice = rap_pool_alloc(&cuda->pool, 1, sizeof *choice, error);
    if (!choice || !rap_path_cache(&path, name, error))
        return NULL;
    choice->shape = conv->shape;
    if (!load(cuda, path.text, choice, error) ||
        (!choice->route &&
         !(tune(cuda, conv, path.text, error) && load(cuda, path.text, choice, error))))
        return NULL;
    if (!choice->route) {
        rap_error_set(error, RAP_SYSTEM, "%s does not hold what was written to it", path.text);
        return NULL;
    }
    choice->next = cuda->choices;
    cuda->choices = choice;
    return choice;
}

bool rap_cuda_choose(rap_cuda *cuda, rap_cuda_conv *conv, rap_error *error)
{
    const struct rap_cuda_choice *choice = cuda->choices;
    while (choice && memcmp(&choice->shape, &conv->shape, sizeof conv->shape) != 0)
        choice = choice->next;
    if (!choice && !(choice = make_choice(cuda, conv, error)))
        return false;
    conv->route = choice->route;
    conv->plan = choice->plan;
    return true;
}

void rap_cuda_unload_choices(rap_cuda *cuda)
{
    for (; cuda->choices; cuda->choices = cuda->choices->next)
        cuda->choices->route->library->unload(cuda->choices->plan);
}
