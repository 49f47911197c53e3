/* A slow call in a fixed size, so that a place can be used again when a slower call comes. Its
 * scopes and stacks have the numbers of whoever keeps it. */
#pragma once

#include "src/profile/label_list.h"

/* A report has so many of each name's slowest calls, and so many of its latest. */
enum { SLOW_CALLS_SHOWN = 10 };

enum { MAX_RECORD_PARTS = 32, MAX_RECORD_STACKS = 128 };

/* As in struct slow_call. The log has these values. */
enum { SLOW_WAS_SUSPENDED = 1, SLOW_LACKS_PARTS = 2, SLOW_LACKS_SAMPLES = 4 };

struct slow_stack {
    uint32_t stack, samples;
    uint64_t weight;
};

struct slow_record {
    uint64_t start_ns, total_ns, cpu_ns;
    uint32_t scope, tid, flags;
    uint32_t label_bytes, part_count, stack_count;
    char labels[LABEL_LIST_BYTES];
    struct slow_part parts[MAX_RECORD_PARTS];
    struct slow_stack stacks[MAX_RECORD_STACKS];
};
