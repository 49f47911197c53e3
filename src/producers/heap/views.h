/* The events that the heap's one sampler gives. */
#pragma once

#include "src/events/event.h"
#include "src/model/epoch.h"

static inline struct event_type type_of_heap_view(enum heap_view view, uint64_t period)
{
    static const struct event_type views[HEAP_VIEWS] = {
        [HEAP_LIVE] = {"heap", UNIT_BYTES, MEASURES_LIVE_BYTES, 0, false},
        [HEAP_PEAK] = {"heap-peak", UNIT_BYTES, MEASURES_PEAK_BYTES, 0, false},
        [HEAP_ALLOCATED] = {"allocs", UNIT_BYTES, MEASURES_ALLOCATED_BYTES, 0, false}};
    struct event_type type = views[view];

    type.period = period;
    return type;
}
