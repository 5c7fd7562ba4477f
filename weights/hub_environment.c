#include "weights/hub_environment.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define VARIABLE_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

enum { LARGEST_TOKEN_FILE = 1 << 20, MAX_TIMEOUT_SECONDS = 30000 };

static const char *either(const char *first, const char *second)
{
    return rap_environment(first) ? rap_environment(first) : rap_environment(second);
}

static bool append(rap_path *path, const char *text, size_t length, rap_error *error)
{
    const rap_path start = *path;
    return rap_path_format(path, error, "%s%.*s", start.text, (int)length, text);
}

/* Replaces a leading ~ or ~USER, as Python's expanduser() does. */
static bool expand_user(const char *text, rap_path *path, rap_error *error)
{
    if (*text != '~')
        return rap_path_format(path, error, "%s", text);
    const char *rest = strchrnul(text, '/');
    char user[256], strings[4096];
    snprintf(user, sizeof user, "%.*s", (int)(rest - text - 1), text + 1);
    if (!*user && rap_environment("HOME"))
        return rap_path_format(path, error, "%s%s", rap_environment("HOME"), rest);
    struct passwd entry, *found = NULL;
    if (*user)
        getpwnam_r(user, &entry, strings, sizeof strings, &found);
    else
        getpwuid_r(getuid(), &entry, strings, sizeof strings, &found);
    if (!found)
        return rap_fail(error, RAP_INPUT, "cannot find the home folder in %s; set HF_HOME", text);
    return rap_path_format(path, error, "%s%s", found->pw_dir, rest);
}

/* Then $NAME and ${NAME}, as expandvars() does: one that is not set stays as it is. */
static bool expand(const char *text, rap_path *path, rap_error *error)
{
    rap_path source;
    if (!expand_user(text, &source, error))
        return false;
    path->text[0] = '\0';
    for (const char *at = source.text; *at;) {
        const char *value = NULL;
        size_t taken = 1 + strcspn(at + 1, "$");
        if (*at == '$') {
            const size_t braces = at[1] == '{';
            const char *start = at + 1 + braces;
            const size_t length = strspn(start, VARIABLE_CHARACTERS);
            char name[256];
            snprintf(name, sizeof name, "%.*s", (int)length, start);
            value = !braces || start[length] == '}' ? getenv(name) : NULL;
            taken = value ? 1 + length + 2 * braces : taken;
        }
        if (!append(path, value ? value : at, value ? strlen(value) : taken, error))
            return false;
        at += taken;
    }
    return true;
}

/* `chosen` if that is not NULL, and otherwise `name` in HF_HOME. */
static bool find_path(const char *chosen, const char *name, rap_path *path, rap_error *error)
{
    if (chosen)
        return expand(chosen, path, error);
    const char *home = rap_environment("HF_HOME"), *caches = rap_environment("XDG_CACHE_HOME");
    rap_path usual;
    const bool ok = home ? rap_path_format(&usual, error, "%s/%s", home, name)
                         : rap_path_format(&usual, error, "%s/huggingface/%s",
                                           caches ? caches : "~/.cache", name);
    return ok && expand(usual.text, path, error);
}

bool rap_hub_cache_folder(rap_path *folder, rap_error *error)
{
    return find_path(either("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"), "hub", folder, error);
}

bool rap_hub_flag(const char *variable)
{
    static const char *const yes[] = {"1", "on", "yes", "true"};
    const char *value = rap_environment(variable);
    for (size_t i = 0; value && i < RAP_COUNT(yes); i++)
        if (strcasecmp(value, yes[i]) == 0)
            return true;
    return false;
}

const char *rap_hub_offline_variable(void)
{
    const char *variable =
        rap_environment("HF_HUB_OFFLINE") ? "HF_HUB_OFFLINE" : "TRANSFORMERS_OFFLINE";
    return rap_hub_flag(variable) ? variable : NULL;
}

/* Drops blanks and line breaks, in place. Returns NULL if nothing is left. */
static const char *clean(char *token)
{
    char *end = token;
    for (const char *at = token; *at; at++)
        if (!strchr(" \t\r\n", *at))
            *end++ = *at;
    *end = '\0';
    return *token ? token : NULL;
}

/* The value of hf_token in the section [oauth-PROFILE] of an INI file. */
static const char *find_profile(char *text, const char *profile)
{
    char section[256];
    snprintf(section, sizeof section, "[oauth-%s]", profile);
    bool inside = false;
    for (char *line = NULL; (line = strsep(&text, "\n"));) {
        if (*line == '[')
            inside = strncmp(line, section, strlen(section)) == 0;
        else if (inside && clean(line) && strncmp(line, "hf_token=", strlen("hf_token=")) == 0)
            return clean(line + strlen("hf_token="));
    }
    return NULL;
}

static bool read_profile(rap_http_client *client, const char *profile, rap_path *token_path,
                         rap_pool *pool, rap_error *error)
{
    char *slash = strrchr(token_path->text, '/');
    *(slash ? slash + 1 : token_path->text) = '\0';
    size_t size = 0;
    if (!append(token_path, "stored_tokens", strlen("stored_tokens"), error))
        return false;
    if (rap_exists(token_path->text)) {
        char *text = rap_file_read(pool, token_path->text, LARGEST_TOKEN_FILE, &size, error);
        if (!text)
            return false;
        client->token = find_profile(text, profile);
    }
    if (!client->token)
        rap_notice(client->monitor, "HF_PROFILE '%s' is not in %s, so no token is sent", profile,
                   token_path->text);
    return true;
}

static bool find_token(rap_http_client *client, rap_pool *pool, rap_error *error)
{
    if (rap_hub_flag("HF_HUB_DISABLE_IMPLICIT_TOKEN"))
        return true;
    rap_path path;
    if (!find_path(rap_environment("HF_TOKEN_PATH"), "token", &path, error))
        return false;
    if (rap_environment("HF_PROFILE"))
        return read_profile(client, rap_environment("HF_PROFILE"), &path, pool, error);

    const char *given = either("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN");
    char *text = rap_pool_printf(pool, error, "%s", given ? given : "");
    size_t size = 0;
    /* A shared HF_HOME may hold another user's token, which public models do not need. */
    if (text && !clean(text) && access(path.text, R_OK) == 0)
        text = rap_file_read(pool, path.text, LARGEST_TOKEN_FILE, &size, error);
    client->token = text ? clean(text) : NULL;
    return text != NULL;
}

static long timeout(const char *variable)
{
    const char *text = rap_environment(variable);
    const long seconds = text ? strtol(text, NULL, 10) : 0;
    return seconds < MAX_TIMEOUT_SECONDS ? seconds : MAX_TIMEOUT_SECONDS;
}

bool rap_hub_configure(rap_http_client *client, rap_pool *pool, rap_error *error)
{
    const char *address = rap_environment("HF_ENDPOINT");
    address = address ? address : RAP_HUB_ADDRESS;
    int length = (int)strlen(address);
    while (length > 0 && address[length - 1] == '/')
        length--;
    client->hub = rap_pool_printf(pool, error, "%.*s", length, address);
    client->seconds_for_metadata = timeout("HF_HUB_ETAG_TIMEOUT");
    client->seconds_for_data = timeout("HF_HUB_DOWNLOAD_TIMEOUT");
    return client->hub && find_token(client, pool, error);
}
