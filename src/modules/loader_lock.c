#include "src/modules/loader_lock.h"

#include "src/kern_iface/sys.h"

#include <link.h>
#include <pthread.h>

enum { MAX_CANDIDATES = 8 };

/* The recursive mutexes in the loader's data that this thread holds, and how many times over. */
struct candidates {
    const pthread_mutex_t *mutexes[MAX_CANDIDATES];
    unsigned depths[MAX_CANDIDATES];
    size_t count;
};

static bool was_looked_for;
static const pthread_mutex_t *loader_lock;

READS_HOST_MEMORY static void scan(uintptr_t start, uintptr_t end, struct candidates *found)
{
    const pid_t tid = sys_gettid();

    for (uintptr_t at = round_up(start, sizeof(void *));
         at + sizeof(pthread_mutex_t) <= end && found->count < MAX_CANDIDATES;
         at += sizeof(void *)) {
        const pthread_mutex_t *mutex = (const pthread_mutex_t *)at;

        if (mutex->__data.__owner == tid && mutex->__data.__kind == PTHREAD_MUTEX_RECURSIVE) {
            found->mutexes[found->count] = mutex;
            found->depths[found->count++] = mutex->__data.__count;
        }
    }
}

static int scan_loader(struct dl_phdr_info *object, size_t size, void *found)
{
    (void)size;
    if (object->dlpi_addr != _r_debug.r_ldbase)
        return 0;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &object->dlpi_phdr[i];
        const uintptr_t start = object->dlpi_addr + header->p_vaddr;

        if (header->p_type == PT_LOAD && (header->p_flags & PF_W) != 0)
            scan(start, start + header->p_memsz, found);
    }
    return 1;
}

/* It is the one that was held once more during a nested call than it is after. */
READS_HOST_MEMORY void pmcsdk_loader_lock_find(void)
{
    struct candidates found = {.count = 0};

    if (was_looked_for)
        return;
    was_looked_for = true;
    dl_iterate_phdr(scan_loader, &found);
    for (size_t i = 0; i < found.count; i++)
        if (found.mutexes[i]->__data.__count + 1 == found.depths[i])
            loader_lock = found.mutexes[i];
}

READS_HOST_MEMORY bool pmcsdk_loader_lock_may_be_held(void)
{
    return was_looked_for && (loader_lock == NULL || loader_lock->__data.__lock != 0);
}
