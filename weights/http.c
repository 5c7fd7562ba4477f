#include "weights/http.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "host/base/clock.h"
#include "weights/digest.h"

enum {
    MAX_FAILURES = 5,
    /* With no word from the server, the pauses between these outlast the hub's window of 300 s. */
    MAX_RATE_LIMITS = 10,
    MAX_PAUSE_SECONDS = 3700, /* GitHub's window is an hour */
    MAX_REDIRECTS = 20,
    SECONDS_TO_CONNECT = 30,
    SECONDS_OF_SILENCE = 300,
};

typedef struct {
    const rap_http_client *client;
    CURL *curl;
    char message[CURL_ERROR_SIZE];
    CURLcode result;
    long status;
    double last_heard;
    int failures, rate_limits; /* since the last progress */
    rap_error stop;            /* why a callback or a pause ended the request */
} request;

static bool may_continue(const rap_http_client *client, rap_error *error)
{
    return rap_progress(client->monitor, "waiting", "requests", 0, 1, error);
}

bool rap_http_pause(const rap_http_client *client, double seconds, rap_error *error)
{
    const double end = rap_seconds() + seconds;
    while (rap_seconds() < end) {
        if (!may_continue(client, error))
            return false;
        usleep(100000);
    }
    return true;
}

static const char *header(const request *r, const char *name)
{
    struct curl_header *found = NULL;
    return curl_easy_header(r->curl, name, 0, CURLH_HEADER, -1, &found) == CURLHE_OK ? found->value
                                                                                     : NULL;
}

/* Whether `url` agrees with `origin` up to the end of the host and port. */
static bool has_origin(const char *url, const char *origin)
{
    const char *host = origin ? strstr(origin, "://") : NULL;
    const size_t length = host ? (size_t)(host + 3 - origin) + strcspn(host + 3, "/?#") : 0;
    return host && strncasecmp(url, origin, length) == 0 && url[length] == '/';
}

/* The addresses that huggingface_hub trusts with a token. */
static bool is_hub(const rap_http_client *client, const char *url)
{
    return has_origin(url, client->hub) || has_origin(url, RAP_HUB_ADDRESS) ||
           has_origin(url, "https://hf.co");
}

/* libcurl itself withholds the token when it follows a redirect to another host or port. */
static void aim(request *r, const char *url)
{
    const char *token = is_hub(r->client, url) ? r->client->token : NULL;
    curl_easy_setopt(r->curl, CURLOPT_URL, url);
    curl_easy_setopt(r->curl, CURLOPT_HTTPAUTH, token ? CURLAUTH_BEARER : CURLAUTH_BASIC);
    curl_easy_setopt(r->curl, CURLOPT_XOAUTH2_BEARER, token);
}

/* A bundled libcurl has its certificates beside it, and not where it was built to look. */
static void choose_certificates(CURL *curl)
{
    static const char *const variables[] = {"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
                                            "SSL_CERT_FILE"};
    const char *file = NULL;
    for (size_t i = 0; !file && i < RAP_COUNT(variables); i++)
        file = rap_environment(variables[i]);
    rap_path bundled;
    rap_error ignored;
    if (!file &&
        rap_path_beside(&bundled, curl_version_info(CURLVERSION_NOW), "cacert.pem", &ignored) &&
        rap_exists(bundled.text))
        file = bundled.text;
    if (file)
        curl_easy_setopt(curl, CURLOPT_CAINFO, file);
    if (rap_environment("SSL_CERT_DIR"))
        curl_easy_setopt(curl, CURLOPT_CAPATH, rap_environment("SSL_CERT_DIR"));
}

/* Lets Ctrl-C end a request to a server that sends nothing. */
static int on_waiting(void *context, curl_off_t total, curl_off_t done, curl_off_t to_send,
                      curl_off_t sent)
{
    (void)total, (void)done, (void)to_send, (void)sent;
    request *r = context;
    return rap_seconds() > r->last_heard + 1 && !may_continue(r->client, &r->stop);
}

