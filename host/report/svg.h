/* Line plots and heat maps as SVG. */
#pragma once

#include <stdio.h>

#include "host/base/error.h"

typedef struct {
    const char *name;
    size_t colour;
    int dash; /* 0 to 3 */
    size_t count;
    double *x;
    double *y; /* [panel][count]; NaN where there is none */
} rap_series;

/* Panels side by side, with one legend. */
typedef struct {
    const char *x_name, *y_name;
    bool logarithmic; /* along x */
    const char **panels;
    size_t panel_count;
    rap_series *series;
    size_t count;
} rap_plot;

void rap_svg_plot(FILE *file, const rap_plot *plot);

enum { RAP_MOST_TICKS = 24 };

typedef struct {
    const char *name, *ticks[RAP_MOST_TICKS];
    size_t count;
} rap_map_axis;

typedef struct {
    const char *title, *subtitle;
    rap_map_axis rows, columns;
    double values[RAP_MOST_TICKS][RAP_MOST_TICKS]; /* NaN where there is none */
    double low, high;                              /* the ends of the colour scale */
} rap_heat_map;

void rap_svg_heat_map(FILE *file, const rap_heat_map *map);
