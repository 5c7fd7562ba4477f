/* The image formats behind rap_image_read(). Pixels come out as Pillow's convert("RGB") gives
 * them: alpha is dropped, and no gamma or colour profile is applied. */
#pragma once

#include <stdio.h>

#include "host/base/memory.h"

/* Each sets `image->pixels`, which the caller frees whether or not it succeeds. */
bool rap_png_decode(const uint8_t *data, size_t size, rap_image *image, rap_error *error);
bool rap_jpeg_decode(const uint8_t *data, size_t size, rap_image *image, rap_error *error);
bool rap_webp_decode(const uint8_t *data, size_t size, rap_image *image, rap_error *error);
bool rap_bmp_decode(const uint8_t *data, size_t size, rap_image *image, rap_error *error);
bool rap_tiff_decode(const char *path, rap_image *image, rap_error *error);
bool rap_pnm_decode(const char *path, rap_image *image, rap_error *error);

/* `name` is what to call the file in an error. */
bool rap_png_encode(FILE *file, const char *name, const rap_image *image, rap_error *error);

/* Replaces the image by what is left after compressing it, with chroma at half resolution. */
bool rap_jpeg_round_trip(rap_image *image, int quality, rap_error *error);

/* Sets the size and allocates `channels` bytes for each pixel, unless it is over the limit. */
bool rap_image_alloc(rap_image *image, size_t height, size_t width, size_t channels,
                     rap_error *error);

/* Turns four bytes of inverted CMYK for each pixel into three of RGB, in place. */
void rap_image_from_inks(rap_image *image);

/* Replaces the image by a bicubic, antialiased resampling, as Pillow's resize() computes it. */
bool rap_image_resize(rap_image *image, int height, int width, rap_error *error);

/* Replaces the image by torchvision's Resize(shorter) and then CenterCrop(size), which is no
 * larger.
 */
bool rap_image_resize_crop(rap_image *image, int shorter, int size, rap_error *error);
