#include "weights/hub.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "weights/hub_environment.h"
#include "weights/numbers.h"

#define HEX "0123456789abcdef"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

/* Pins lie among the references, so that `hf cache prune` keeps their commits. */
#define REFERENCES "refs"
#define PINS "refs/pinned-by-rap"

enum { LONGEST_NAME = 200 };

bool rap_hub_is_name(const char *name)
{
    const size_t owner = strspn(name, NAME_CHARACTERS), length = strcspn(name, "@");
    if (!owner || name[owner] != '/' || name[0] == '.' || length > LONGEST_NAME)
        return false;
    const char *rest = name + owner + 1;
    const size_t own = strspn(rest, NAME_CHARACTERS);
    return own && *rest != '.' && owner + 1 + own == length;
}

static bool is_commit(const char *text)
{
    const size_t length = strspn(text, HEX);
    return !text[length] && (length == 40 || length == 64);
}

/* It becomes a path in the cache, which it must not leave. */
static bool is_revision(const char *text)
{
    const size_t length = strspn(text, NAME_CHARACTERS "/");
    if (!length || text[length] || length > LONGEST_NAME)
        return false;
    return !strchr("./", *text) && text[length - 1] != '/' && !strstr(text, "/.");
}

static bool path_in(const rap_hub_repository *r, const char *kind, const char *name, rap_path *path,
                    rap_error *error)
{
    return rap_path_format(path, error, "%s/%s/%s/%s", r->cache.text, r->folder, kind, name);
}

static bool snapshot_path(const rap_hub_repository *r, const char *file, rap_path *path,
                          rap_error *error)
{
    return rap_path_format(path, error, "%s/%s/snapshots/%s/%s", r->cache.text, r->folder,
                           r->commit, file);
}

static bool has_file(const rap_hub_repository *r, const char *file, rap_path *path)
{
    rap_error ignored;
    return *r->commit && snapshot_path(r, file, path, &ignored) && rap_exists(path->text);
}

/* Leaves `commit` empty if there is no such reference. */
static bool read_reference(const rap_hub_repository *r, const char *kind, char commit[65],
                           rap_error *error)
{
    rap_path path;
    *commit = '\0';
    if (!path_in(r, kind, r->revision, &path, error))
        return false;
    if (!rap_exists(path.text))
        return true;
    rap_pool pool = {0};
    size_t size = 0;
    char *text = rap_file_read(&pool, path.text, 4096, &size, error);
    if (!text) {
        rap_pool_free(&pool);
        return false;
    }
    text[strcspn(text, " \r\n")] = '\0';
    if (is_commit(text))
        memcpy(commit, text, strlen(text) + 1);
    rap_pool_free(&pool);
    return *commit || rap_fail(error, RAP_INPUT, "%s does not hold a commit; delete it", path.text);
}

static bool choose_commit(rap_hub_repository *r, rap_error *error)
{
    if (is_commit(r->revision)) {
        memcpy(r->commit, r->revision, strlen(r->revision) + 1);
        return true;
    }
    if (!read_reference(r, PINS, r->commit, error))
        return false;
    if (*r->commit)
        return true;
    if (!read_reference(r, REFERENCES, r->commit, error))
        return false;
    rap_path path;
    if (!has_file(r, RAP_HUB_WEIGHTS, &path) && !rap_hub_offline_variable())
        *r->commit = '\0'; /* no study can have used it, so the hub's latest will do */
    return true;
}

bool rap_hub_open(rap_hub_repository *r, const char *name, rap_error *error)
{
    const int owner = (int)strcspn(name, "/"), length = (int)strcspn(name, "@");
    const char *revision = name[length] ? name + length + 1 : "main";
    if (!rap_hub_is_name(name) || !is_revision(revision))
        return rap_fail(error, RAP_INPUT, "%s: a branch, a tag or a commit must follow the @",
                        name);
    snprintf(r->name, sizeof r->name, "%.*s", length, name);
    snprintf(r->revision, sizeof r->revision, "%s", revision);
    snprintf(r->folder, sizeof r->folder, "models--%.*s--%.*s", owner, name, length - owner - 1,
             name + owner + 1);
    return rap_hub_cache_folder(&r->cache, error) && choose_commit(r, error);
}

bool rap_hub_cached(const char *name)
{
    rap_error ignored;
    rap_hub_repository repository;
    rap_path path;
    return rap_hub_open(&repository, name, &ignored) &&
           has_file(&repository, RAP_HUB_WEIGHTS, &path);
}

/* Keeps one that exists. A cache that is not ours to write is still ours to read. */
static void add_reference(const rap_hub_repository *r, const char *kind)
{
    rap_error ignored;
    rap_path path;
    if (!path_in(r, kind, r->revision, &path, &ignored) || rap_exists(path.text))
        return;
    if (!rap_file_publish(path.text, r->commit, strlen(r->commit), &ignored)) /* no hard links */
        rap_file_replace(path.text, r->commit, strlen(r->commit), &ignored);
}

bool rap_hub_pin(const rap_hub_repository *r, rap_error *error)
{
    if (is_commit(r->revision))
        return true;
    add_reference(r, REFERENCES);
    add_reference(r, PINS);
    char pinned[65];
    if (!read_reference(r, PINS, pinned, error))
        return false;
    return !*pinned || strcmp(pinned, r->commit) == 0 ||
           rap_fail(error, RAP_SYSTEM,
                    "%s changed on the hub while two processes fetched it; run the command again",
                    r->name);
}

