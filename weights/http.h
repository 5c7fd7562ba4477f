/* Downloads over HTTP, which are retried, resumed and patient with rate limits. */
#pragma once

#include "host/base/files.h"

#define RAP_HUB_ADDRESS "https://huggingface.co"

typedef struct {
    const char *hub;   /* its address, if that is where the files are */
    const char *token; /* goes only there and to the public hub; may be NULL */
    long seconds_for_metadata, seconds_for_data; /* of silence; 0 for the default */
    long long largest_file;                      /* where the server gives no size */
    const char *task;
    const rap_monitor *monitor;
} rap_http_client;

typedef struct {
    char commit[65], tag[65]; /* hexadecimal */
    long long size;           /* -1 if it is not known */
    char location[8192];
} rap_remote_file;

/* Asks the hub at `url` where a file is and what it must hash to. */
bool rap_http_locate(const rap_http_client *client, const char *url, rap_remote_file *remote,
                     rap_error *error);

/* Completes the file at `path`, which may hold the start already. */
bool rap_http_download(const rap_http_client *client, const rap_remote_file *remote,
                       const char *path, rap_error *error);

/* Whether the file at `path` has the remote one's hash. */
bool rap_http_matches(const char *path, const rap_remote_file *remote, bool *matches,
                      rap_error *error);

/* Sleeps, unless the monitor asks to stop. */
bool rap_http_pause(const rap_http_client *client, double seconds, rap_error *error);
