#include "weights/hub.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "weights/digest.h"
#include "weights/http.h"

#define HEX "0123456789abcdef"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

typedef struct {
    rap_path home, cache;
    char folder[256]; /* models--OWNER--NAME */
} hub_paths;

bool rap_hub_is_name(const char *name)
{
    const size_t owner = strspn(name, NAME_CHARACTERS);
    if (!owner || name[owner] != '/' || name[0] == '.' || strlen(name) > 200)
        return false;
    const char *rest = name + owner + 1;
    return *rest && *rest != '.' && !rest[strspn(rest, NAME_CHARACTERS)];
}

static bool find_paths(const char *repository, hub_paths *hub, rap_error *error)
{
    const char *home = rap_environment("HF_HOME"), *cache = rap_environment("HF_HUB_CACHE");
    const int owner = (int)strcspn(repository, "/");
    snprintf(hub->folder, sizeof hub->folder, "models--%.*s--%s", owner, repository,
             repository + owner + 1);
    return (home ? rap_path_format(&hub->home, error, "%s", home)
                 : rap_path_cache(&hub->home, "huggingface", error)) &&
           (cache ? rap_path_format(&hub->cache, error, "%s", cache)
                  : rap_path_format(&hub->cache, error, "%s/hub", hub->home.text));
}

/* The first word of a small file. */
static bool read_word(const char *path, char word[256])
{
    FILE *file = fopen(path, "r");
    const bool found = file && fscanf(file, "%255s", word) == 1;
    if (file)
        fclose(file);
    return found;
}

static bool known_commit(const hub_paths *hub, char commit[256])
{
    rap_error ignored;
    rap_path reference;
    return rap_path_format(&reference, &ignored, "%s/%s/refs/main", hub->cache.text, hub->folder) &&
           read_word(reference.text, commit) && strspn(commit, HEX) == 40 && !commit[40];
}

bool rap_hub_cached(const char *repository, const char *file, rap_path *path)
{
    rap_error ignored;
    hub_paths hub;
    char commit[256];
    return find_paths(repository, &hub, &ignored) && known_commit(&hub, commit) &&
           rap_path_format(path, &ignored, "%s/%s/snapshots/%s/%s", hub.cache.text, hub.folder,
                           commit, file) &&
           rap_exists(path->text);
}

static bool is_offline(void)
{
    static const char *const yes[] = {"1", "on", "yes", "true"};
    const char *value = rap_environment("HF_HUB_OFFLINE");
    for (size_t i = 0; value && i < RAP_COUNT(yes); i++)
        if (strcasecmp(value, yes[i]) == 0)
            return true;
    return false;
}

static const char *find_token(const hub_paths *hub, char word[256])
{
    rap_error ignored;
    rap_path path;
    if (rap_environment("HF_TOKEN"))
        return rap_environment("HF_TOKEN");
    const bool stored =
        rap_path_format(&path, &ignored, "%s/token", hub->home.text) && read_word(path.text, word);
    return stored ? word : NULL;
}

static bool check_download(const char *partial, const rap_remote_file *remote, rap_error *error)
{
    rap_pool pool = {0};
    size_t size = 0;
    bool matches = false;
    const char *data = rap_file_read(&pool, partial, SIZE_MAX - 1, &size, error);
    const bool ok = data && rap_digest_matches(data, size, remote->tag, &matches, error);
    rap_pool_free(&pool);
    if (!ok || matches)
        return ok;
    unlink(partial);
    return rap_fail(error, RAP_SYSTEM, "the download does not match its hash; try again");
}

static bool download(const char *blob, const rap_remote_file *remote, const char *token,
                     const char *task, const rap_monitor *monitor, rap_error *error)
{
    rap_path partial;
    if (!rap_path_format(&partial, error, "%s.incomplete", blob) || !rap_make_parents(blob, error))
        return false;
    FILE *file = fopen(partial.text, "ab");
    if (!file)
        return rap_fail_errno(error, partial.text);
    const bool ok = rap_http_download(remote, token, file, task, monitor, error);
    fclose(file);
    return ok && check_download(partial.text, remote, error) &&
           rap_file_commit(partial.text, blob, error);
}

