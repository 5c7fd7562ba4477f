#include "host/io/imagenet.h"

#include <stdlib.h>
#include <string.h>

static const struct {
    int32_t offset, devkit;
    const char *name;
} classes[RAP_IMAGENET_CLASSES] = {
#include "host/io/imagenet.inc"
};

int32_t rap_imagenet_of_wordnet(const char *id)
{
    if ((id[0] != 'n' && id[0] != 'N') || strlen(id) != 9 || strspn(id + 1, "0123456789") != 8)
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
