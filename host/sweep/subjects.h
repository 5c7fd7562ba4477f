/* Settles who is attacked towards what: hashes, labels, targets and Admix's partners. */
#pragma once

#include "host/sweep/record.h"

enum { RAP_MOST_PARTNERS = 1000 };

typedef struct {
    rap_dataset dataset;
    rap_entry *partners; /* a seeded sample of the whole data set, whatever the limit */
    size_t partner_count;
    rap_data_digests digests;
    rap_digest *hashes, *partner_hashes; /* of each image's pixels */
    int classes;                         /* of the models that it was opened for */
    const rap_config *sampled; /* whose surrogate has labelled the first `sample_count` images */
    size_t sample_count;
} rap_subjects;

/* How a configuration reads images and labels. The caller adds where they are. */
rap_dataset_spec rap_dataset_spec_of(const rap_config *config, int classes);

/* Opens the data set and reads every image once, so that a bad one stops the run before it starts.
 * Close `subjects->dataset` whether or not this succeeds. */
bool rap_subjects_open(rap_subjects *subjects, const rap_job *job, const rap_config *config,
                       int classes, rap_error *error);

/* These read images as rap_dataset_read() does, and refuse one that has changed since its hash. */
bool rap_subjects_read(const rap_subjects *subjects, size_t first, size_t count, uint8_t *pixels,
                       rap_error *error);
bool rap_subjects_read_partners(const rap_subjects *subjects, uint8_t *pixels, rap_error *error);

/* Whether subjects that were opened for `opened` are also those of `config`. */
bool rap_subjects_serve(const rap_subjects *subjects, const rap_config *opened,
                        const rap_config *config, int classes);

/* Checks that the labels and targets are among a model's classes. */
bool rap_subjects_check(const rap_subjects *subjects, const rap_config *config, int classes,
                        rap_error *error);

/* Whether they predict the same labels, which also follow from the weights in an ensemble's mean.
 */
bool rap_same_surrogate(const rap_config *a, const rap_config *b);

/* If there are no labels, takes the surrogate's clean predictions for them. */
bool rap_subjects_label(rap_subjects *subjects, const rap_config *config,
                        const rap_ensemble *surrogates, const rap_monitor *monitor,
                        rap_error *error);

/* The same for just enough of the first images to check other models on. It sets their number. */
bool rap_subjects_label_sample(rap_subjects *subjects, const rap_config *config,
                               const rap_ensemble *surrogates, size_t *count,
                               const rap_monitor *monitor, rap_error *error);

/* Then sets the targets that --target asks for. */
void rap_subjects_aim(rap_subjects *subjects, const rap_config *config, int classes);

/* The ids, labels and, if asked for, targets of some entries, with arrays from the pool. */
bool rap_entries_as_images(rap_pool *pool, const rap_dataset *dataset, const rap_entry *entries,
                           size_t count, bool targeted, rap_images *images, rap_error *error);
