#include "host/io/yaml.h"

#include <yaml.h>

enum { DEEPEST = 8 };

typedef struct {
    yaml_parser_t parser;
    yaml_event_t event;
    json_t *anchors;
    rap_error *error;
} reader;

static bool advance(reader *r)
{
    yaml_event_delete(&r->event);
    const yaml_parser_t *p = &r->parser;
    return yaml_parser_parse(&r->parser, &r->event) ||
           rap_fail(r->error, RAP_INPUT, "line %zu: %s%s%s", p->problem_mark.line + 1,
                    p->problem ? p->problem : "out of memory", p->context ? " " : "",
                    p->context ? p->context : "");
}

static bool refuse(reader *r, const char *what, const char *name)
{
    return rap_fail(r->error, RAP_INPUT, "line %zu: %s%s", r->event.start_mark.line + 1, what,
                    name);
}

static json_t *read_value(reader *r, int depth);

static bool read_pair(reader *r, json_t *object, int depth)
{
    json_t *key = read_value(r, depth);
    const char *name = json_string_value(key);
    json_t *value = key && (name || refuse(r, "a key must be a word", "")) &&
                            (!json_object_get(object, name) || refuse(r, "a second ", name)) &&
                            advance(r)
                        ? read_value(r, depth)
                        : NULL;
    const bool ok =
        value && (json_object_set_new(object, name, value) == 0 || refuse(r, "out of memory", ""));
    json_decref(key);
    return ok;
}

static bool read_items(reader *r, json_t *collection, int depth)
{
    while (advance(r)) {
        if (r->event.type == YAML_SEQUENCE_END_EVENT || r->event.type == YAML_MAPPING_END_EVENT)
            return true;
        if (json_is_object(collection)) {
            if (!read_pair(r, collection, depth))
                return false;
            continue;
        }
        json_t *item = read_value(r, depth);
        if (!item ||
            (json_array_append_new(collection, item) != 0 && !refuse(r, "out of memory", "")))
            return false;
    }
    return false;
}

/* The value that starts at the current event. */
static json_t *read_value(reader *r, int depth)
{
    const yaml_event_t *e = &r->event;
    if (e->type == YAML_ALIAS_EVENT) {
        json_t *known = json_object_get(r->anchors, (const char *)e->data.alias.anchor);
        return known || refuse(r, "no anchor is named ", (const char *)e->data.alias.anchor)
                   ? json_incref(known)
                   : NULL;
    }
    const bool scalar = e->type == YAML_SCALAR_EVENT, list = e->type == YAML_SEQUENCE_START_EVENT;
    const yaml_char_t *anchor =
        scalar ? e->data.scalar.anchor
               : (list ? e->data.sequence_start.anchor : e->data.mapping_start.anchor);
    json_t *name = json_string((const char *)anchor);
    json_t *value = scalar ? json_string((const char *)e->data.scalar.value)
                           : (list ? json_array() : json_object());
    const bool ok =
        (value || refuse(r, "this is not UTF-8", "")) &&
        (scalar ? json_string_length(value) == e->data.scalar.length || refuse(r, "a NUL", "")
                : (depth < DEEPEST || refuse(r, "this is nested too deeply", "")) &&
                      read_items(r, value, depth + 1));
    if (ok && name)
        json_object_set(r->anchors, json_string_value(name), value);
    json_decref(name);
    if (!ok)
        json_decref(value);
    return ok ? value : NULL;
}

json_t *rap_yaml_parse(const char *text, size_t size, rap_error *error)
{
    reader r = {.error = error};
    if (!yaml_parser_initialize(&r.parser)) {
        rap_error_set(error, RAP_SYSTEM, "libyaml cannot start");
        return NULL;
    }
    r.anchors = json_object();
    yaml_parser_set_input_string(&r.parser, (const unsigned char *)text, size);
    json_t *root = NULL;
    bool ok = advance(&r);
    ok = ok && advance(&r) &&
         (r.event.type == YAML_DOCUMENT_START_EVENT || rap_fail(error, RAP_INPUT, "it is empty")) &&
         advance(&r) && (root = read_value(&r, 0)) && advance(&r);
    ok = ok && advance(&r) &&
         (r.event.type == YAML_STREAM_END_EVENT || refuse(&r, "a second document", ""));
    yaml_event_delete(&r.event);
    yaml_parser_delete(&r.parser);
    json_decref(r.anchors);
    if (!ok)
        json_decref(root);
    return ok ? root : NULL;
}
