/* Reads a module that is loaded and pinned. It may still have holes, or lie on a file that was cut
 * short, so each page is tested first. */
#pragma once

#include "src/modules/address_map.h"
#include "src/modules/eh_index.h"

enum { TESTED_PAGES = 32 };

struct loaded_reader {
    const struct placement *placement;
    uintptr_t tested_pages[TESTED_PAGES];
};

/* An object_reader for a struct loaded_reader. */
bool pmcsdk_loaded_read(void *reader, uintptr_t address, void *out, size_t bytes);

static inline struct eh_index loaded_eh_index(struct loaded_reader *reader)
{
    return pmcsdk_eh_index_open(pmcsdk_loaded_read, reader, reader->placement->eh_frame_header);
}
