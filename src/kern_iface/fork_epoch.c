#include "src/kern_iface/fork_epoch.h"

#include "src/kern_iface/sys.h"

/* Stands for a page that the kernel could not give. The epoch is then the pid, which takes a system
 * call. */
static uint32_t no_page;

/* A word that is zeroed in a forked child, however it was forked; or &no_page. */
static uint32_t *map_epoch_word(void)
{
    void *memory = sys_map(sizeof no_page);

    if (memory == NULL)
        return &no_page;
    if (SYS(madvise, memory, sizeof no_page, MADV_WIPEONFORK) == 0)
        return memory;
    sys_unmap(memory, sizeof no_page);
    return &no_page;
}

static uint32_t *epoch_word(void)
{
    static uint32_t *shared;
    uint32_t *word = LOAD(shared, ACQUIRE); /* pairs with the swap below */

    if (LIKELY(word != NULL))
        return word;
    uint32_t *fresh = map_epoch_word();
    if (COMPARE_AND_SWAP(shared, &word, fresh))
        return fresh;
    if (fresh != &no_page)
        sys_unmap(fresh, sizeof *fresh);
    return word;
}

uint32_t pmcsdk_fork_epoch(void)
{
    static uint32_t issued; /* a child inherits this, and so goes on from there */
    uint32_t *word = epoch_word();

    if (word == &no_page)
        return (uint32_t)sys_getpid();
    uint32_t epoch = LOAD(*word, RELAXED);
    if (LIKELY(epoch != 0))
        return epoch;
    const uint32_t fresh = FETCH_ADD(issued, 1, RELAXED) + 1;
    return COMPARE_AND_SWAP(*word, &epoch, fresh) ? fresh : epoch;
}
