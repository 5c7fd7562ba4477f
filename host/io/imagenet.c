#include "host/io/imagenet.h"

#include <stdlib.h>
#include <string.h>

static const struct {
    int32_t offset, devkit;
    const char *name;
} classes[RAP_IMAGENET_CLASSES] = {
#include "host/io/imagenet.inc"
};

bool rap_is_wordnet_id(const char *text)
{
    return (text[0] == 'n' || text[0] == 'N') && strspn(text + 1, "0123456789") == 8 && !text[9];
}

int32_t rap_imagenet_of_wordnet(const char *id)
{
    if (!rap_is_wordnet_id(id))
        return -1;
    const long offset = strtol(id + 1, NULL, 10);
    for (int32_t c = 0; c < RAP_IMAGENET_CLASSES; c++)
        if (classes[c].offset == offset)
            return c;
    return -1;
}

int32_t rap_imagenet_of_devkit(long number)
{
    for (int32_t c = 0; c < RAP_IMAGENET_CLASSES; c++)
        if (classes[c].devkit == number)
            return c;
    return -1;
}

const char *rap_imagenet_name(int32_t class)
{
    return class >= 0 && class < RAP_IMAGENET_CLASSES ? classes[class].name : NULL;
}
