#include "weights/digest.h"

#include <openssl/evp.h>
#include <stdio.h>
#include <string.h>

static bool compute(const EVP_MD *kind, const char *header, size_t header_size, const void *data,
                    size_t size, rap_digest *digest, rap_error *error)
{
    unsigned char bytes[EVP_MAX_MD_SIZE];
    unsigned length = 0;
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    const bool ok = context && EVP_DigestInit_ex(context, kind, NULL) &&
                    EVP_DigestUpdate(context, header, header_size) &&
                    EVP_DigestUpdate(context, data, size) &&
                    EVP_DigestFinal_ex(context, bytes, &length);
    EVP_MD_CTX_free(context);
    for (size_t i = 0; i < length; i++)
        snprintf(digest->hex + 2 * i, 3, "%02x", bytes[i]);
    return ok || rap_fail(error, RAP_SYSTEM, "OpenSSL cannot compute a hash");
}

bool rap_digest_of(const void *data, size_t size, rap_digest *digest, rap_error *error)
{
    return compute(EVP_sha256(), "", 0, data, size, digest, error);
}

bool rap_digest_matches(const void *data, size_t size, const char *tag, bool *matches,
                        rap_error *error)
{
    char header[32];
    const size_t header_size = (size_t)snprintf(header, sizeof header, "blob %zu", size) + 1;
    rap_digest digest;
    const bool ok = strlen(tag) == 40
                        ? compute(EVP_sha1(), header, header_size, data, size, &digest, error)
                        : rap_digest_of(data, size, &digest, error);
    *matches = ok && strcasecmp(digest.hex, tag) == 0;
    return ok;
}
