/* Tells a data set's layout from its folder: where the images are, and what labels them. */
#pragma once

#include "host/io/classes.h"

typedef struct {
    rap_entry *entries; /* with paths and names; with labels too if `by_class` */
    size_t count;
    bool by_class; /* each class has a folder, and there is no label file */
} rap_folder;

/* Sets `*label_file` if it is NULL and the folder has one. Without a `rule`, subfolders are not
 * classes. */
bool rap_folder_list(rap_pool *pool, const char *path, const rap_class_rule *rule,
                     const char **label_file, rap_folder *folder, const rap_monitor *monitor,
                     rap_error *error);
