/* The outputs of `pmcsdk stat`. Readings may be too many to keep, so each is rendered as it comes,
 * and an output is its head, the exits, a middle, the switches, and its tail. */
#pragma once

#include "src/base/buffer.h"
#include "src/cli/counting/reading.h"

struct stat_format {
    const char *extension;
    bool parts_exits; /* from switches; otherwise all readings come before the middle, in order */

    void (*head)(struct buffer *out, const struct run *run);
    void (*reading)(struct buffer *out, const struct run *run, const struct reading *reading,
                    bool is_first);
    void (*middle)(struct buffer *out, const struct run *run); /* may be NULL */
    void (*tail)(struct buffer *out, const struct run *run);
};

extern const struct stat_format stat_as_text, stat_as_json, stat_as_log;
