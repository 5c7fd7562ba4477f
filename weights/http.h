/* The two requests that a download from the hub takes. */
#pragma once

#include <stdio.h>

#include "host/base/files.h"

typedef struct {
    char commit[41], tag[65]; /* hexadecimal */
    long long size;           /* -1 if the hub does not say */
    char location[8192];
    bool on_hub; /* only then may the token go to `location` */
} rap_remote_file;

/* Asks the hub at `url` where a file is and what it must hash to. `token` may be NULL. */
bool rap_http_locate(const char *url, const char *token, rap_remote_file *remote, rap_error *error);

/* Completes `file`, which is open for appending and may hold the start already. */
bool rap_http_download(const rap_remote_file *remote, const char *token, FILE *file,
                       const char *task, const rap_monitor *monitor, rap_error *error);
