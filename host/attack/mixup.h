/* What cfm, ftm and everywhere do to a network. Its sites are the convolutions whose output is at
 * most a quarter as wide as the image, and the linear layers. */
#pragma once

#include "host/attack/layers.h"

/* cfm's struct. */
typedef struct {
    double chance, share;
    long group;
    double tuning; /* ftm.size, or 0 */
    int variants;  /* of each clean image, which `each_variant` makes if there are several */
    rap_tensor *(*each_variant)(rap_site *site, rap_tensor *image);
    struct rap_mixing_site **sites; /* a list for each member */
} rap_mixing;

void rap_mixing_prepare(rap_site *site, void *self);
void rap_mixing_amend(rap_site *site, void *self, rap_network *network, size_t member);
