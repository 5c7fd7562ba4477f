/* The variables and files that configure huggingface_hub, read as that library reads them. */
#pragma once

#include "weights/http.h"

bool rap_hub_cache_folder(rap_path *folder, rap_error *error);

/* Whether the variable is 1, on, yes or true. */
bool rap_hub_flag(const char *variable);

/* The variable that forbids downloads, or NULL. */
const char *rap_hub_offline_variable(void);

/* Sets the client's address, token and timeouts. The texts live in the pool. */
bool rap_hub_configure(rap_http_client *client, rap_pool *pool, rap_error *error);
