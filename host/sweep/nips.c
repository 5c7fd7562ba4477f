/* The files come from one commit on GitHub, whose tree lists git's hash of each. That listing is
 * kept beside them, so that the folder can be checked again offline, and can serve as a mirror. */
#include "host/sweep/nips.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/io/labels.h"
#include "weights/http.h"
#include "weights/json.h"

#define REPOSITORY "ZhengyuZhao/Targeted-Transfer"
#define COMMIT "2e0b6d0b581a14bc43836f69b04dc431cabcd05f"
#define FOLDER_IN_COMMIT "dataset"
#define FILES_URL "https://raw.githubusercontent.com/" REPOSITORY "/" COMMIT "/" FOLDER_IN_COMMIT
#define TREE_URL "https://api.github.com/repos/" REPOSITORY "/git/trees/" COMMIT "?recursive=1"
#define TREE_FILE "git-tree.json"

enum { LARGEST_FILE = 64 << 20 };

typedef struct {
    const char *folder, *source;
    json_t *hashes; /* by path in the commit; NULL if a mirror has no listing */
    rap_http_client client;
    const rap_monitor *monitor;
    double done, total; /* images */
} nips_download;

/* Whether the file at `path` is what `remote` should be. */
typedef bool check_file(nips_download *d, const char *path, const rap_remote_file *remote,
                        rap_error *error);

/* The progress that shows is that of the whole set, not of each file. */
static bool on_progress(void *context, const char *task, const char *unit, double done,
                        double total)
{
    (void)task, (void)unit, (void)done, (void)total;
    const nips_download *d = context;
    rap_error ignored;
    return rap_progress(d->monitor, "fetching", "images", d->done, d->total, &ignored);
}

static void on_notice(void *context, const char *text)
{
    rap_notice(((const nips_download *)context)->monitor, "%s", text);
}

static bool index_tree(json_t *listing, json_t *hashes, rap_error *error)
{
    json_t *entries = json_object_get(listing, "tree");
    if (!json_is_array(entries) || !json_is_false(json_object_get(listing, "truncated")))
        return rap_fail(error, RAP_INPUT, "it is not a whole listing of a git tree");
    for (size_t i = 0; i < json_array_size(entries); i++) {
        json_t *entry = json_array_get(entries, i);
        json_object_set(hashes, json_string_value(json_object_get(entry, "path")),
                        json_object_get(entry, "sha"));
    }
    return rap_json_made(hashes, error);
}

static bool read_tree(nips_download *d, const char *path, const rap_remote_file *remote,
                      rap_error *error)
{
    (void)remote;
    json_t *listing = rap_json_read(path, LARGEST_FILE, error);
    d->hashes = json_object();
    const bool ok = listing && index_tree(listing, d->hashes, error);
    json_decref(listing);
    return ok;
}

static bool check_hash(const char *path, const rap_remote_file *remote, rap_error *error)
{
    bool matches = true;
    if (*remote->tag && !rap_http_matches(path, remote, &matches, error))
        return false;
    return matches || rap_fail(error, RAP_INPUT, "it does not match its hash in " TREE_FILE);
}

/* Even with no hash, a proxy's page of HTML must not take a file's place. */
static bool check_labels(nips_download *d, const char *path, const rap_remote_file *remote,
                         rap_error *error)
{
    (void)d;
    rap_pool pool = {0};
    rap_labels labels;
    const bool ok = check_hash(path, remote, error) && rap_labels_read(&pool, path, &labels, error);
    rap_pool_free(&pool);
    return ok;
}

static bool check_image(nips_download *d, const char *path, const rap_remote_file *remote,
                        rap_error *error)
{
    (void)d;
    rap_image decoded = {0};
    const bool ok = check_hash(path, remote, error) && rap_image_read(path, 0, &decoded, error);
    free(decoded.pixels);
    return ok;
}

