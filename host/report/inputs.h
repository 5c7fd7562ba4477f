/* Reads a study's runs from a sweep or from result files. */
#pragma once

#include "host/report/study.h"

/* A sweep's cell that cannot be read is marked as damaged. Any other failure is the study's. */
void rap_study_read(rap_study *study, const char *const *inputs, size_t count,
                    const rap_monitor *monitor);
