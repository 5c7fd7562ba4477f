#include "host/attack/budget.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The budget for which the papers state their steps. */
static const double PUBLISHED_LEVELS = 16.0;

long rap_budget_divisor(const char *text)
{
    return strncmp(text, "eps/", 4) == 0 ? strtol(text + 4, NULL, 10) : 0;
}

/* A run too short to reach the budget gets steps of eps / iterations. Where the paper gives a
 * number, they grow only as far as that number scaled to a larger budget. The order of operations
 * makes the published budget give the published step to the last bit, which results' keys rely on.
 */
double rap_default_step(double fixed, long divisor, double eps, long iterations)
{
    const double published = divisor ? PUBLISHED_LEVELS / (double)divisor / 255 : fixed;
    const double scaled = published * (eps / (PUBLISHED_LEVELS / 255));
    const double reaching = eps / (double)iterations;
    if (divisor)
        return iterations < divisor ? reaching : scaled;
    return fmax(published, fmin(reaching, scaled));
}

bool rap_check_budget(double eps, rap_error *error)
{
    if (eps == 0.0 || rap_budget_levels(eps) > 0)
        return true;
    return rap_fail(error, RAP_INPUT,
                    "eps is %.3g of one 8-bit level, so no pixel can change; give 1/255 or more",
                    255 * eps);
}

bool rap_check_step(const char *key, double step, long iterations, rap_error *error)
{
    const double levels = 255 * step * (double)iterations;
    if (step == 0.0 || levels > 0.5)
        return true;
    return rap_fail(error, RAP_INPUT,
                    "%s is %.3g/255, so %ld of them move a pixel by %.3g of one 8-bit level, which "
                    "rounds to nothing; give a larger step or more iterations",
                    key, 255 * step, iterations, levels);
}
