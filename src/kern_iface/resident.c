#include "src/kern_iface/resident.h"

#include "src/kern_iface/files.h"
#include "src/kern_iface/proc.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

/* Of an entry, by Documentation/admin-guide/mm/pagemap.rst in the kernel's source. */
#define IS_PRESENT (UINT64_C(1) << 63)
#define IS_FILE_OR_SHARED (UINT64_C(1) << 61)

/* Of one range. A larger one is estimated from pieces that are spread over it. */
enum { MOST_PAGES = 1 << 22 };

static void read_size(const char *line, const char *name, uint64_t *bytes)
{
    if (strncmp(line, name, strlen(name)) == 0)
        *bytes = strtoull(line + strlen(name), NULL, 10) * KIB;
}

static void read_sizes(char *line, void *argument)
{
    struct resident_kinds *kinds = argument;

    read_size(line, "RssAnon:", &kinds->anonymous);
    read_size(line, "RssFile:", &kinds->files);
    read_size(line, "RssShmem:", &kinds->shared);
}

bool pmcsdk_resident_kinds(struct resident_kinds *kinds)
{
    *kinds = (struct resident_kinds){0, 0, 0};
    pmcsdk_each_line("/proc/thread-self/status", read_sizes, kinds);
    return kinds->anonymous != 0;
}

int pmcsdk_page_map_open(void)
{
    return (int)SYS(openat, AT_FDCWD, "/proc/thread-self/pagemap",
                    O_RDONLY | O_CLOEXEC | O_LARGEFILE);
}

uint64_t pmcsdk_resident_bytes(int page_map, uintptr_t start, uintptr_t end)
{
    const uintptr_t page_bytes = getauxval(AT_PAGESZ), end_page = (end - 1) / page_bytes + 1;
    const uintptr_t stride = (end_page - start / page_bytes) / MOST_PAGES + 1;
    uint64_t entries[1024], pages = 0;

    for (uintptr_t page = start / page_bytes; page < end_page && start < end;
         page += stride * COUNT_OF(entries)) {
        const size_t wanted = min_u64(end_page - page, COUNT_OF(entries)) * sizeof *entries;
        const size_t got =
            pmcsdk_proc_read_memory(page_map, entries, page * sizeof *entries, wanted);

        for (size_t i = 0; i < got / sizeof *entries; i++)
            pages += (entries[i] & (IS_PRESENT | IS_FILE_OR_SHARED)) == IS_PRESENT;
    }
    return pages * stride * page_bytes;
}
