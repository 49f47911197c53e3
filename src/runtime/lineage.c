#include "src/runtime/lineage.h"

#include "src/kern_iface/proc.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_GENERATIONS = 8 };

static void mark_process(const char *name)
{
    static void *mark = MAP_FAILED;
    const int fd = memfd_create(name, MFD_CLOEXEC);

    if (mark != MAP_FAILED)
        munmap(mark, 1);
    mark = fd >= 0 ? mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0) : MAP_FAILED;
    if (fd >= 0)
        close(fd);
}

bool pmcsdk_lineage_claim(const struct outputs *outputs)
{
    const char *directory = outputs->list[0] == '/' ? "" : outputs->directory;
    const uint64_t hash =
        hash_bytes(outputs->list, strlen(outputs->list)) + hash_bytes(directory, strlen(directory));
    pid_t ancestor = getppid();
    char name[32];

    (void)snprintf(name, sizeof name, "pmcsdk-%016llx", (unsigned long long)hash);
    for (int i = 0; i < MAX_GENERATIONS && ancestor > 0;
         i++, ancestor = pmcsdk_proc_parent(ancestor))
        if (pmcsdk_proc_maps_mention(ancestor, name))
            return true;
    mark_process(name);
    return false;
}
