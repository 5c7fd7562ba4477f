/* Gives each model of a study one name. Models go by identity: a model that has several names takes
 * the first, and models that share a name get the start of their identity after it. */
#pragma once

#include "host/report/study.h"

/* Sets each run's `surrogate` and its verdicts' `name`, and the study's `victims`, `required` and
 * `models`. It drops the scores that a sweep's index shows to be stale. */
void rap_study_name_models(rap_study *study);
