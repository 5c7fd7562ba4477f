/* The CPU back end: oneDNN convolutions, vectorised kernels and OpenMP. */
#pragma once

#include "host/base/backend.h"

rap_backend_open rap_cpu_open;
