/* Examples, for an HTML page. */
#pragma once

#include "host/report/groups.h"
#include "host/report/page.h"

/* For each goal, the first images of the run that transfers best, with each victim's verdict. */
void rap_write_gallery(rap_study *study, const rap_page *page);
