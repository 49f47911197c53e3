#include "src/modules/loaded_reader.h"

#include "src/kern_iface/peek.h"

static bool is_readable(struct loaded_reader *reader, uintptr_t page)
{
    uintptr_t *tested = &reader->tested_pages[page / MIN_PAGE_BYTES % TESTED_PAGES];

    if (*tested != page && !pmcsdk_page_is_readable(page))
        return false;
    *tested = page;
    return true;
}

READS_HOST_MEMORY bool pmcsdk_loaded_read(void *reader, uintptr_t address, void *out, size_t bytes)
{
    const struct placement *placement = ((struct loaded_reader *)reader)->placement;

    if (address < round_down(placement->start, MIN_PAGE_BYTES) ||
        bytes > excess(round_up(placement->end, MIN_PAGE_BYTES), address))
        return false;
    for (uintptr_t page = round_down(address, MIN_PAGE_BYTES); page < address + bytes;
         page += MIN_PAGE_BYTES)
        if (!is_readable(reader, page))
            return false;
    for (size_t i = 0; i < bytes; i++)
        ((char *)out)[i] = ((const volatile char *)address)[i];
    return true;
}
