/* Label files with no header. All count classes from 0, except ImageNet's development kit. */
#pragma once

#include "host/io/labels.h"

#define RAP_DEVKIT_FILE "ILSVRC2012_validation_ground_truth.txt"

/* Lines of PATH LABEL [TARGET], of PATH WORDNET_ID BOX, or of a PATH whose folder is the class; or,
 * if the file `name` is the development kit's, its numbers. Parsing overwrites `text`. `labels` has
 * room for each line.
 */
bool rap_list_parse(rap_pool *pool, char *text, const char *name, rap_labels *labels,
                    rap_error *error);

/* A JSON object whose "samples" are pairs of a path and a label. */
bool rap_samples_parse(rap_pool *pool, const char *text, rap_labels *labels, rap_error *error);
