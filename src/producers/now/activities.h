/* Turning what was seen of a thread or a task into a row of `now`. */
#pragma once

#include "src/capture/open_calls.h"
#include "src/model/now.h"
#include "src/producers/intake.h"

struct now_maker {
    struct intake intake; /* whose open epoch is the result */
    struct now *now;
    uint64_t ticks; /* raw; every module in a stack was loaded by then */
};

struct seen {
    struct activity_facts facts;
    const char *name;
    const uintptr_t *frames;
    uint32_t depth;
    enum unwind_stop stop;
    const struct label_text *labels;
    const struct open_calls *open;
};

/* False if there is no memory. */
bool pmcsdk_now_maker_begin(struct now_maker *maker, const char *reason);

/* Returns the row, or NULL. */
struct activity *pmcsdk_now_maker_add(struct now_maker *maker, const struct seen *seen);

/* Since a raw reading, without any time for which the machine slept. */
uint64_t pmcsdk_ns_since(uint64_t ticks);

/* Adds the suspended tasks. */
void pmcsdk_now_add_tasks(struct now_maker *maker, const struct memory_reader *memory,
                          bool only_open_calls);
