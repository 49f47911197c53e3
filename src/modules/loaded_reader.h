/* Reads within one module, inside pmcsdk_address_map_pinned(). A read fails where the module has a
 * hole, lies on a file that was cut short, or has just been unloaded. */
#pragma once

#include "src/modules/address_map.h"
#include "src/modules/eh_index.h"

struct loaded_reader {
    const struct placement *placement;
    uint32_t
        only_function_1; /* one more than its number in the index, which spares a search; or 0 */
};

/* An object_reader for a struct loaded_reader. */
bool pmcsdk_loaded_read(void *reader, uintptr_t address, void *out, size_t bytes);

static inline struct eh_index loaded_eh_index(struct loaded_reader *reader)
{
    return pmcsdk_eh_index_open(pmcsdk_loaded_read, reader, reader->placement->eh_frame_header);
}
