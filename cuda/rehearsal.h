/* Chooses a program's schedule, by running it under each and then putting its memory back. */
#pragma once

#include "cuda/schedule.h"

/* Sets the schedule of the first `lanes` agendas, whose lanes have their images and cursors. */
bool rap_cuda_choose_schedule(rap_cuda *cuda, rap_cuda_agenda *agendas, int lanes,
                              rap_error *error);
