#include "host/sweep/defence.h"

#include <math.h>

#include "kernels/kernel.h"
#include "kernels/random.h"

#ifdef RAP_CORE_ONLY
#define DEFENCES(X) /* they need libjpeg and weight files */
#else
#define DEFENCES(X) X(jpeg) X(bits) X(rp) X(nrp) X(nrp_dynamic) X(smooth)
#endif

#define DECLARE(name) extern const rap_defence rap_defence_##name;
DEFENCES(DECLARE)
#define ROW(name) &rap_defence_##name,
const rap_defence *const rap_defences[] = {DEFENCES(ROW) NULL};

void rap_add_noise(const rap_defence_block *block, float deviation, float limit)
{
    const size_t elements = rap_block_elements(block);
#pragma omp parallel for collapse(2)
    for (size_t n = 0; n < block->count; n++)
        for (size_t first = 0; first < elements; first += 4) {
            const rap_random random = rap_draw(block->keys[n], RAP_STREAM_DEFENCE, block->round,
                                               block->position, (uint32_t)(first / 4));
            float noise[4];
            for (int k = 0; k < 4; k += 2)
                rap_normal_pair(rap_uniform(random.word[k]), rap_uniform(random.word[k + 1]),
                                deviation, &noise[k], &noise[k + 1]);
            for (size_t k = 0, i = n * elements + first; k < 4 && first + k < elements; k++, i++)
                block->output[i] = block->input[i] + rap_clamp(noise[k], -limit, limit);
        }
}

int32_t rap_prediction(const float *scores, int classes)
{
    int32_t best = 0;
    for (int32_t c = 1; c < classes; c++)
        best = scores[c] > scores[best] ? c : best;
    return best;
}
