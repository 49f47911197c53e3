/* The mappings of this process, and which of them holds an address of data. */
#pragma once

#include "src/base/util.h"

struct mapping {
    uint64_t start, end, offset;
    const char *modes; /* begins as "rw-p" does */
    const char *name;  /* "" if it has none */
};

/* In the order of their addresses. Returns 0 or -errno. */
int pmcsdk_each_mapping(void (*visit)(const struct mapping *mapping, void *argument),
                        void *argument);

/* The name of the mapping that is there now, such as "[heap]" or a file's path; "[unmapped]" if
 * there is none. It is valid until the next call. The list of mappings is read again when it lacks
 * the address or has grown old, as far as that stays cheap. Not thread-safe. */
const char *pmcsdk_mapping_at(uint64_t address);