/* Holds the blob's lock, so that jobs that start together download it once. */
static bool fetch_blob(const hub_paths *hub, const rap_remote_file *remote, const char *token,
                       const char *task, const rap_monitor *monitor, rap_error *error)
{
    rap_path blob, lock;
    if (!rap_path_format(&blob, error, "%s/%s/blobs/%s", hub->cache.text, hub->folder,
                         remote->tag) ||
        !rap_path_format(&lock, error, "%s/.locks/%s/%s.lock", hub->cache.text, hub->folder,
                         remote->tag) ||
        !rap_make_parents(lock.text, error))
        return false;
    const int held = open(lock.text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (held < 0)
        return rap_fail_errno(error, lock.text);
    flock(held, LOCK_EX); /* where there are no locks, the hash still catches a clash */
    const bool ok =
        rap_exists(blob.text) || download(blob.text, remote, token, task, monitor, error);
    close(held);
    return ok;
}

static bool link_snapshot(const hub_paths *hub, const rap_remote_file *remote, const char *file,
                          rap_path *path, rap_error *error)
{
    rap_path target, reference;
    return rap_path_format(path, error, "%s/%s/snapshots/%s/%s", hub->cache.text, hub->folder,
                           remote->commit, file) &&
           rap_path_format(&target, error, "../../blobs/%s", remote->tag) &&
           rap_path_format(&reference, error, "%s/%s/refs/main", hub->cache.text, hub->folder) &&
           rap_make_parents(path->text, error) &&
           (symlink(target.text, path->text) == 0 || errno == EEXIST ||
            rap_fail_errno(error, path->text)) &&
           rap_file_publish(reference.text, remote->commit, strlen(remote->commit), error);
}

/* A cache that knows an older commit, but lacks this file of it, moves on to the hub's. */
static void forget_older_commit(const hub_paths *hub, const char *commit)
{
    rap_error ignored;
    rap_path reference;
    char known[256];
    if ((!known_commit(hub, known) || strcmp(known, commit) != 0) &&
        rap_path_format(&reference, &ignored, "%s/%s/refs/main", hub->cache.text, hub->folder))
        unlink(reference.text);
}

bool rap_hub_fetch(const char *repository, const char *file, rap_path *path,
                   const rap_monitor *monitor, rap_error *error)
{
    hub_paths hub;
    if (rap_hub_cached(repository, file, path))
        return true;
    if (!find_paths(repository, &hub, error))
        return false;
    if (is_offline())
        return rap_fail(error, RAP_INPUT, "%s of %s is not in %s, and HF_HUB_OFFLINE is set", file,
                        repository, hub.cache.text);

    const char *endpoint = rap_environment("HF_ENDPOINT");
    endpoint = endpoint ? endpoint : "https://huggingface.co";
    const int length = (int)strlen(endpoint) - (endpoint[strlen(endpoint) - 1] == '/');
    char stored[256];
    const char *token = find_token(&hub, stored);
    rap_path url, task;
    rap_remote_file remote;
    if (!rap_path_format(&url, error, "%.*s/%s/resolve/main/%s", length, endpoint, repository,
                         file) ||
        !rap_path_format(&task, error, "fetching %s", repository) ||
        !rap_http_locate(url.text, token, &remote, error) ||
        !fetch_blob(&hub, &remote, token, task.text, monitor, error))
        return rap_fail_in(error, "%s of %s", file, repository);
    forget_older_commit(&hub, remote.commit);
    return link_snapshot(&hub, &remote, file, path, error);
}

bool rap_hub_verify(const char *path, const char *sha256, rap_error *error)
{
    rap_path target = {""}, blob;
    if (readlink(path, target.text, sizeof target.text - 1) < 0)
        return true; /* a plain file carries no hash */
    const char *slash = strrchr(target.text, '/'), *tag = slash ? slash + 1 : target.text;
    if (strspn(tag, HEX) != 64 || strcmp(tag, sha256) == 0)
        return true;
    return rap_fail(error, RAP_INPUT, "%s does not match its hash; delete it to fetch it again",
                    realpath(path, blob.text) ? blob.text : path);
}
