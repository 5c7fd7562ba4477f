/* Uncompressed BMP files. libjpeg-turbo's loader refuses common ones, such as those with alpha that
 * Pillow writes, so the rows are unpacked here. */
#include <stdlib.h>

#include "host/io/codec.h"

/* Where the fields start, with a BITMAPINFOHEADER or any later header. */
enum {
    AT_OFFSET = 10,
    AT_HEADER_SIZE = 14,
    AT_WIDTH = 18,
    AT_HEIGHT = 22,
    AT_BITS = 28,
    AT_COMPRESSION = 30,
    AT_COLOURS = 46,
    AT_MASKS = 54
};
enum { SHORTEST_HEADER = 40, PLAIN = 0, BITFIELDS = 3 };

typedef struct {
    size_t bits, colours;
    const uint8_t *palette; /* blue, green, red and a spare byte for each colour */
    uint32_t masks[3];      /* of red, green and blue, if there is no palette */
} pixel_format;

static uint32_t little_endian(const uint8_t *at, size_t bytes)
{
    uint32_t value = 0;
    while (bytes-- > 0)
        value = value << 8 | at[bytes];
    return value;
}

static bool read_format(const uint8_t *data, size_t size, pixel_format *f, rap_error *error)
{
    const size_t header = little_endian(data + AT_HEADER_SIZE, 4), end = AT_HEADER_SIZE + header;
    const uint32_t compression = little_endian(data + AT_COMPRESSION, 4);
    const size_t bits = little_endian(data + AT_BITS, 2);
    const bool indexed = bits == 1 || bits == 4 || bits == 8;
    const bool direct = bits == 16 || bits == 24 || bits == 32;
    if (header < SHORTEST_HEADER ||
        !(compression == PLAIN ? indexed || direct : compression == BITFIELDS && direct))
        return rap_fail(error, RAP_INPUT, "a compressed or unusual BMP; convert it to PNG");
    *f = (pixel_format){.bits = bits};
    if (indexed) {
        const size_t colours = little_endian(data + AT_COLOURS, 4);
        f->colours = colours ? colours : (size_t)1 << bits;
    }
    if (rap_max(end + 4 * f->colours, compression == BITFIELDS ? AT_MASKS + 12 : 0) > size)
        return rap_fail(error, RAP_INPUT, "damaged BMP: the file is truncated");
    f->palette = indexed ? data + end : NULL;
    for (size_t c = 0; c < 3; c++) {
        const uint32_t usual = bits == 16 ? 0x7C00U >> 5 * c : 0xFF0000U >> 8 * c;
        const uint32_t given = compression == PLAIN ? 0 : little_endian(data + AT_MASKS + 4 * c, 4);
        f->masks[c] = given ? given : usual;
    }
    return true;
}

/* An index past the palette is black, as in Pillow. */
static void unpack_row(const pixel_format *f, const uint8_t *row, size_t width, uint8_t *to)
{
    for (size_t x = 0; x < width; x++, to += 3) {
        const uint8_t *at = row + x * f->bits / 8;
        if (f->palette) {
            const size_t index = *at >> (8 - f->bits - x * f->bits % 8) & ((1U << f->bits) - 1);
            for (size_t c = 0; index < f->colours && c < 3; c++)
                to[c] = f->palette[4 * index + 2 - c];
            continue;
        }
        const uint32_t value = little_endian(at, f->bits / 8);
        for (size_t c = 0; c < 3; c++)
            to[c] = (uint8_t)((uint64_t)(value & f->masks[c]) * 255 / f->masks[c]);
    }
}

bool rap_bmp_decode(const uint8_t *data, size_t size, rap_image *image, rap_error *error)
{
    pixel_format format;
    if (size < AT_MASKS)
        return rap_fail(error, RAP_INPUT, "damaged BMP: the file is truncated");
    if (!read_format(data, size, &format, error))
        return false;
    /* The rows run upwards, unless the height is negative. */
    const int32_t signed_height = (int32_t)little_endian(data + AT_HEIGHT, 4);
    const size_t height = llabs(signed_height), width = little_endian(data + AT_WIDTH, 4);
    const size_t stride = rap_round_up(width * format.bits, 32) / 8;
    const size_t offset = little_endian(data + AT_OFFSET, 4);
    if (!height || !width || offset < AT_MASKS + 4 * format.colours)
        return rap_fail(error, RAP_INPUT, "damaged BMP: its header is wrong");
    if (offset > size || (size - offset) / stride < height)
        return rap_fail(error, RAP_INPUT, "damaged BMP: the file is truncated");
    if (!rap_image_alloc(image, height, width, 3, error))
        return false;
    for (size_t y = 0; y < height; y++)
        unpack_row(&format, data + offset + stride * (signed_height < 0 ? y : height - 1 - y),
                   width, image->pixels + 3 * y * width);
    return true;
}
