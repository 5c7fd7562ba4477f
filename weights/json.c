#include "weights/json.h"

#include <setjmp.h>
#include <string.h>

#include "host/base/files.h"

static json_malloc_t inner_malloc;
static json_free_t inner_free;
static _Thread_local bool starved;
static _Thread_local jmp_buf *way_out; /* while Jansson reads or writes; what it holds then leaks */

static void *watch_malloc(size_t size)
{
    void *memory = inner_malloc(size);
    starved = starved || !memory;
    if (!memory && way_out)
        longjmp(*way_out, 1);
    return memory;
}

__attribute__((constructor)) static void start_watching(void)
{
    json_get_alloc_funcs(&inner_malloc, &inner_free);
    json_set_alloc_funcs(watch_malloc, inner_free);
}

__attribute__((destructor)) static void stop_watching(void)
{
    json_set_alloc_funcs(inner_malloc, inner_free);
}

bool rap_json_whole(rap_error *error)
{
    const bool whole = !starved;
    starved = false;
    way_out = NULL;
    return whole || rap_fail(error, RAP_SYSTEM, "out of memory for JSON");
}

bool rap_json_made(const json_t *value, rap_error *error)
{
    return rap_json_whole(error) &&
           (value || rap_fail(error, RAP_INPUT, "a name or value is not UTF-8"));
}

json_t *rap_json_parse(const char *text, size_t size, size_t flags, rap_error *error)
{
    jmp_buf here;
    json_error_t cause;
    if (setjmp(here)) {
        rap_json_whole(error);
        return NULL;
    }
    way_out = &here;
    json_t *value = json_loadb(text, size, flags, &cause);
    way_out = NULL;
    if (!value)
        rap_error_set(error, RAP_INPUT, "line %d: %s", cause.line, cause.text);
    return value;
}

json_t *rap_json_read(const char *path, size_t limit, rap_error *error)
{
    rap_pool pool = {0};
    size_t size = 0;
    const char *text = rap_file_read(&pool, path, limit, &size, error);
    const size_t mark = text && strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    json_t *value = text ? rap_json_parse(text + mark, size - mark, 0, error) : NULL;
    if (text && !value)
        rap_error_prefix(error, "%s", path);
    rap_pool_free(&pool);
    return value;
}

char *rap_json_text(const json_t *value, size_t flags, rap_error *error)
{
    jmp_buf here;
    if (!rap_json_made(value, error))
        return NULL;
    if (setjmp(here)) {
        rap_json_whole(error);
        return NULL;
    }
    way_out = &here;
    char *text = json_dumps(value, flags);
    way_out = NULL;
    if (!text)
        rap_error_set(error, RAP_INPUT, "a value cannot be written as JSON");
    return text;
}
