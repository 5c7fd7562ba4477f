/* YAML as a tree of objects, arrays and strings. */
#pragma once

#include <jansson.h>

#include "host/base/memory.h"

/* One document, for json_decref(). A key that appears twice is refused. */
json_t *rap_yaml_parse(const char *text, size_t size, rap_error *error);