static bool fetch_checked(nips_download *d, const char *name, const rap_remote_file *remote,
                          check_file *check, rap_error *error)
{
    rap_path path, temporary;
    if (!rap_path_format(&path, error, "%s/%s", d->folder, name))
        return false;
    if (rap_exists(path.text))
        return check(d, path.text, remote, error) ||
               rap_fail_in(error, "move %s away to fetch it again", path.text);
    if (!rap_make_parents(path.text, error) || !rap_path_temporary(&temporary, path.text, error))
        return false;
    bool ok = rap_http_download(&d->client, remote, temporary.text, error) &&
              check(d, temporary.text, remote, error);
    if (!ok)
        rap_error_prefix(error, "%s", remote->location);
    ok = ok && rap_file_commit(temporary.text, path.text, error);
    unlink(temporary.text);
    return ok;
}

static bool fetch_tree(nips_download *d, const char *mirror, rap_error *error)
{
    rap_remote_file remote = {.size = -1, .location = TREE_URL};
    if (mirror)
        snprintf(remote.location, sizeof remote.location, "%s/" TREE_FILE, mirror);
    if (fetch_checked(d, TREE_FILE, &remote, read_tree, error))
        return true;
    const bool absent = !d->hashes && error->status == RAP_INPUT;
    if (!mirror || !absent)
        return false;
    rap_notice(d->monitor, "the mirror has no " TREE_FILE ", so its files have no hashes to match");
    *error = (rap_error){0};
    return true;
}

static bool fetch_file(nips_download *d, const char *name, check_file *check, rap_error *error)
{
    rap_remote_file remote = {.size = -1};
    rap_path listed;
    if (!rap_path_format(&listed, error, FOLDER_IN_COMMIT "/%s", name))
        return false;
    const char *hash = json_string_value(json_object_get(d->hashes, listed.text));
    if (d->hashes && (!hash || strlen(hash) != 40))
        return rap_fail(error, RAP_INPUT, "%s/" TREE_FILE " has no hash for %s", d->folder, name);
    snprintf(remote.tag, sizeof remote.tag, "%s", hash ? hash : "");
    snprintf(remote.location, sizeof remote.location, "%s/%s", d->source, name);
    return fetch_checked(d, name, &remote, check, error);
}

static bool fetch_images(nips_download *d, rap_pool *pool, rap_error *error)
{
    rap_labels labels = {0};
    rap_path path;
    if (!rap_path_format(&path, error, "%s/images.csv", d->folder) ||
        !rap_labels_read(pool, path.text, &labels, error))
        return false;
    d->total = (double)labels.count;
    for (size_t i = 0; i < labels.count; i++) {
        const char *id = labels.entries[i].id;
        if (strchr(id, '/'))
            return rap_fail(error, RAP_INPUT, "images.csv: '%s' is not the id of an image", id);
        if (!rap_path_format(&path, error, "images/%s.png", id) ||
            !fetch_file(d, path.text, check_image, error) ||
            !rap_progress(d->monitor, "fetching", "images", ++d->done, d->total, error))
            return false;
    }
    return true;
}

bool rap_fetch_nips(const char *folder, const rap_monitor *monitor, rap_error *error)
{
    const char *mirror = rap_environment("RAP_NIPS2017_URL");
    nips_download d = {
        .folder = folder, .source = mirror ? mirror : FILES_URL, .monitor = monitor, .total = 1};
    const rap_monitor inner = {.progress = on_progress, .notice = on_notice, .context = &d};
    d.client = (rap_http_client){
        .largest_file = LARGEST_FILE, .task = "fetching " RAP_NIPS_NAME, .monitor = &inner};
    rap_pool pool = {0};
    const bool ok = fetch_tree(&d, mirror, error) &&
                    fetch_file(&d, "images.csv", check_labels, error) &&
                    fetch_images(&d, &pool, error);
    rap_pool_free(&pool);
    json_decref(d.hashes);
    return ok;
}
