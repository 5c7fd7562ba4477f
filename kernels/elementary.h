/* Elementary functions without branches or calls, so that loops over them vectorise and every
 * device gives the same bits. */
#pragma once

#include "kernels/kernel.h"

/* Within 2e-7 of e^x, relative, for x from -87 to 88, to which it is clamped. */
RAP_INLINE float rap_exp(float x)
{
    x = rap_clamp(x, -87.0F, 88.0F);
    /* Adding 1.5 * 2^23 leaves the nearest whole number of doublings in the low bits. */
    const float shifted = x * 1.44269504F + 12582912.0F, doublings = shifted - 12582912.0F;
    const float r = x - doublings * 0.693359375F + doublings * 2.12194440e-4F;
    uint32_t bits;
    memcpy(&bits, &shifted, sizeof bits);
    bits = (bits + 127U) << 23;
    float power;
    memcpy(&power, &bits, sizeof power);
    const float tail = 1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720 + r * (1.0F / 5040)));
    return power * (1.0F + r * (1.0F + r * (0.5F + r * (1.0F / 6 + r * tail))));
}

/* The standard normal distribution function within 1e-7, given bell = e^(-x^2 / 2). It is formula
 * 26.2.17 of Abramowitz and Stegun. */
RAP_INLINE float rap_normal_cdf(float x, float bell)
{
    const float t = 1.0F / (1.0F + 0.2316419F * fabsf(x));
    const float sum =
        t * (0.319381530F +
             t * (-0.356563782F + t * (1.781477937F + t * (-1.821255978F + t * 1.330274429F))));
    const float tail = 0.39894228F * bell * sum;
    return x < 0.0F ? tail : 1.0F - tail;
}

/* Within 2e-7 of the logarithm of a normal, positive number. */
RAP_INLINE float rap_log(float x)
{
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    const int32_t doublings = (int32_t)(bits - 0x3f3504f3U) >> 23; /* leaves 0.71 to 1.41 */
    bits -= (uint32_t)doublings << 23;
    memcpy(&x, &bits, sizeof x);
    const float s = (x - 1.0F) / (x + 1.0F), q = s * s;
    return 0.693147181F * (float)doublings +
           2.0F * s * (1.0F + q * (1.0F / 3 + q * (1.0F / 5 + q * (1.0F / 7 + q * (1.0F / 9)))));
}

/* The sine and cosine of 2 pi x, for x from 0 to 1, from those of half the angle less pi / 2. */
RAP_INLINE void rap_turn(float x, float *sine, float *cosine)
{
    const float angle = 3.14159265F * (x - 0.5F), q = angle * angle;
    float s = 1.0F, c = 1.0F;
    RAP_UNROLL
    for (int k = 10; k > 0; k -= 2) {
        s = 1.0F - s * q * (1.0F / (float)(k * (k + 1)));
        c = 1.0F - c * q * (1.0F / (float)((k + 1) * (k + 2)));
    }
    s *= angle;
    c = 1.0F - c * q * 0.5F;
    *sine = -2.0F * s * c;
    *cosine = s * s - c * c;
}
