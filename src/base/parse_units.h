/* Numbers with units, as people type them. Each call returns false if `text` is not one. */
#pragma once

#include "src/base/util.h"

struct unit {
    const char *suffix;
    uint64_t size;
};

/* Such as "64", "1.5 GiB" or "2kHz". */
bool pmcsdk_parse_amount(const char *text, const struct unit *units, size_t count,
                         uint64_t *amount);

/* In bytes, such as "64M" or "1.5 GiB". Each unit is 1,024 of the one before. */
bool pmcsdk_parse_size(const char *text, uint64_t *bytes);

bool pmcsdk_parse_count(const char *text, uint64_t most, uint64_t *count);

/* Such as "20ms" or "1.5 s". A bare number is refused, since people disagree on its unit. */
bool pmcsdk_parse_duration(const char *text, uint64_t *ns);
