/* Lists the image files under a folder, leaving out what rap itself wrote there. */
#pragma once

#include "host/io/labels.h"

/* The files of an export, beside its images. The record is written first and the labels last. */
#define RAP_EXPORT_RECORD "rap-export.json"
#define RAP_EXPORT_LABELS "labels.csv"

typedef struct {
    const char *name;
    size_t first, count; /* its images, at any depth, among the tree's entries */
} rap_subfolder;

typedef struct {
    rap_entry *entries; /* with paths and names */
    size_t count;
    rap_subfolder *subfolders; /* those at the top, in the order of their names */
    size_t subfolder_count;
} rap_tree;

bool rap_tree_list(rap_pool *pool, const char *folder, rap_tree *tree, const rap_monitor *monitor,
                   rap_error *error);

typedef struct {
    struct rap_child {
        const char *path, *name;
        bool is_folder, is_broken_link;
    } *children; /* in the order of their names */
    size_t count;
} rap_listing;

/* One folder's files and folders, without those of operating systems and editors. */
bool rap_folder_children(rap_pool *pool, const char *folder, rap_listing *listing,
                         rap_error *error);

/* Whether the folder is an export, a sweep's or a run's checkpoints. */
bool rap_is_own_folder(const char *folder);
