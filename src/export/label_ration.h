/* Continuous profilers make a series of each set of labels, and keep it. An id for each request
 * would so grow without end, and each key gets only so many values in a day. */
#pragma once

#include "src/analysis/profile.h"

enum { RATIONED_KEYS = 32, RATIONED_VALUES = 200 };

/* All zeros has given none. A key or a value that has not come for a day loses its place. */
struct label_ration {
    struct ration_place {
        uint32_t hash, seen_s;
    } keys[RATIONED_KEYS], values[RATIONED_KEYS][RATIONED_VALUES];
};

/* In the profile's stacks, a value that finds no place becomes "[other]". */
void pmcsdk_ration_labels(struct profile *profile, struct label_ration *ration, uint32_t now_s);
