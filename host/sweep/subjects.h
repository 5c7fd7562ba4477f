/* Settles who is attacked towards what: hashes, labels, targets and Admix's partners. */
#pragma once

#include "host/sweep/record.h"

enum { RAP_MOST_PARTNERS = 1000 };

typedef struct {
    rap_dataset dataset;
    rap_entry *partners; /* a seeded sample of the whole data set, whatever the limit */
    size_t partner_count;
    rap_data_digests digests;
} rap_subjects;

/* Opens the data set and reads every image once, so that a bad one stops the run before it starts.
 * Close `subjects->dataset` whether or not this succeeds. */
bool rap_subjects_open(rap_subjects *subjects, const rap_job *job, const rap_config *config,
                       rap_error *error);

/* Whether subjects that were opened for `opened` are also those of `config`. */
bool rap_subjects_serve(const rap_subjects *subjects, const rap_config *opened,
                        const rap_config *config);

/* Checks that the labels and targets are among a model's classes. */
bool rap_subjects_check(const rap_subjects *subjects, const rap_config *config, int classes,
                        rap_error *error);

/* Checks the labels against the surrogate's clean predictions, or takes those as the labels if
 * there are none. */
bool rap_subjects_label(rap_subjects *subjects, const rap_config *config,
                        const rap_ensemble *surrogates, const rap_monitor *monitor,
                        rap_error *error);

/* Then sets the targets that --target asks for. */
void rap_subjects_aim(rap_subjects *subjects, const rap_config *config, int classes);

/* The ids, labels and, if asked for, targets of some entries, with arrays from the pool. */
bool rap_entries_as_images(rap_pool *pool, const rap_dataset *dataset, const rap_entry *entries,
                           size_t count, bool targeted, rap_images *images, rap_error *error);

/* Fails if so few predictions are right that the labels must be wrong. */
bool rap_check_accuracy(const rap_dataset *dataset, const int32_t *labels,
                        const int32_t *predictions, size_t count, const rap_model *model,
                        rap_error *error);
