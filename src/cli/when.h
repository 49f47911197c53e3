/* The times that --from and --to take. */
#pragma once

#include "src/base/util.h"

enum when_origin { WHEN_UNSET, WHEN_ABSOLUTE, WHEN_AFTER_START, WHEN_BEFORE_END };

struct when {
    enum when_origin origin;
    uint64_t ns;
};

/* "90", "1m30s" or "250ms" after the start; "-30s" before the end; "2026-01-31 23:59:00", in UTC
 * unless it has an offset; or seconds since 1970. False if it is none of them. */
bool parse_when(const char *text, struct when *when);
