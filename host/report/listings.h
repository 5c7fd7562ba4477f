/* Tables that list a study's runs, rather than compare them. */
#pragma once

#include "host/report/tables.h"

/* One row for each finished run and victim, at full precision. */
rap_table rap_rows_table(rap_study *study);

/* The runs that are not finished, or lack a victim. */
rap_table rap_missing_table(rap_study *study);

/* The settings that all runs share, the devices, and every model's hash. */
rap_table rap_provenance_table(rap_study *study);
