/* The body of every kernel in RAP_KERNELS. */
#pragma once

#include "kernels/activation.h"
#include "kernels/blur.h"
#include "kernels/draw.h"
#include "kernels/loss.h"
#include "kernels/mask.h"
#include "kernels/pointwise.h"
#include "kernels/pool.h"
#include "kernels/present.h"
#include "kernels/rows.h"
#include "kernels/sparse.h"
#include "kernels/update.h"
