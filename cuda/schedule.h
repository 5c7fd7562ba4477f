/* The orders in which a program's launches may be enqueued. All give the same bits. */
#pragma once

#include "cuda/context.h"

typedef struct {
    const char *name;
    bool overlaps;   /* an ensemble's members go to streams of their own */
    int cache_parts; /* if not 0, large layers take slices of images that fit this part of the L2 */
} rap_schedule;

/* The first is the plain one, which the others are checked against. */
enum { RAP_SCHEDULES = 4 };
extern const rap_schedule rap_schedules[RAP_SCHEDULES];

/* One lane's launches. */
typedef struct {
    rap_cuda_task *tasks;
    size_t count;
    const rap_schedule *schedule;
} rap_cuda_agenda;

/* Sets the tasks' streams, and which task of each other stream they wait for. */
bool rap_agenda_order(rap_cuda_agenda *agenda, rap_error *error);

/* The lane's own memory that the tasks touch. It is empty if they also write what lanes share. */
void rap_agenda_memory(const rap_cuda_agenda *agenda, char **begin, char **end);

/* Whether its schedule differs from the plain one, with this many images. */
bool rap_agenda_differs(const rap_cuda *cuda, const rap_cuda_agenda *agenda, int images);

/* `subject` is a rap_cuda_agenda. One that overlaps needs rap_cuda_open_strands() first. */
rap_cuda_work rap_agenda_enqueue;
