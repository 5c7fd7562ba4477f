#include "host/base/rap.h"

const char *rap_version_string(void)
{
    return RAP_VERSION;
}
