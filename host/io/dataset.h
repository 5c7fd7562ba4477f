/* A data set: image files joined by name with their labels, or a caller's images. Pixels are read
 * only when asked for. */
#pragma once

#include "host/io/labels.h"

typedef struct {
    const char *const *inputs; /* one folder, or image files */
    size_t input_count;
    const char *labels; /* a label file, or NULL to look in the folder */
    size_t limit;       /* or 0 */
    int size;           /* or 0 */
    double crop;        /* `size` over the resized shorter side; 1 stretches to `size` instead */
    const rap_images
        *images;     /* or NULL; in place of the inputs, and they must outlive the data set */
    int classes;     /* of the models, or 0 if there are none */
    bool text_order; /* number the class folders as ImageFolder does, whatever their names */
} rap_dataset_spec;

typedef struct {
    rap_pool pool;
    rap_entry *entries;     /* in the label file's order, or else by name */
    size_t count, total;    /* with and without the limit */
    const char *label_file; /* or what else gave the labels; NULL if there are none */
    int base;               /* of that file's classes */
    int size, height, width;
    double crop;
    bool by_class;            /* the labels come from class folders */
    bool adversarial;         /* its images are never resized */
    const rap_images *images; /* if it is in memory; an entry's line is then its index + 1 */
} rap_dataset;

/* Close the data set whether or not this succeeds. Its size is that of its first image. */
bool rap_dataset_open(rap_dataset *dataset, const rap_dataset_spec *spec,
                      const rap_monitor *monitor, rap_error *error);

/* What a data set is for, where `rap eval` joins two. */
typedef enum {
    RAP_ROLE_CLEAN,
    RAP_ROLE_TWINS,       /* clean; its label file may name images that are not there */
    RAP_ROLE_ADVERSARIAL, /* neither resized nor cropped */
    RAP_ROLE_UNLABELLED   /* adversarial, and its subfolders are not classes */
} rap_dataset_role;

bool rap_dataset_open_as(rap_dataset *dataset, const rap_dataset_spec *spec, rap_dataset_role role,
                         const rap_monitor *monitor, rap_error *error);

/* Decodes entries into [count][height][width][3] bytes, on all cores. */
bool rap_dataset_read(const rap_dataset *dataset, const rap_entry *entries, size_t count,
                      uint8_t *pixels, rap_error *error);

/* Checks that every label, and target if they are needed, is one of a model's classes. */
bool rap_dataset_check_classes(const rap_dataset *dataset, int classes, bool targets,
                               rap_error *error);

static inline size_t rap_dataset_image_bytes(const rap_dataset *dataset)
{
    return (size_t)dataset->height * dataset->width * 3;
}

void rap_dataset_close(rap_dataset *dataset);
