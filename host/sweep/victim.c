#include "host/sweep/victim.h"

#include "host/base/files.h"
#include "host/base/hash.h"
#include "kernels/random.h"

static const rap_defence *find_defence(const char *text)
{
    const size_t length = strcspn(text, ":+");
    for (const rap_defence *const *d = rap_defences; *d && strchr(text, '+'); d++)
        if (strlen((*d)->name) == length && strncasecmp((*d)->name, text, length) == 0)
            return *d;
    return NULL;
}

/* `arguments` is what follows the first colon, or NULL. Parsing overwrites it. */
static bool open_defence(rap_defence_use *use, char *arguments, const rap_monitor *monitor,
                         rap_error *error)
{
    const rap_defence *defence = use->defence;
    rap_option_presets(defence->options, &use->config);
    for (const rap_option *option = defence->options; arguments; option++) {
        if (!option->name)
            return rap_fail(error, RAP_INPUT, "%s has too many settings (see 'rap models')",
                            defence->name);
        const char *value = strsep(&arguments, option->kind == RAP_TEXT ? "" : ":");
        if (!rap_option_parse(option, option->name, value, &use->config, error))
            return rap_fail_in(error, "%s", defence->name);
    }
    if (!defence->network)
        return true;
    return (use->model = rap_model_open(defence->network(&use->config), monitor, error)) &&
           (use->model->architecture->purifier ||
            rap_fail(error, RAP_INPUT, "%s is not a purifier", use->model->name));
}

/* Moves `*rest` past the defences. */
static bool open_defences(rap_victim *v, char **rest, const rap_monitor *monitor, rap_error *error)
{
    size_t voters = 0;
    for (const rap_defence *defence = find_defence(*rest); defence; defence = find_defence(*rest)) {
        if (v->defence_count == RAP_MOST_DEFENCES || (defence->rounds && voters++))
            return rap_fail(error, RAP_INPUT,
                            "%s: a chain holds at most %d defences, and only one of rp and smooth",
                            v->name, RAP_MOST_DEFENCES);
        char *colon = strchr(strsep(rest, "+"), ':');
        rap_defence_use *use = &v->defences[v->defence_count++];
        *use = (rap_defence_use){.defence = defence};
        if (!open_defence(use, colon ? colon + 1 : NULL, monitor, error))
            return false;
        v->voter += !voters;
    }
    return true;
}

/* A path may hold a + too. */
static bool check_no_defence(const char *name, rap_error *error)
{
    char word[64];
    const char *aliased = strchr(name, '=');
    if (aliased && find_defence(aliased + 1) && !rap_exists(aliased + 1) && !rap_exists(name))
        return rap_fail(error, RAP_INPUT,
                        "%s: a name goes after the defences, as in jpeg:75+mine=model.onnx", name);
    const size_t length = strcspn(name, ":+/=");
    if (!strchr(name, '+') || !strchr(":+", name[length]) || rap_exists(name))
        return true;
    snprintf(word, sizeof word, "%.*s", (int)length, name);
    rap_suggestion suggestion = {.word = word};
    for (const rap_defence *const *d = rap_defences; *d; d++)
        rap_suggest(&suggestion, (*d)->name);
    return rap_fail(error, RAP_INPUT, "'%s' is not a defence (see 'rap models')%s", word,
                    suggestion.hint);
}

bool rap_victim_open(rap_victim *v, const char *name, const rap_monitor *monitor, rap_error *error)
{
    *v = (rap_victim){.name = name};
    char *rest = rap_pool_printf(&v->pool, error, "%s", name);
    if (!rest || !open_defences(v, &rest, monitor, error) || !check_no_defence(rest, error))
        return false;
    v->model = rap_model_open(rest, monitor, error);
    if (!v->model)
        return false;
    const size_t own = strlen(v->model->name), chain = strlen(name) - strlen(rest);
    if (!v->defence_count)
        v->name = v->model->name;
    else if (strlen(rest) > own && rest[own] == '=')
        v->name = rap_pool_printf(&v->pool, error, "%.*s", (int)(chain + own), name);
    return v->name && rap_model_is_classifier(v->model, error);
}

/* A side of the images after the first `count` defences. */
static int side_after(const rap_victim *v, size_t count, int side)
{
    for (size_t i = 0; i < count; i++)
        side = v->defences[i].defence->side ? v->defences[i].defence->side(side) : side;
    return side;
}

bool rap_victim_accepts(const rap_victim *v, int height, int width, rap_error *error)
{
    return rap_model_accepts(v->model, side_after(v, v->defence_count, height),
                             side_after(v, v->defence_count, width), error) ||
           rap_fail_in(error, "%s", v->name);
}