static bool locate_at(const rap_hub_repository *r, const rap_http_client *client,
                      const char *revision, const char *file, rap_remote_file *remote,
                      rap_error *error)
{
    char quoted[3 * sizeof r->revision], *end = quoted;
    for (; *revision; revision++)
        end += sprintf(end, *revision == '/' ? "%%2F" : "%c", *revision);
    *end = '\0';
    rap_path url;
    if (!rap_path_format(&url, error, "%s/%s/resolve/%s/%s", client->hub, r->name, quoted, file) ||
        !rap_http_locate(client, url.text, remote, error))
        return false;
    return !*r->commit || strcmp(remote->commit, r->commit) == 0 ||
           rap_fail(error, RAP_SYSTEM, "the server offers the commit %s in its place",
                    remote->commit);
}

/* Asks by commit even for the first file, or the branch could move before its download starts. */
static bool locate(rap_hub_repository *r, const rap_http_client *client, const char *file,
                   rap_remote_file *remote, rap_error *error)
{
    if (!*r->commit) {
        if (!locate_at(r, client, r->revision, file, remote, error))
            return false;
        memcpy(r->commit, remote->commit, sizeof r->commit);
    }
    if (locate_at(r, client, r->commit, file, remote, error))
        return true;
    if (is_commit(r->revision) || error->status != RAP_INPUT)
        return false;
    *error = (rap_error){0}; /* some mirrors know only branches */
    return locate_at(r, client, r->revision, file, remote, error);
}

/* Each process writes a file of its own, because flock() may not reach other nodes. What an
 * interrupted one leaves is taken over by a rename, which only one process can win. */
static bool download(const rap_http_client *client, const rap_remote_file *remote, const char *blob,
                     const char *destination, rap_error *error)
{
    rap_path own, left;
    if (!rap_make_parents(blob, error) || !rap_path_temporary(&own, blob, error) ||
        !rap_path_format(&left, error, "%s.rap.incomplete", blob))
        return false;
    if (rename(left.text, own.text) != 0)
        unlink(own.text);
    if (!rap_http_download(client, remote, own.text, error)) {
        if (rename(own.text, left.text) != 0)
            unlink(own.text);
        return false;
    }
    bool matches = false;
    bool ok = rap_http_matches(own.text, remote, &matches, error);
    if (ok && !matches)
        ok = rap_fail(error, RAP_SYSTEM, "the download does not match its hash; try again");
    ok = ok && rap_file_commit(own.text, destination, error);
    unlink(own.text);
    return ok;
}

/* Puts the file at `path`, as a link to its blob where the cache may have links. */
static bool store(const rap_hub_repository *r, const rap_http_client *client,
                  const rap_remote_file *remote, const char *path, rap_error *error)
{
    rap_path blob, target;
    if (!path_in(r, "blobs", remote->tag, &blob, error) ||
        !rap_path_format(&target, error, "../../blobs/%s", remote->tag) ||
        !rap_make_parents(path, error))
        return false;
    if (rap_exists(path))
        return true;
    if (rap_hub_flag("HF_HUB_DISABLE_SYMLINKS"))
        return download(client, remote, blob.text, path, error);
    if (!rap_exists(blob.text) && !download(client, remote, blob.text, blob.text, error))
        return false;
    if (symlink(target.text, path) == 0 || errno == EEXIST)
        return true;
    if (errno == EPERM || errno == EOPNOTSUPP) /* a file system without links */
        return rap_file_commit(blob.text, path, error);
    return rap_fail_errno(error, path);
}

/* The lock only saves jobs that start together from each downloading the file. */
static bool store_once(const rap_hub_repository *r, const rap_http_client *client,
                       const rap_remote_file *remote, const char *path, rap_error *error)
{
    rap_path lock;
    rap_error ignored;
    if (!rap_path_format(&lock, error, "%s/.locks/%s/%s.lock", r->cache.text, r->folder,
                         remote->tag))
        return false;
    rap_make_parents(lock.text, &ignored);
    const int held = open(lock.text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (held < 0)
        return store(r, client, remote, path, error);
    bool ok = true;
    for (int waits = 0; ok && flock(held, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
         waits++) {
        if (waits == 20)
            rap_notice(client->monitor, "waiting for another process that is %s", client->task);
        ok = rap_http_pause(client, 0.1, error);
    }
    ok = ok && store(r, client, remote, path, error);
    close(held);
    return ok;
}

static bool fetch(rap_hub_repository *r, const char *file, rap_path *path, rap_pool *pool,
                  const rap_monitor *monitor, rap_error *error)
{
    rap_http_client client = {.largest_file = RAP_LARGEST_WEIGHT_FILE,
                              .task = rap_pool_printf(pool, error, "fetching %s", r->name),
                              .monitor = monitor};
    rap_remote_file remote;
    if (!client.task || !rap_hub_configure(&client, pool, error) ||
        !locate(r, &client, file, &remote, error))
        return false;
    return snapshot_path(r, file, path, error) &&
           store_once(r, &client, &remote, path->text, error);
}

bool rap_hub_fetch(rap_hub_repository *r, const char *file, rap_path *path,
                   const rap_monitor *monitor, rap_error *error)
{
    if (has_file(r, file, path))
        return true;
    if (rap_hub_offline_variable())
        return rap_fail(error, RAP_INPUT, "%s of %s@%s is not in %s, and %s is set", file, r->name,
                        r->revision, r->cache.text, rap_hub_offline_variable());
    rap_pool pool = {0};
    const bool ok = fetch(r, file, path, &pool, monitor, error);
    rap_pool_free(&pool);
    return ok ||
           rap_fail_in(error, "%s of %s@%s", file, r->name, *r->commit ? r->commit : r->revision);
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