static bool start(request *r, const rap_http_client *client, long patience, rap_error *error)
{
    *r = (request){.client = client, .curl = curl_easy_init()};
    if (!r->curl)
        return rap_fail(error, RAP_SYSTEM, "libcurl cannot start");
    curl_easy_setopt(r->curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(r->curl, CURLOPT_USERAGENT, "rap/" RAP_VERSION);
    curl_easy_setopt(r->curl, CURLOPT_ACCEPT_ENCODING, "identity");
    curl_easy_setopt(r->curl, CURLOPT_ERRORBUFFER, r->message);
    curl_easy_setopt(r->curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(r->curl, CURLOPT_CONNECTTIMEOUT, (long)SECONDS_TO_CONNECT);
    curl_easy_setopt(r->curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(r->curl, CURLOPT_LOW_SPEED_TIME,
                     patience > 0 ? patience : (long)SECONDS_OF_SILENCE);
    curl_easy_setopt(r->curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(r->curl, CURLOPT_XFERINFOFUNCTION, on_waiting);
    curl_easy_setopt(r->curl, CURLOPT_XFERINFODATA, r);
    choose_certificates(r->curl);
    return true;
}

/* From a list such as "resolvers";r=0;t=55, where r requests are left for the next t seconds. */
static long long seconds_until_reset(const char *limits)
{
    long long longest = -1, left = -1, seconds = -1;
    for (const char *at = limits; at && *at;) {
        at += strspn(at, ",; \t");
        if (strncmp(at, "r=", 2) == 0)
            left = strtoll(at + 2, NULL, 10);
        if (strncmp(at, "t=", 2) == 0)
            seconds = strtoll(at + 2, NULL, 10);
        at += strcspn(at, ",;");
        if (*at == ';')
            continue;
        if (left == 0 && seconds > longest)
            longest = seconds;
        left = seconds = -1;
    }
    return longest;
}

/* How long the server asks us to stay away, or -1. The last form is GitHub's. */
static long long seconds_asked(const request *r)
{
    const long long reset = seconds_until_reset(header(r, "RateLimit"));
    if (reset >= 0)
        return reset;
    curl_off_t after = 0;
    if (header(r, "Retry-After") &&
        curl_easy_getinfo(r->curl, CURLINFO_RETRY_AFTER, &after) == CURLE_OK)
        return after > 0 ? after : 0;
    const char *left = header(r, "X-RateLimit-Remaining");
    const char *moment = left && strcmp(left, "0") == 0 ? header(r, "X-RateLimit-Reset") : NULL;
    if (!moment)
        return -1;
    const long long end = strtoll(moment, NULL, 10), now = time(NULL);
    return end > now ? end - now : 0;
}

static bool may_pass(const request *r)
{
    switch (r->result) {
    case CURLE_PARTIAL_FILE:
    case CURLE_RECV_ERROR:
    case CURLE_SEND_ERROR:
    case CURLE_GOT_NOTHING:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM:
        return true;
    case CURLE_OPERATION_TIMEDOUT:
        return r->status == 200 || r->status == 206;
    default:
        return r->status == 408 || r->status >= 500;
    }
}

/* Returns whether the request should be made again, after waiting if so. */
static bool perform(request *r)
{
    r->message[0] = '\0';
    r->last_heard = rap_seconds();
    r->result = curl_easy_perform(r->curl);
    curl_easy_getinfo(r->curl, CURLINFO_RESPONSE_CODE, &r->status);
    if (r->stop.status != RAP_OK)
        return false;
    const long long asked = r->status >= 400 ? seconds_asked(r) : -1;
    const bool limited = r->status == 429 || (r->status == 403 && asked >= 0);
    if (!limited && !may_pass(r))
        return false;
    const int earlier = limited ? r->rate_limits++ : r->failures++;
    if (earlier + 1 >= (limited ? MAX_RATE_LIMITS : MAX_FAILURES))
        return false;
    if (asked > MAX_PAUSE_SECONDS)
        return rap_fail(&r->stop, RAP_SYSTEM,
                        "the server answered HTTP %ld, and asks for a pause of %lld minutes; try "
                        "again then",
                        r->status, asked / 60);
    const long long seconds = asked >= 0 ? asked + 1 : 1LL << earlier;
    if (limited || asked >= 0)
        rap_notice(r->client->monitor, "%s: the server limits requests (HTTP %ld); waiting %lld s",
                   r->client->task, r->status, seconds);
    return rap_http_pause(r->client, (double)seconds, &r->stop);
}

static bool succeeded(const request *r, rap_error *error)
{
    if (r->stop.status != RAP_OK) {
        *error = r->stop;
        return false;
    }
    if (r->status >= 400) {
        const char *code = header(r, "X-Error-Code"), *advice = "";
        const bool refused = r->status == 401 || r->status == 403;
        if (r->client->hub && refused)
            advice = "; check the name, and set HF_TOKEN if it is private or gated";
        if (r->client->hub && !r->client->token && r->status == 429)
            advice = "; the limit is higher with HF_TOKEN set";
        return rap_fail(error, refused || r->status == 404 ? RAP_INPUT : RAP_SYSTEM,
                        "the server answered HTTP %ld%s%s%s", r->status, code ? " " : "",
                        code ? code : "", advice);
    }
    return r->result == CURLE_OK ||
           rap_fail(error, RAP_SYSTEM, "cannot download: %s",
                    *r->message ? r->message : curl_easy_strerror(r->result));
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
    if (!size && r->status < 300)
        size = header(r, "Content-Length");
    remote->size = size ? strtoll(size, NULL, 10) : -1;
    const char *tag = header(r, "X-Linked-Etag") ? "X-Linked-Etag" : "ETag";
    return (copy_hex(header(r, tag), remote->tag, sizeof remote->tag) &&
            copy_hex(header(r, "X-Repo-Commit"), remote->commit, sizeof remote->commit)) ||
           rap_fail(error, RAP_SYSTEM,
                    "the hub's answer has no valid hash and commit; check HF_ENDPOINT");
}

/* A redirect to a file's storage carries its metadata. One from a mirror or an old name does not.
 */
static bool describes_file(const request *r, const char *next)
{
    return header(r, "X-Repo-Commit") &&
           (header(r, "X-Linked-Etag") || (header(r, "ETag") && !is_hub(r->client, next)));
}

static bool follow_redirects(request *r, rap_remote_file *remote, rap_error *error)
{
    for (int hop = 0; hop <= MAX_REDIRECTS; hop++) {
        aim(r, remote->location);
        while (perform(r))
            continue;
        if (!succeeded(r, error))
            return false;
        char *next = NULL;
        curl_easy_getinfo(r->curl, CURLINFO_REDIRECT_URL, &next);
        if (!next)
            return true;
        snprintf(remote->location, sizeof remote->location, "%s", next);
        if (describes_file(r, next))
            return true;
    }
    return rap_fail(error, RAP_SYSTEM, "the hub redirects without end");
}

bool rap_http_locate(const rap_http_client *client, const char *url, rap_remote_file *remote,
                     rap_error *error)
{
    request r;
    if (!start(&r, client, client->seconds_for_metadata, error))
        return false;
    curl_easy_setopt(r.curl, CURLOPT_NOBODY, 1L);
    snprintf(remote->location, sizeof remote->location, "%s", url);
    const bool ok = follow_redirects(&r, remote, error) && read_metadata(&r, remote, error);
    curl_easy_cleanup(r.curl);
    return ok;
}

typedef struct {
    request request;
    const rap_remote_file *remote;
    const char *path;
    FILE *file;
    long long done, furthest;
} transfer;

static bool store(transfer *t, const char *data, size_t count, rap_error *error)
{
    const rap_http_client *client = t->request.client;
    const long long size = t->remote->size;
    t->done += (long long)count;
    t->request.last_heard = rap_seconds();
    if (t->done > (size < 0 ? client->largest_file : size))
        return rap_fail(error, RAP_SYSTEM, "the server sent more than the file's size");
    if (fwrite(data, 1, count, t->file) != count)
        return rap_fail_errno(error, t->path);
    if (t->done > t->furthest) {
        t->furthest = t->done;
        t->request.failures = t->request.rate_limits = 0;
    }
    return rap_progress(client->monitor, client->task, "MB", (double)t->done / 1e6,
                        (double)(size < 0 ? t->done + 1 : size) / 1e6, error);
}

static size_t receive(char *data, size_t one, size_t count, void *context)
{
    (void)one;
    transfer *t = context;
    return store(t, data, count, &t->request.stop) ? count : 0;
}

static bool complete_file(transfer *t, rap_error *error)
{
    request *r = &t->request;
    aim(r, t->remote->location);
    curl_easy_setopt(r->curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(r->curl, CURLOPT_MAXREDIRS, (long)MAX_REDIRECTS);
    curl_easy_setopt(r->curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(r->curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(r->curl, CURLOPT_WRITEDATA, t);
    for (;;) {
        fseeko(t->file, 0, SEEK_END);
        t->done = ftello(t->file);
        if (t->done == t->remote->size)
            return true;
        curl_easy_setopt(r->curl, CURLOPT_RESUME_FROM_LARGE, (curl_off_t)t->done);
        const bool resumed = t->done > 0, again = perform(r);
        if (resumed && (r->result == CURLE_RANGE_ERROR || r->status == 416)) { /* start again */
            if (ftruncate(fileno(t->file), 0) != 0)
                return rap_fail_errno(error, t->path);
        } else if (!again) {
            return succeeded(r, error);
        }
    }
}

bool rap_http_download(const rap_http_client *client, const rap_remote_file *remote,
                       const char *path, rap_error *error)
{
    transfer t = {.remote = remote, .path = path, .file = fopen(path, "abe")};
    if (!t.file)
        return rap_fail_errno(error, path);
    const bool ok =
        start(&t.request, client, client->seconds_for_data, error) && complete_file(&t, error);
    curl_easy_cleanup(t.request.curl);
    const bool closed = fclose(t.file) == 0;
    return ok && (closed || rap_fail_errno(error, path));
}

bool rap_http_matches(const char *path, const rap_remote_file *remote, bool *matches,
                      rap_error *error)
{
    rap_pool pool = {0};
    size_t size = 0;
    const char *data = rap_file_read(&pool, path, SIZE_MAX - 1, &size, error);
    const bool ok = data && rap_digest_matches(data, size, remote->tag, matches, error);
    rap_pool_free(&pool);
    return ok;
}
