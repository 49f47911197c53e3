/* The names that someone who mistyped one may have meant. */
#pragma once

#include "src/events/event.h"

enum { NEAREST_NAMES = 3 };

/* Start with `typed` set and the rest zero. */
struct nearest {
    const char *typed;
    unsigned count;
    unsigned distances[NEAREST_NAMES];
    char names[NEAREST_NAMES][EVENT_NAME_BYTES];
    char advice[NEAREST_NAMES * (EVENT_NAME_BYTES + 8) + 16];
};

/* A name_visitor. */
void pmcsdk_nearest_offer(const char *name, void *nearest);

/* "did you mean 'a' or 'b'?", or `otherwise` if none came close. */
const char *pmcsdk_nearest_advice(struct nearest *nearest, const char *otherwise);
