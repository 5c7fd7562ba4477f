#include "weights/http.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ATTEMPTS = 4, MOST_REDIRECTS = 10, SECONDS_TO_CONNECT = 30, SECONDS_OF_SILENCE = 300 };

typedef struct {
    CURL *curl;
    char message[CURL_ERROR_SIZE];
    CURLcode result;
    long status;
} request;

static bool start(request *r, const char *url, const char *token, rap_error *error)
{
    *r = (request){.curl = curl_easy_init()};
    if (!r->curl)
        return rap_fail(error, RAP_SYSTEM, "libcurl cannot start");
    curl_easy_setopt(r->curl, CURLOPT_URL, url);
    curl_easy_setopt(r->curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(r->curl, CURLOPT_USERAGENT, "rap/" RAP_VERSION);
    curl_easy_setopt(r->curl, CURLOPT_ACCEPT_ENCODING, "identity");
    curl_easy_setopt(r->curl, CURLOPT_ERRORBUFFER, r->message);
    curl_easy_setopt(r->curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(r->curl, CURLOPT_CONNECTTIMEOUT, (long)SECONDS_TO_CONNECT);
    curl_easy_setopt(r->curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(r->curl, CURLOPT_LOW_SPEED_TIME, (long)SECONDS_OF_SILENCE);
    /* A bundled libcurl has its certificates beside it, and not where it was built to look. */
    rap_path bundled;
    rap_error ignored;
    const char *authorities = rap_environment("CURL_CA_BUNDLE");
    if (!authorities && !(authorities = rap_environment("SSL_CERT_FILE")) &&
        rap_path_beside(&bundled, curl_version_info(CURLVERSION_NOW), "cacert.pem", &ignored) &&
        rap_exists(bundled.text))
        authorities = bundled.text;
    if (authorities)
        curl_easy_setopt(r->curl, CURLOPT_CAINFO, authorities);
    if (token) { /* libcurl withholds it when it follows a redirect to another host or port */
        curl_easy_setopt(r->curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(r->curl, CURLOPT_XOAUTH2_BEARER, token);
    }
    return true;
}

/* Returns whether the request should be made again, after waiting if so. */
static bool perform(request *r, int attempt)
{
    r->message[0] = '\0';
    r->result = curl_easy_perform(r->curl);
    curl_easy_getinfo(r->curl, CURLINFO_RESPONSE_CODE, &r->status);
    const bool passing = r->status == 429 || r->status >= 500 || r->result == CURLE_PARTIAL_FILE ||
                         r->result == CURLE_RECV_ERROR || r->result == CURLE_HTTP2_STREAM;
    if (!passing || attempt + 1 >= ATTEMPTS)
        return false;
    sleep(1U << attempt);
    return true;
}

static const char *header(const request *r, const char *name)
{
    struct curl_header *found = NULL;
    return curl_easy_header(r->curl, name, 0, CURLH_HEADER, -1, &found) == CURLHE_OK ? found->value
                                                                                     : NULL;
}

static bool succeeded(const request *r, rap_error *error)
{
    if (r->status >= 400) {
        const char *code = header(r, "X-Error-Code");
        const bool refused = r->status == 401 || r->status == 403;
        return rap_fail(
            error, refused || r->status == 404 ? RAP_INPUT : RAP_SYSTEM,
            "the server answered HTTP %ld%s%s%s", r->status, code ? " " : "", code ? code : "",
            refused ? "; check the name, and set HF_TOKEN if it is private or gated" : "");
    }
    return r->result == CURLE_OK ||
           rap_fail(error, RAP_SYSTEM, "cannot download: %s",
                    *r->message ? r->message : curl_easy_strerror(r->result));
}

/* Whether two addresses agree up to the end of their host and port. */
static bool same_origin(const char *a, const char *b)
{
    const char *host = strstr(a, "://");
    const size_t length = host ? (size_t)(host + 3 - a) + strcspn(host + 3, "/?#") : 0;
    return host && strncasecmp(a, b, length) == 0 && b[length] == '/';
}

/* Copies the hexadecimal digits of a header such as W/"1f...", if that is all it holds. */
static bool copy_hex(const char *value, char *hex, size_t room)
{
    if (!value)
        return false;
    value += strspn(value, "W/\"");
    const size_t length = strspn(value, "0123456789abcdefABCDEF");
    if ((length != 40 && length != 64) || length >= room || (value[length] && value[length] != '"'))
        return false;
    snprintf(hex, room, "%.*s", (int)length, value);
    return true;
}

static bool read_metadata(const request *r, rap_remote_file *remote, rap_error *error)
{
    /* Each value is used before the next lookup, which may reuse its memory. */
    const char *size = header(r, "X-Linked-Size");
    if (!size && remote->on_hub)
        size = header(r, "Content-Length");
    remote->size = size ? strtoll(size, NULL, 10) : -1;
    const char *tag = header(r, "X-Linked-Etag") ? "X-Linked-Etag" : "ETag";
    return (copy_hex(header(r, tag), remote->tag, sizeof remote->tag) &&
            copy_hex(header(r, "X-Repo-Commit"), remote->commit, sizeof remote->commit)) ||
           rap_fail(error, RAP_SYSTEM,
                    "the hub's answer has no valid hash and commit; check HF_ENDPOINT");
}

bool rap_http_locate(const char *url, const char *token, rap_remote_file *remote, rap_error *error)
{
    request r;
    if (!start(&r, url, token, error))
        return false;
    curl_easy_setopt(r.curl, CURLOPT_NOBODY, 1L);
    snprintf(remote->location, sizeof remote->location, "%s", url);
    remote->on_hub = true;

    /* The answer that leads off the hub is the one with the metadata. */
    bool ok = true;
    for (int hop = 0; ok && remote->on_hub; hop++) {
        curl_easy_setopt(r.curl, CURLOPT_URL, remote->location);
        for (int attempt = 0; perform(&r, attempt);)
            attempt++;
        char *next = NULL;
        curl_easy_getinfo(r.curl, CURLINFO_REDIRECT_URL, &next);
        ok = succeeded(&r, error) &&
             (hop < MOST_REDIRECTS || rap_fail(error, RAP_SYSTEM, "the hub redirects without end"));
        if (!next)
            break;
        snprintf(remote->location, sizeof remote->location, "%s", next);
        remote->on_hub = same_origin(url, next);
    }
    ok = ok && read_metadata(&r, remote, error);
    curl_easy_cleanup(r.curl);
    return ok;
}

typedef struct {
    FILE *file;
    long long done, size;
    const char *task;
    const rap_monitor *monitor;
    rap_error error; /* why receive() stopped */
} transfer;

static size_t receive(char *data, size_t one, size_t count, void *context)
{
    transfer *t = context;
    t->done += (long long)count;
    const bool ok = (t->size < 0 || t->done <= t->size ||
                     rap_fail(&t->error, RAP_SYSTEM, "the hub sent more than the file's size")) &&
                    (fwrite(data, one, count, t->file) == count ||
                     rap_fail_errno(&t->error, "the hub cache")) &&
                    rap_progress(t->monitor, t->task, "MB", (double)t->done / 1e6,
                                 (double)(t->size < 0 ? t->done + 1 : t->size) / 1e6, &t->error);
    return ok ? count : 0;
}

bool rap_http_download(const rap_remote_file *remote, const char *token, FILE *file,
                       const char *task, const rap_monitor *monitor, rap_error *error)
{
    request r;
    if (!start(&r, remote->location, remote->on_hub ? token : NULL, error))
        return false;
    transfer t = {.file = file, .size = remote->size, .task = task, .monitor = monitor};
    curl_easy_setopt(r.curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(r.curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(r.curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(r.curl, CURLOPT_WRITEDATA, &t);

    bool ok = true, again = true;
    for (int attempt = 0; ok && again; attempt++) {
        fseeko(file, 0, SEEK_END);
        t.done = ftello(file);
        if (t.done == remote->size)
            break;
        curl_easy_setopt(r.curl, CURLOPT_RESUME_FROM_LARGE, (curl_off_t)t.done);
        const bool resumed = t.done > 0;
        again = perform(&r, attempt);
        if (resumed && (r.result == CURLE_RANGE_ERROR || r.status == 416)) { /* start again */
            again = true;
            ok = ftruncate(fileno(file), 0) == 0 || rap_fail_errno(error, "the hub cache");
        } else if (t.error.status != RAP_OK) {
            *error = t.error;
            ok = false;
        } else {
            ok = again || succeeded(&r, error);
        }
    }
    curl_easy_cleanup(r.curl);
    return ok && (fflush(file) == 0 || rap_fail_errno(error, "the hub cache"));
}
