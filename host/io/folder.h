/* Finds the images and the label file in a data set's folder. */
#pragma once

#include "host/io/labels.h"

typedef struct {
    rap_entry *entries; /* with paths; with ids and labels too if `by_class` */
    size_t count;
    bool by_class; /* each class has a folder, and there is no label file */
} rap_folder;

/* Sets `*label_file` if it is NULL and the folder has one. */
bool rap_folder_list(rap_pool *pool, const char *path, const char **label_file, rap_folder *folder,
                     const rap_monitor *monitor, rap_error *error);
