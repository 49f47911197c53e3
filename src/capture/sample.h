/* One sample, as the signal handler hands it to the service thread. */
#pragma once

#include "src/kern_iface/proc.h"

enum sample_source { FROM_TIMER, FROM_COUNTER, SAMPLE_SOURCES };

/* The handler takes only the first kind. The last two are of a task, and of a lock whose holder is
 * unknown. */
enum sample_state {
    SAMPLE_RUNNING,
    SAMPLE_RUNNABLE,
    SAMPLE_WAITING,
    SAMPLE_SUSPENDED,
    SAMPLE_NO_HOLDER
};

enum { MAX_KERNEL_FRAMES = 127 };

struct thread_name {
    char text[THREAD_NAME_BYTES];
};

/* In a ring, `kernel_depth` words of 64 bits follow it, then `depth` addresses, leaf first, and
 * then the text of its labels. */
struct sample {
    uint64_t ticks;
    uint64_t weight;  /* in the event's unit */
    uint64_t address; /* of the data, or 0 */
    uint64_t leaf;    /* stands in for the first address, unless it is 0 */
    struct thread_name thread_name;
    uint32_t scope_path, slow_call; /* as in struct sample_context */
    uint16_t label_bytes;
    uint16_t depth;
    uint16_t latency;
    uint8_t kernel_depth;
    uint8_t event;
    uint8_t stop;   /* enum unwind_stop */
    uint8_t source; /* enum sample_source */
    uint8_t state;  /* enum sample_state */
    uint8_t padding[5];
};
