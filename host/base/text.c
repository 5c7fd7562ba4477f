#include "host/base/text.h"

#include <stdint.h>
#include <string.h>

enum { INVALID = -1 };

/* The core builds from libc alone, whose own decoder depends on the user's locale. */
static int32_t decode(const unsigned char *text, size_t *length)
{
    static const int32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    *length = 1;
    if (*text < 0x80)
        return *text;
    const size_t wanted = (size_t)__builtin_clz(~((unsigned)*text << 24));
    if (wanted < 2 || wanted > 4)
        return INVALID;
    int32_t code = *text & (0x7f >> wanted);
    for (size_t i = 1; i < wanted; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return INVALID;
        code = code << 6 | (text[i] & 0x3f);
    }
    if (code < least[wanted] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return INVALID;
    *length = wanted;
    return code;
}

bool rap_is_utf8(const char *text)
{
    for (size_t length = 0; *text; text += length)
        if (decode((const unsigned char *)text, &length) == INVALID)
            return false;
    return true;
}

size_t rap_next_character(const char *text, bool *printable)
{
    static const int32_t controls[][2] = {{INVALID, 0x1f},  {0x7f, 0x9f},     {0x61c, 0x61c},
                                          {0x200e, 0x200f}, {0x2028, 0x202e}, {0x2066, 0x2069}};
    size_t length = 0;
    const int32_t code = decode((const unsigned char *)text, &length);
    *printable = true;
    for (size_t i = 0; i < sizeof controls / sizeof *controls; i++)
        *printable = *printable && (code < controls[i][0] || code > controls[i][1]);
    return length;
}

void rap_make_printable(char *text, char substitute)
{
    char *to = text;
    for (size_t length = 0; *text; text += length) {
        bool printable = false;
        length = rap_next_character(text, &printable);
        if (printable)
            to = (char *)memmove(to, text, length) + length;
        else
            *to++ = substitute;
    }
    *to = '\0';
}
