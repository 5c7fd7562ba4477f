/* What tells a study's runs apart. A run's *facts* are its resolved settings, its precision and its
 * data, each as text. A row's label has every fact in which the study's runs differ. */
#pragma once

#include "host/report/study.h"

/* Sets each run's `facts`, and the study's `varying`. */
void rap_study_find_differences(rap_study *study);

/* A setting as users write it; NULL if it has no value. */
const char *rap_setting_text(rap_study *study, const char *key, json_t *value);

/* Whether a fact belongs in the label after the method. The goal and the surrogate head the
 * section, and repeats differ in the seed. */
bool rap_is_label_key(const rap_run *run, const char *key);

/* Those of the run's facts that are in `keys` and belong in a label, as "a=1, b=2". `omitted` ends
 * with NULL, and "rap." in it stands for all of RAP's settings. */
const char *rap_label_without(rap_study *study, const rap_run *run, json_t *keys,
                              const char *const *omitted);

/* All the varying facts that belong in a label; empty if there are none. */
const char *rap_label_of(rap_study *study, const rap_run *run);

/* `text`, and then that label. */
const char *rap_say_labelled(rap_study *study, const char *text, const rap_run *run);

/* One run as a whole: its goal, method, surrogate and label, with the seed if that varies. */
const char *rap_run_title(rap_study *study, const rap_run *run);
