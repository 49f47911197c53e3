/* One sample, as the signal handler hands it to the service thread. */
#pragma once

#include "src/kern_iface/proc.h"

enum sample_source { FROM_TIMER, FROM_COUNTER, SAMPLE_SOURCES };

struct thread_name {
    char text[THREAD_NAME_BYTES];
};

/* In a ring, `depth` addresses follow it, leaf first. */
struct sample {
    uint64_t ticks;
    uint64_t weight_ns;
    struct thread_name thread_name;
    uint32_t scope_path;
    uint16_t depth;
    uint8_t stop;   /* enum unwind_stop */
    uint8_t source; /* enum sample_source */
};