/* Defences work on fp32 images on the host. None of them shrinks an image. */
static bool allocate_buffers(rap_victim *v, rap_error *error)
{
    rap_pool *pool = &v->buffers;
    for (size_t i = 0; i < RAP_COUNT(v->images); i++) {
        v->images[i] =
            rap_pool_alloc(pool, v->capacity, rap_tensor_bytes(v->classifier->image), error);
        if (!v->images[i])
            return false;
    }
    v->logits = rap_pool_alloc(pool, v->capacity * v->model->classes, sizeof *v->logits, error);
    v->keys = rap_pool_alloc(pool, v->capacity, sizeof *v->keys, error);
    return v->logits && v->keys;
}

static bool compile_networks(rap_victim *v, rap_classifier_spec spec, rap_error *error)
{
    for (size_t i = 0; i < v->defence_count; i++) {
        rap_defence_use *use = &v->defences[i];
        use->height = spec.height = side_after(v, i, v->height);
        use->width = spec.width = side_after(v, i, v->width);
        use->network = use->model ? rap_classifier_create(&spec, &use->model, 1, error) : NULL;
        if (use->model && !use->network)
            return false;
    }
    spec.height = side_after(v, v->defence_count, v->height);
    spec.width = side_after(v, v->defence_count, v->width);
    v->classifier = rap_classifier_create(&spec, &v->model, 1, error);
    if (!v->classifier)
        return false;
    v->capacity = rap_engine_capacity(&v->classifier->engine);
    return !v->defence_count || allocate_buffers(v, error);
}

bool rap_victim_compile(rap_victim *v, const char *device, int height, int width,
                        size_t most_images, rap_error *error)
{
    if (v->classifier && v->height == height && v->width == width)
        return true;
    rap_victim_release(v);
    v->height = height;
    v->width = width;
    const rap_classifier_spec spec = {
        .device = device, .precision = RAP_PRECISION_FP32, .most_images = most_images};
    if (compile_networks(v, spec, error))
        return true;
    rap_victim_release(v);
    return false;
}

/* Applies the defences from `first` up to `end` to images[0]. Returns their output, or NULL. */
static const float *defend(rap_victim *v, size_t first, size_t end, size_t count, long round,
                           rap_error *error)
{
    const float *images = v->images[0];
    for (size_t i = first; i < end; i++) {
        const rap_defence_use *use = &v->defences[i];
        const rap_defence_block block = {
            count,           use->height, use->width, (const uint32_t (*)[2])v->keys,
            (uint32_t)round, (uint32_t)i, images,     v->images[1 + i % 2]};
        if (!use->defence->apply(use, &block, error))
            return NULL;
        images = block.output;
    }
    return images;
}

static void predict(size_t count, const float *scores, int classes, int32_t *predictions)
{
    for (size_t n = 0; n < count; n++)
        predictions[n] = rap_prediction(scores + n * classes, classes);
}

bool rap_victim_judge(rap_victim *v, size_t count, const uint8_t *pixels, const char *const *ids,
                      float *scores, int32_t *predictions, rap_error *error)
{
    const int classes = v->model->classes;
    if (!v->defence_count) { /* the device takes the bytes as they are */
        if (!rap_classifier_logits(v->classifier, count, pixels, scores, error))
            return false;
        predict(count, scores, classes, predictions);
        return true;
    }
    const size_t elements = count * 3 * v->height * v->width;
    for (size_t i = 0; i < elements; i++)
        v->images[0][i] = pixels[i];
    for (size_t n = 0; n < count; n++)
        rap_random_key(0, rap_hash_text(ids[n]), v->keys[n]);
    const float *images = defend(v, 0, v->voter, count, 0, error);
    if (v->voter == v->defence_count) {
        if (!images || !rap_classifier_run(v->classifier, count, images, scores, error))
            return false;
        predict(count, scores, classes, predictions);
        return true;
    }

    const rap_defence_use *voter = &v->defences[v->voter];
    if (images)
        memmove(v->images[0], images, elements * sizeof *images);
    memset(scores, 0, count * classes * sizeof *scores);
    for (long round = 0; images && round < voter->defence->rounds(&voter->config); round++) {
        images = defend(v, v->voter, v->defence_count, count, round, error);
        if (!images || !rap_classifier_run(v->classifier, count, images, v->logits, error))
            return false;
        for (size_t n = 0; n < count; n++)
            voter->defence->tally(v->logits + n * classes, classes, scores + n * classes);
    }
    for (size_t n = 0; images && n < count; n++)
        predictions[n] = voter->defence->decide(&voter->config, classes, scores + n * classes);
    return images != NULL;
}

void rap_victim_release(rap_victim *v)
{
    for (size_t i = 0; i < v->defence_count; i++) {
        rap_classifier_free(v->defences[i].network);
        v->defences[i].network = NULL;
    }
    rap_classifier_free(v->classifier);
    v->classifier = NULL;
    v->height = v->width = 0;
    rap_pool_free(&v->buffers);
}

void rap_victim_close(rap_victim *v)
{
    rap_victim_release(v);
    for (size_t i = 0; i < v->defence_count; i++)
        rap_model_free(v->defences[i].model);
    rap_model_free(v->model);
    rap_pool_free(&v->pool);
    *v = (rap_victim){0};
}
