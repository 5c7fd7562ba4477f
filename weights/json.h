/* JSON to and from text. Jansson loses data or crashes if memory runs out while it reads or writes,
 * and leaves out optional members while it builds, so all of that goes through here. */
#pragma once

#include <jansson.h>

#include "host/base/error.h"

json_t *rap_json_parse(const char *text, size_t size, size_t flags, rap_error *error);

/* A file of at most `limit` bytes, with or without a byte-order mark. */
json_t *rap_json_read(const char *path, size_t limit, rap_error *error);

/* Fails if an allocation of Jansson's has failed on this thread since the last such report. */
bool rap_json_whole(rap_error *error);

/* The same, and fails if Jansson returned NULL. */
bool rap_json_made(const json_t *value, rap_error *error);

/* The same, and returns the text for free(). */
char *rap_json_text(const json_t *value, size_t flags, rap_error *error);
