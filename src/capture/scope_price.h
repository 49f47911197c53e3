#pragma once

#include "src/base/util.h"

/* What the inline paths take for so many calls, at the price of a warm loop that is timed once.
 * Needs the collector's lock. */
uint64_t pmcsdk_inline_scopes_ticks(uint64_t calls);
