/* The sorted list of functions in .eh_frame_hdr. It survives stripping, so it gives the bounds of
 * functions that have lost their names. */
#pragma once

#include "src/base/util.h"

/* Copies `bytes` at `address` of the object; false if they are not there. */
typedef bool object_reader(void *object, uintptr_t address, void *out, size_t bytes);

struct eh_index {
    object_reader *read;
    void *object;
    uintptr_t header;
    uintptr_t table;
    uint32_t count;
};

enum { EH_INDEX_ENTRY_BYTES = 8 };

/* An index with no entries if there is no header, or one in a form that no linker writes. */
struct eh_index pmcsdk_eh_index_open(object_reader *read, void *object, uintptr_t header);

/* How many functions start at or before `address`. */
uint32_t pmcsdk_eh_index_rank(const struct eh_index *index, uintptr_t address);

/* Where the function of that number starts; UINTPTR_MAX if there is none. */
uintptr_t pmcsdk_eh_index_start(const struct eh_index *index, uint32_t number);

/* Where the function that holds `address` starts; 0 if none does. */
uintptr_t pmcsdk_eh_index_enclosing(const struct eh_index *index, uintptr_t address);

/* That function's entry in .eh_frame. */
struct eh_description {
    uintptr_t function;
    uintptr_t body, end; /* what follows the function's bounds */
};

bool pmcsdk_eh_index_describe(const struct eh_index *index, uintptr_t address,
                              struct eh_description *out);
