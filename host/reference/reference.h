/* The back end that the others are checked against: plain loops on one thread, with convolutions
 * summed in double precision. */
#pragma once

#include "host/base/backend.h"

rap_backend_open rap_reference_open;
