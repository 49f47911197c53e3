/* Which mapping of this process holds an address of data. Not thread-safe. */
#pragma once

#include "src/base/util.h"

/* A number for the name of the mapping that is there now, such as "[heap]" or a file's path. The
 * list of mappings is read again when it lacks the address or has grown old, as far as that stays
 * cheap. Number 0 is for one that had gone by then. */
uint32_t pmcsdk_mapping_at(uint64_t address);

const char *pmcsdk_mapping_name(uint32_t number);
